"""Colour spaces: those that images come in, and gpuped's own.

In its own, Y is a weighted mean of R, G and B, U = 128 + B − Y and V = 128 + R − Y. A video's
Y, U and V are an affine map of R, G and B too, so one fixed-point map leads from them to either.
"""

from itertools import product

import numpy as np

from gpuped.yuv import MAP_BITS, MATRICES, fixed_point, rgb_map

__all__ = ["BLUE", "GREEN", "MAP_BITS", "RED", "RGB_SPACE", "TO_OWN", "TO_RGB", "YUV_SPACES"]

RED, GREEN, BLUE = 77, 150, 29  # in 1/256

RGB_SPACE = 0
YUV_SPACES = {
    key: space for space, key in enumerate(product(MATRICES, (False, True), (False, True)), 1)
}
"""By matrix, whether the range is full, and whether there is chroma."""


def _to_own(to_rgb: np.ndarray) -> np.ndarray:
    luma, middle = np.array([RED, GREEN, BLUE]) @ to_rgb / 256, np.array([0, 0, 0, 128])
    return np.array([luma, middle + to_rgb[2] - luma, middle + to_rgb[0] - luma])


_MAPS = [np.eye(3, 4), *(rgb_map(*key) for key in YUV_SPACES)]
# (spaces, 3, 4). An output is `row · (a, b, c, 1) >> MAP_BITS`, held to 0 to 255. Our U and V do
# not depend on a video's Y.
TO_RGB, TO_OWN = fixed_point(_MAPS), fixed_point([_to_own(to_rgb) for to_rgb in _MAPS])
