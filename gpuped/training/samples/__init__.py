"""Training samples: varied shots of the labelled images, and the windows cut from them."""
