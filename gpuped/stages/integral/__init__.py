"""Integral images: of a tile's cells for the detectors, and of a whole image for users."""

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.integral import cpu, cuda
from gpuped.stages.pyramid.tiles import Tiles


def cell_integrals(cells: Array, tiles: Tiles) -> Array:
    """Return int16 sums of the cells above and left of each corner, in a buffer shaped as `cells`.

    A tile gets a first row and column of zeros. The sums wrap, and yet the wrapped difference of
    four corners is exact for any rectangle of up to 128 cells, however large the image.
    """
    device = device_of(cells)
    integrals = device.empty(cells.shape, np.int16)
    (cuda if device.is_gpu else cpu).cell_integrals(cells, tiles, integrals)
    return integrals


@public
def integral_image(image: Array) -> Array:
    """Return the sums `image[:y + 1, :x + 1].sum()`, as scikit-image's `integral_image` does.

    Parameters
    ----------
    image : (H, W) uint8

    Returns
    -------
    (H, W) int64
        Exact at any size.

    Examples
    --------
    >>> integral_image(np.ones((2, 3), np.uint8)).tolist()
    [[1, 2, 3], [2, 4, 6]]
    """
    if image.ndim != 2 or image.dtype != np.uint8:
        raise InputError(f"expected an (H, W) uint8 image, not {image.shape} {image.dtype}")
    device = device_of(image)
    sums = device.empty(image.shape, np.int64)
    (cuda if device.is_gpu else cpu).integral_image(image, sums)
    return sums
