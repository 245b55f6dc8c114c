"""Colour spaces: those that images come in, and gpuped's own.

In its own, Y is a weighted mean of R, G and B, U = 128 + B − Y and V = 128 + R − Y. A video's
Y, U and V are an affine map of R, G and B too, so one fixed-point map leads from them to either.
"""

from itertools import product

import numpy as np

from gpuped.yuv import MATRICES

RED, GREEN, BLUE = 77, 150, 29  # in 1/256
MAP_BITS = 16

RGB_SPACE = 0
YUV_SPACES = {
    key: space for space, key in enumerate(product(MATRICES, (False, True), (False, True)), 1)
}
"""By matrix, whether the range is full, and whether there is chroma."""


def _to_rgb(matrix: str, full_range: bool, has_chroma: bool) -> np.ndarray:
    """Return the (3, 4) map from a video's (Y, U, V, 1)."""
    red, blue = MATRICES[matrix]
    black, luma_gain, chroma_gain = (0, 1.0, 1.0) if full_range else (16, 255 / 219, 255 / 224)
    luma = luma_gain * np.array([1, 0, 0, -black])
    blue_excess = has_chroma * 2 * (1 - blue) * chroma_gain * np.array([0, 1, 0, -128])
    red_excess = has_chroma * 2 * (1 - red) * chroma_gain * np.array([0, 0, 1, -128])
    green_excess = -(red * red_excess + blue * blue_excess) / (1 - red - blue)
    return luma + np.array([red_excess, green_excess, blue_excess])


def _to_own(to_rgb: np.ndarray) -> np.ndarray:
    luma, middle = np.array([RED, GREEN, BLUE]) @ to_rgb / 256, np.array([0, 0, 0, 128])
    return np.array([luma, middle + to_rgb[2] - luma, middle + to_rgb[0] - luma])


def _fixed(maps: list[np.ndarray]) -> np.ndarray:
    return np.rint((np.array(maps) + np.array([0, 0, 0, 0.5])) * (1 << MAP_BITS)).astype(np.int32)


_MAPS = [np.eye(3, 4), *(_to_rgb(*key) for key in YUV_SPACES)]
# (spaces, 3, 4). An output is `row · (a, b, c, 1) >> MAP_BITS`, held to 0 to 255. Our U and V do
# not depend on a video's Y.
TO_RGB, TO_OWN = _fixed(_MAPS), _fixed([_to_own(to_rgb) for to_rgb in _MAPS])
