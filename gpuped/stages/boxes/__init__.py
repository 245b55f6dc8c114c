"""Boxes that hug the person in each window."""

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.boxes import cpu, cuda
from gpuped.stages.boxes.fit import BoxFit
from gpuped.stages.channels import CHANNELS, tile_step, window_atlas
from gpuped.stages.pyramid import level_cells
from gpuped.stages.pyramid.tiles import Tiles
from gpuped.stages.rows import CANDIDATE_COLUMNS, PARTS, SUBPIXEL, X0, Rows

__all__ = ["BoxFit", "fit_boxes", "window_boxes"]


def fit_boxes(cells: Array, tiles: Tiles, hits: Rows, fit: BoxFit, candidates: Rows) -> None:
    """Append a candidate for each hit, with its score and the box that `fit` finds in its cells."""
    (cuda if device_of(cells).is_gpu else cpu).fit_boxes(cells, tiles, hits, fit, candidates)


@public
def window_boxes(image: Array, places: Array, fit: BoxFit, scale: float = 1.0) -> Array:
    """Return the box of the person in each window of an image's `gradient_channels`.

    Parameters
    ----------
    image : (H, W, 3) uint8
    places : (N, 2) integers
        Each window's top row and left column, in cells, as `passing_windows` gives them.
    fit : BoxFit
        Such as `gpuped.load("cascade").model.first.proposers[0].boxes`.
    scale : float
        The one at which the places were found.

    Returns
    -------
    (N, 4) float32
        Left, top, right and bottom in the image's own pixels, rounded down to sixteenths.

    Examples
    --------
    A fit that always puts the box one cell inside a window of 8×6:

    >>> fit = BoxFit.fixed((8, 10, 6), np.array([1, 1, 5, 7]))
    >>> window_boxes(np.zeros((80, 80, 3), np.uint8), np.array([[0, 2]]), fit, scale=2).tolist()
    [[24.0, 8.0, 56.0, 56.0]]
    """
    _, rows, channels, cols = fit.weights.shape
    if channels != CHANNELS:
        raise InputError(f"expected a fit that reads {CHANNELS} channels, not {channels}")
    if places.shape[1:] != (2,) or places.dtype.kind not in "iu":
        raise InputError(f"expected (N, 2) integer places, not {places.shape} {places.dtype}")
    device, atlas = device_of(image), window_atlas(image, scale, (rows, cols))
    corners, last = (
        device_of(places).download(places),
        np.subtract(level_cells(image, scale), (rows, cols)),
    )
    if not ((corners >= 0) & (corners <= last)).all():
        raise InputError(f"a window of {rows}×{cols} cells does not fit at every place given")
    if not (atlas and len(corners)):
        return device.empty((0, 4), np.float32)

    row, col = corners.astype(np.int32).T
    tile, col = np.divmod(col, tile_step((rows, cols)))
    numbers = np.arange(len(row), dtype=np.int32)  # in place of scores, to keep the order
    hits = Rows.of(device, np.stack([tile, row, col, numbers], axis=1))
    boxes, (tiles, cells) = Rows(device, len(row), CANDIDATE_COLUMNS), atlas
    fit_boxes(cells, tiles, hits, fit, boxes)
    return device.upload((boxes.download()[:, X0:PARTS] / SUBPIXEL).astype(np.float32))
