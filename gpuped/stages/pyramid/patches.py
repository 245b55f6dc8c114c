"""How tiles are shared among a kernel's blocks: each block takes one rectangle, its *patch*."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from gpuped.stages.batch import Size
from gpuped.stages.pyramid.tiles import COLS, ROWS, Tiles

MAX_SIDE = 48  # cells along a fitted patch, with its margins


def lay_patches(extents: np.ndarray, shapes: ArrayLike) -> np.ndarray:
    """Cover each tile's (rows, columns) with patches of its shape, cut short at the far edges.

    Return (patches, 5) int32: the tile, the top and left in it, and the rows and columns.
    """
    shapes = np.broadcast_to(shapes, extents.shape)
    down, across = (-(-extents // shapes)).T
    counts = down * across
    tile = np.repeat(np.arange(len(extents)), counts)
    number = np.arange(len(tile)) - (counts.cumsum() - counts)[tile]
    corners = np.stack(np.divmod(number, across[tile]), axis=1) * shapes[tile]
    sizes = np.minimum(shapes[tile], extents[tile] - corners)
    return np.column_stack([tile, corners, sizes]).astype(np.int32)


def fit_patches(tiles: Tiles, most_threads: int, margin: int) -> tuple[np.ndarray, int]:
    """Cover tiles for a kernel with a thread for each cell of a patch, and of a margin around it.

    Return the patches, and how many threads a block needs. Threads are numbered along a patch's
    rows, whatever their length, so a narrow tile leaves no more lanes idle than a wide one.
    """
    extents = tiles.table[:, [ROWS, COLS]]
    _, examples, kinds = np.unique(extents @ (1 << 32, 1), return_index=True, return_inverse=True)
    shapes = np.array([_shape(*one, most_threads, margin) for one in extents[examples].tolist()])
    cells = int((shapes + 2 * margin).prod(axis=1).max())
    threads = max(cells, MAX_SIDE + 1)  # `sample_patch` needs one for each word of a row
    return lay_patches(extents, shapes[kinds]), -(-threads // 32) * 32


@cache
def _shape(rows: int, cols: int, most_threads: int, margin: int) -> Size:
    """Cut a tile evenly into the fewest patches, and then with the shortest cuts."""
    choices = []
    for widest in range(1, MAX_SIDE - 2 * margin + 1):
        tallest = min(most_threads // (widest + 2 * margin), MAX_SIDE) - 2 * margin
        down, across = -(-rows // tallest), -(-cols // widest)
        choices.append((down * across, down * cols + across * rows, down, across))
    *_, down, across = min(choices)
    return -(-rows // down), -(-cols // across)
