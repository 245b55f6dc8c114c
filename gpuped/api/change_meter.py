"""Tell whether a frame has changed: on the host and in integers, so for every device alike.

The brightness of each patch of 8×8 pixels is compared with what it was in the last frame that
counted as changed, and not with the frame before. So a change adds up, however slowly it comes.

A patch has changed if it has passed a limit, and so has its mean with the patch above or below.
People are upright, and a codec's flickers are mostly single patches.
"""

import numpy as np

from gpuped.devices.addresses import load_before
from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, bits, fill, item, load, store, view
from gpuped.stages.batch import Size
from gpuped.stages.pyramid.resample import sum_fours

PATCH = 8
LINES = 4  # of a patch that are read: every other one
LEVEL = LINES * PATCH  # what one grey level adds to a patch's sum
LEAST_CHANGE, SURE_CHANGE = 4 * LEVEL, 12 * LEVEL  # between these, the frame's noise decides
NOISE_MARGIN = 6  # standard deviations, roughly
NOISE_STEP = 3  # noise is judged from one patch in so many, down and across
LANES = 32
RUN = 2 * LANES  # pixels that are summed at once


class ChangeMeter:
    """What each patch of a video looked like when it was last searched."""

    def __init__(self, luma: np.ndarray) -> None:
        self.size: Size = luma.shape
        rows, cols = (side // PATCH for side in self.size)
        # The remembered sums and the latest, each with zeros below and to the right.
        self._sums = np.zeros((2, rows + 1, cols + LANES), np.int16)
        self.has_changed(luma)
        self._sums[0] = self._sums[1]

    def has_changed(self, luma: np.ndarray) -> bool:
        """Tell whether any patch of an (H, W) uint8 frame has; if so, remember the frame."""
        lines = luma[1::2]
        if lines.strides[1] != 1:
            lines = lines.copy()
        if not _compare(lines.ctypes.data, lines.strides[0], self._sums):
            return False
        self._sums[0] = self._sums[1]
        return True


@inline
def _sum_patches(start: int, step: int, rows: int, cols: int, sums: np.ndarray) -> None:
    """Lines begin at the address `start`, and are `step` bytes apart."""
    for y in range(rows):
        for x in range(0, cols * PATCH, RUN):
            pairs = fill(0, np.uint16, LANES)
            for line in range(y * LINES, (y + 1) * LINES):
                at = start + line * step
                pixels = view(load_before(at + x, RUN, at + cols * PATCH), np.uint16)
                pairs += (pixels & 255) + (pixels >> 8)
            store(sums, y * sums.shape[1] + x // PATCH, view(sum_fours(pairs), np.int16))
        store(sums, y * sums.shape[1] + cols, fill(0, np.int16, LANES))


@inline
def _noise(old: np.ndarray, new: np.ndarray, cols: int, counts: np.ndarray) -> int:
    """Return the median gap between the changes of neighbours, which even light does not move."""
    total = 0
    for y in range(0, len(new) - 1, NOISE_STEP):
        for at in range(y * new.shape[1], y * new.shape[1] + cols - 1, NOISE_STEP):
            gap = item(new, at) - item(old, at) - item(new, at + 1) + item(old, at + 1)
            counts[min(abs(gap), len(counts) - 1)] += 1
            total += 1
    median, below = 0, counts[0]
    while 2 * below < total:
        median += 1
        below += counts[median]
    return median


@inline
def _difference(old: np.ndarray, new: np.ndarray, at: int) -> Lanes:
    return abs(load(new, at, LANES) - load(old, at, LANES))


@jit
def _compare(start: int, step: int, sums: np.ndarray) -> bool:
    old, new, pitch = sums[0], sums[1], sums.shape[2]
    rows, cols = len(new) - 1, pitch - LANES
    _sum_patches(start, step, rows, cols, new)
    noise = _noise(old, new, cols, np.zeros(SURE_CHANGE // NOISE_MARGIN + 2, np.int32))
    limit = min(max(NOISE_MARGIN * noise, LEAST_CHANGE), SURE_CHANGE)
    for x in range(0, cols, LANES):
        above, own = fill(0, np.int16, LANES), _difference(old, new, x)
        for y in range(rows):
            below = _difference(old, new, (y + 1) * pitch + x)
            if bits(min(own + own, own + max(above, below)) > 2 * limit):
                return True
            above, own = own, below
    return False
