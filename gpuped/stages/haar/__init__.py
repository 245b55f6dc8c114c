"""Haar-like features, read from an integral image."""

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.haar import cpu, cuda
from gpuped.stages.haar.kinds import GRIDS, KINDS
from gpuped.stages.integral import integral_image


@public
def haar_features(image: Array, kind: str, height: int, width: int) -> Array:
    """Return one Haar-like feature at every place where it fits.

    Parameters
    ----------
    image : (H, W) uint8
    kind : {"edge-x", "edge-y", "line-x", "line-y", "four", "sum"}
        An edge is the second of two rectangles, across or down, less the first. A line is twice
        the middle one of three less the other two, so that it is 0 on a flat area; scikit-image's
        "type-3" counts the middle once. "four" is the top right and bottom left of 2×2
        rectangles less the other two, and "sum" is one rectangle.
    height, width : int
        The size of each rectangle, in pixels.

    Returns
    -------
    (H − feature height + 1, W − feature width + 1) int64
        Indexed by the feature's top left corner; empty if it fits nowhere.

    Examples
    --------
    >>> haar_features(np.array([[1, 1, 5, 5, 1]], np.uint8), "edge-x", 1, 2).tolist()
    [[8, 0]]
    """
    if kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
    if not all(isinstance(side, int | np.integer) and 0 < side < 2**29 for side in (height, width)):
        raise InputError(f"a rectangle's sides must be whole pixels, not {height!r} × {width!r}")
    sums, index, device = integral_image(image), list(KINDS).index(kind), device_of(image)
    places = np.subtract(image.shape, np.multiply(GRIDS[index], (height, width))) + 1
    features = device.empty(tuple(places.clip(0).tolist()), np.int64)
    (cuda if device.is_gpu else cpu).haar_features(sums, index, int(height), int(width), features)
    return features
