"""The colour space: Y is a weighted mean of R, G and B, U = 128 + B − Y and V = 128 + R − Y."""

RED, GREEN, BLUE = 77, 150, 29  # in 1/256
