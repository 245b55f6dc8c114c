"""The constants of the colour and gradient channels.

Orientations are binned without an angle. Let p[k] be the size of a gradient's projection on the
k-th of six directions, 30° apart. The second difference p[k−1] + p[k+1] − 2·cos 30°·p[k] is zero
unless the gradient is within 30° of the normal to direction k, and falls off from there as a
triangle: it is the usual soft vote. Being linear, it is taken once a cell, not once a pixel.
"""

CHANNELS = 10  # Y, U, V, gradient magnitude, six orientations
GRADIENT_LIMIT = 255  # of half the Sobel response; a cell's projections then fit 16 bits

# The directions are (8, 0), (7, 4), (4, 7), (0, 8), (−4, 7) and (−7, 4). In their second
# differences an axis has the weights (32, −56, 32), and the others (33, −56, 32), with the 33 on
# the neighbour that is an axis.
AXIS, LONG, SHORT = 8, 7, 4
SIDE, AXIS_SIDE, CENTRE = 32, 33, 56

# Gradients are divided by the strength of the 3×3 cells around them, plus a floor.
STRENGTH_FLOOR = 9 * 6 * 16 * 5 * 4  # as if every pixel had a gradient of 4
GAIN = 9 * 64 << 20  # in 1/2^20: an even texture has a magnitude of 64

FORMULAS = {name: value for name, value in globals().items() if name.isupper()}
"""The constants above, for kernels."""
