"""Run a model on a GPU: cut work into chunks, record a plan for each, and keep the card fed."""
