"""Pictures that show their own numbers."""

from functools import cache

import numpy as np
from PIL import Image

BITS, STRIPE = 12, 8


def picture(number, height=64, width=96):
    """The number in binary stripes, over a moving texture that a bad decode would change."""
    pixels = np.roll(_texture(height, width), number, axis=1)
    bits = (number >> np.arange(BITS)) & 1
    pixels[:16, : BITS * STRIPE] = 255 * bits.repeat(STRIPE)[:, None]
    return pixels


@cache
def _texture(height, width):
    coarse = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height)))


def number_in(pixels):
    return int((pixels[8, STRIPE // 2 : BITS * STRIPE : STRIPE, 1] > 127) @ (1 << np.arange(BITS)))
