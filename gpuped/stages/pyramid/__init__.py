"""The image pyramid.

Only its octaves are stored: YUV copies of each image, halved again and again by rounded 2×2
means. The levels between them never reach memory. Stages resample the tiles that they need from
the next finer octave, bilinearly, with `resample.resample` or the `sample` of `sample.cuh`.
"""

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.batch import Batch, Size
from gpuped.stages.pyramid import cpu, cuda, resample
from gpuped.stages.pyramid.tiles import CELL, LUMA, SLACK, VIEW_COLUMNS, Tiles, octave_layout

MIN_SCALE, MAX_SCALE = 1 / 8, 4096


def build_octaves(batch: Batch) -> Array:
    """Return the octaves of a batch as flat uint8, placed as `octave_layout` says.

    RGB is converted pixel by pixel. Of a video's planes, U and V are first averaged over each 2×2
    block, and those means serve its four pixels.
    """
    layout = octave_layout(batch.sizes)
    octaves = batch.device.empty(layout.length + SLACK, np.uint8)
    (cuda if batch.device.is_gpu else cpu).build_octaves(batch, layout, octaves)
    return octaves


def single_batch(image: Array) -> Batch:
    """Check the argument of a public stage function, and wrap it as a batch."""
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
        raise InputError(f"expected an (H, W, 3) uint8 image, not {image.shape} {image.dtype}")
    return Batch.of_rgb(image.reshape(-1), (image.shape[:2],))


def level_cells(image: Array, scale: float) -> Size:
    """Check the scale of a public stage function, and return how many whole cells it gives."""
    _check_scale(scale)
    rows, cols = (round(side / scale) // CELL for side in image.shape[:2])
    return rows, cols


def _check_scale(scale: float) -> None:
    if not MIN_SCALE <= scale <= MAX_SCALE:
        raise InputError(f"scale must lie in [{MIN_SCALE}, {MAX_SCALE}], not {scale}")


@public
def pyramid_level(image: Array, scale: float) -> Array:
    """Return the brightness of an image at one level of its pyramid.

    Parameters
    ----------
    image : (H, W, 3) uint8
    scale : float
        Image pixels per output pixel.

    Returns
    -------
    (round(H / scale), round(W / scale)) uint8
        `(77 R + 150 G + 29 B) / 256`, resampled down and then across with 8-bit weights.

    Examples
    --------
    >>> pyramid_level(np.full((60, 90, 3), 200, np.uint8), 1.5).shape
    (40, 60)
    """
    batch = single_batch(image)
    _check_scale(scale)
    tile = Tiles.cut(batch.sizes, source=0, scale=scale, top=0, left=0, rows=1, cols=1).table[0]
    height, width = (max(round(side / scale), 1) for side in image.shape[:2])
    level = device_of(image).empty((height, width), np.uint8)
    twin = cuda if batch.device.is_gpu else resample
    twin.render(build_octaves(batch), tile[LUMA : LUMA + VIEW_COLUMNS], level)
    return level
