"""Fit models to labelled images. `driver.train` runs a recipe: the `fit` of a method's module."""
