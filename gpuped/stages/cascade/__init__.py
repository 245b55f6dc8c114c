"""The soft cascade: boosted trees slid over every window of every tile."""

from collections.abc import Callable

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.cascade import cpu, cuda
from gpuped.stages.cascade.trees import HIT_COLUMNS, Trees
from gpuped.stages.channels import CHANNELS, tile_step, window_atlas
from gpuped.stages.integral import cell_integrals
from gpuped.stages.pyramid.tiles import Tiles
from gpuped.stages.rows import Rows

__all__ = ["Trees", "passing_windows", "scan_windows"]

# The first guess of a list's length. Spare rows are cheap, so even a crowd seldom passes it.
WINDOWS_PER_HIT, SPARE_HITS = 8, 1024


def scan_windows(
    integrals: Array,
    tiles: Tiles,
    trees: Trees,
    min_score: int,
    new_list: Callable[[str, int, int], Rows],
) -> Rows:
    """Return the hits: windows that stay on or above every floor, and end on `min_score` or more.

    A window's score is the sum of the leaves that it reaches. `new_list` is `Run.rows`.
    """
    windows = tiles.places((trees.rows, trees.cols))
    hits = new_list("hits", SPARE_HITS + windows // WINDOWS_PER_HIT, HIT_COLUMNS)
    twin = cuda if device_of(integrals).is_gpu else cpu
    twin.scan_windows(integrals, tiles, trees, min_score, hits)
    return hits


@public
def passing_windows(image: Array, trees: Trees, scale: float = 1.0) -> tuple[Array, Array]:
    """Slide a soft cascade over an image's `gradient_channels`, a cell at a time.

    Parameters
    ----------
    image : (H, W, 3) uint8
    trees : Trees
        Such as `gpuped.load("cascade").model.first.proposers[0].trees`.
    scale : float
        The image is first reduced by this much, so the people found are this much taller.

    Returns
    -------
    places : (N, 2) int32
        The top row and left column, in cells, of each window whose running score never falls
        below a floor. They are in reading order.
    scores : (N,) int32
        The sums of their leaves.

    Examples
    --------
    One tree that asks whether a cell is brighter than 100:

    >>> splits = np.tile(np.int16([0, 0, 0, -1, 0, 0, 1, 1, 100, 0]), (1, 3, 1))
    >>> trees = Trees(1, 1, 10, splits, np.int16([[-5, -5, 7, 7]]), floors=np.int32([0]))
    >>> image = np.zeros((8, 12, 3), np.uint8)
    >>> image[4:, 8:] = 200
    >>> [part.tolist() for part in passing_windows(image, trees)]
    [[[1, 2]], [7]]
    """
    if trees.channels != CHANNELS:
        raise InputError(f"expected trees that read {CHANNELS} channels, not {trees.channels}")
    device, window = device_of(image), (trees.rows, trees.cols)
    found = np.empty((0, HIT_COLUMNS), np.int32)
    if atlas := window_atlas(image, scale, window):
        tiles, cells = atlas
        hits = Rows(device, tiles.places(window), HIT_COLUMNS)
        scan_windows(cell_integrals(cells, tiles), tiles, trees, -(2**31), lambda *_: hits)
        found = hits.download()
    tile, row, col, score = found.T
    col = col + tile * tile_step(window)
    order = np.lexsort((col, row))
    return device.upload(np.stack([row, col], axis=1)[order]), device.upload(score[order])
