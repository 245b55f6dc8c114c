"""What the network is given of a pixel: four values from 0 to 127.

They are half of Y, U and V, and half of the *tone*, which is roughly the logarithm of Y. A
difference of tones hardly depends on the light, and keeps the detail of shadows that halving Y
would lose. The tone is the lowest of a few lines, each half as steep as the one before.

A cell of the input holds a block of 2×2 pixels: their four Ys row by row, then their Us, and so on.
"""

BLOCK = 2
CHANNELS = 4 * BLOCK * BLOCK
TONE_LINES = ((48, 0), (24, 192), (12, 480), (6, 864), (3, 1272))  # slope and offset
TONE_SHIFT = 4  # the lines count eighths, and the tone is halved
NO_CHROMA = 128  # U and V of black
