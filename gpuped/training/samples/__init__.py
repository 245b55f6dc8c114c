"""Training samples: augmented copies of the labelled images, and the windows cut from them."""
