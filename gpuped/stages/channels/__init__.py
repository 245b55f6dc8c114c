"""Colour and gradient channels: ten bytes for each 4×4 cell of a tile."""

from dataclasses import replace

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.devices.strided import Strided
from gpuped.stages.batch import Batch, Size
from gpuped.stages.channels import cpu, cuda
from gpuped.stages.channels.formulas import CHANNELS
from gpuped.stages.pyramid import build_octaves, level_cells, single_batch
from gpuped.stages.pyramid.tiles import TILE_COLS, Tiles, window_pitch

__all__ = ["CHANNELS", "gradient_cells", "gradient_channels", "tile_step", "window_atlas"]


def gradient_cells(octaves: Array, tiles: Tiles, cells: Array, first: int) -> None:
    """Write the channels of every tile into `cells`, from channel `first` on.

    They are the means of Y, U and V, the gradient magnitude, and its soft histogram over six
    orientations, both divided by the local contrast. `formulas` gives the arithmetic.
    """
    (cuda if device_of(octaves).is_gpu else cpu).gradient_cells(octaves, tiles, cells, first)


def window_atlas(image: Array, scale: float, window: Size) -> tuple[Tiles, Array] | None:
    """Return one level's tiles and their cells, or None if `window` fits nowhere in it.

    The tiles lie side by side, `tile_step(window)` cells apart, so each place is in just one.
    """
    batch, (rows, cols) = single_batch(image), level_cells(image, scale)
    if rows < window[0] or cols < window[1]:
        return None
    left = np.arange(0, cols - window[1] + 1, tile_step(window))
    wide = np.minimum(cols - left, TILE_COLS)
    tiles = Tiles.cut(batch.sizes, source=0, scale=scale, top=0, left=left, rows=rows, cols=wide)
    return tiles, _cells(batch, tiles)


def tile_step(window: Size) -> int:
    return TILE_COLS - window[1] + 1


def _cells(batch: Batch, tiles: Tiles) -> Array:
    cells = batch.device.empty(tiles.buffer_shape(CHANNELS), np.uint8)
    gradient_cells(build_octaves(batch), tiles, cells, 0)
    return cells


@public
def gradient_channels(image: Array, scale: float = 1.0) -> Array:
    """Return the ten channels that the detectors' trees read, for each 4×4 cell of an image.

    Parameters
    ----------
    image : (H, W, 3) uint8
        Its edge pixels repeat beyond it.
    scale : float
        The image is first reduced by this much, as by `pyramid_level`.

    Returns
    -------
    (10, round(H / scale) // 4, round(W / scale) // 4) uint8
        The cells' mean Y, U and V; their gradient magnitude; and its soft histogram over edges at
        0°, 30°, … 150° clockwise from the horizontal. The last seven are divided by the contrast
        of the 3×3 cells around, so that an even texture has a magnitude of about 64.

    Examples
    --------
    >>> image = np.zeros((4, 12, 3), np.uint8)
    >>> image[:, 6:] = 200
    >>> channels = gradient_channels(image)
    >>> channels[0].tolist(), 30 * int(channels[4:, 0, 1].argmax())
    ([[0, 100, 200]], 90)
    """
    batch, (rows, cols) = single_batch(image), level_cells(image, scale)
    if not (rows and cols):
        return batch.device.empty((CHANNELS, rows, cols), np.uint8)
    tile = Tiles.cut(batch.sizes, source=0, scale=scale, top=0, left=0, rows=rows, cols=cols)
    pitch = window_pitch(cols)
    cells = _cells(batch, Tiles(tile.table, pitch))
    shape, strides = (CHANNELS, rows, cols), (pitch, CHANNELS * pitch, 1)
    if batch.device.is_gpu:
        return replace(Strided.of(cells), shape=shape, strides=strides).packed()
    return np.ndarray(shape, np.uint8, cells, strides=strides).copy()
