"""Where an image has changed, as one int64 row.

The image is cut into square blocks, at most GRID down and across. Word y of the row has bit x set
if block (y, x) has changed. The last word, SIDE, is the log₂ of a block's side in pixels.
"""

import numpy as np

from gpuped.devices.jit import inline
from gpuped.stages.batch import Size
from gpuped.stages.window import Window

GRID = SIDE = 64
CHANGE_COLUMNS = GRID + 1
LEAST_SIDE = 3


def everywhere(size: Size) -> np.ndarray:
    """Return the changes of an image that is all new."""
    changes = np.full(CHANGE_COLUMNS, -1, np.int64)
    changes[SIDE] = max(((max(size) - 1) // GRID).bit_length(), LEAST_SIDE)
    return changes


def core(window: Window) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom, in cells, of where a window's person stands."""
    beside, above = window.cols // 4, (window.rows - window.person) // 2
    return beside, above, window.cols - beside, window.rows - above


@inline
def _block(changes: np.ndarray, pixel: int) -> int:
    return min(max(pixel >> changes[SIDE], 0), GRID - 1)


@inline
def bits_across(changes: np.ndarray, left: int, right: int) -> int:
    """Return the bits of the blocks that hold these pixel columns, and those between."""
    return (-1 << _block(changes, left)) & ~(-2 << _block(changes, right))


@inline
def changed_down(changes: np.ndarray, top: int, bottom: int) -> int:
    """Return the bits that are set in any block from one pixel row to another."""
    word = 0
    for y in range(_block(changes, top), _block(changes, bottom) + 1):
        word |= changes[y]
    return word
