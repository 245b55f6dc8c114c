"""Histograms of templates (HOT), and the gradient magnitude that half of them look at."""

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.hot import cpu, cuda
from gpuped.stages.hot.templates import CHANNELS, FORMULA_COUNT, MAX_BLOCK, TEMPLATE_COUNT
from gpuped.stages.pyramid.tiles import Tiles

__all__ = ["CHANNELS", "gradient_magnitude", "hot_cells", "hot_histograms"]


def hot_cells(octaves: Array, tiles: Tiles, cells: Array, first: int) -> None:
    """Write the channels of every tile into `cells`, from channel `first` on.

    They are the 32 counts of `hot_histograms` in each 4×4 cell, and then the cell's mean
    brightness and its mean gradient magnitude, rounded, and capped at 255.
    """
    (cuda if device_of(octaves).is_gpu else cpu).hot_cells(octaves, tiles, cells, first)


@public
def gradient_magnitude(image: Array) -> Array:
    """Return the length of the Sobel gradient at each pixel, rounded down.

    Parameters
    ----------
    image : (H, W) uint8
        Its edge pixels repeat beyond it.

    Returns
    -------
    (H, W) int16
        A step of one grey level gives 4.

    Examples
    --------
    >>> gradient_magnitude(np.array([[0, 0, 10, 10]], np.uint8)).tolist()
    [[0, 40, 40, 0]]
    """
    check_grey(image)
    device = device_of(image)
    magnitudes = device.empty(image.shape, np.int16)
    (cuda if device.is_gpu else cpu).gradient_magnitude(image, magnitudes)
    return magnitudes


@public
def hot_histograms(image: Array, block: int = 8) -> Array:
    """Count the pixels of each block that meet each template, under each of four formulas.

    A template is a pixel P and two of its neighbours: the lines ─ │ ╲ ╱, and then the right
    angles ┘ └ ┌ ┐. By formula 1, P meets a template if it is brighter than both neighbours. By
    formula 2, it meets the template whose three pixels have the greatest sum. Formulas 3 and 4
    are the same on `gradient_magnitude` (Tang and Goto, "Histogram of templates", 2010).

    Templates that tie for the greatest sum are all met, unless all eight tie. A flat area thus
    meets none, and a mirrored image gives mirrored counts.

    Parameters
    ----------
    image : (H, W) uint8
        Its edge pixels repeat beyond it.
    block : int
        Pixels along a block's side, from 1 to 127.

    Returns
    -------
    (H // block, W // block, 4, 8) int32
        By formula, and then by template.

    Examples
    --------
    >>> image = np.zeros((8, 8), np.uint8)
    >>> image[:, 3] = 200
    >>> hot_histograms(image)[0, 0, 0].tolist()
    [8, 0, 8, 8, 0, 0, 0, 0]
    """
    check_grey(image)
    if not (isinstance(block, int | np.integer) and 1 <= block <= MAX_BLOCK):
        raise InputError(f"block must be a whole number from 1 to {MAX_BLOCK}, not {block!r}")
    device, side = device_of(image), int(block)
    height, width = image.shape
    counts = device.empty((height // side, width // side, FORMULA_COUNT, TEMPLATE_COUNT), np.int32)
    (cuda if device.is_gpu else cpu).hot_histograms(image, side, counts)
    return counts


def check_grey(image: Array) -> None:
    """Refuse what is not a grey image, as the argument of a public stage function."""
    if image.ndim != 2 or image.dtype != np.uint8 or not image.size:
        raise InputError(f"expected an (H, W) uint8 image, not {image.shape} {image.dtype}")
