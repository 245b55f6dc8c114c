"""Choose the landmarks by which a camera's model knows its view; see `detectors.landmarks`."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from gpuped.adaptation.background import lightings
from gpuped.adaptation.footage import Snapshot, evenly
from gpuped.detectors.landmarks import PAIRS, Landmarks

CELLS, SIDE = 12, 14  # frames are reduced to 12×12 cells of 14×14 pixels; each has one candidate
APART = 6  # of those pixels, between a pair's points
FRAMES = 30  # of each light
HIDDEN = 0.1  # the share of those in which a pair may be out of order


def find_landmarks(snapshots: Sequence[Snapshot]) -> Landmarks:
    """Return, for each light in the footage, the pairs with the most contrast all over the view."""
    side = CELLS * SIDE + APART
    frames = np.array([snapshot.reduced((side, side)) for snapshot in snapshots])
    points = []
    for light in lightings(frames):
        green = frames[evenly(light.tolist(), FRAMES), ..., 1].astype(np.int16)
        points += [_side_by_side(green), _side_by_side(green.swapaxes(1, 2))[..., ::-1]]
    return Landmarks(tuple(((np.ravel(points) + 0.5) / side).round(4).tolist()))


def _side_by_side(frames: np.ndarray) -> np.ndarray:
    """Return (PAIRS, 2, 2): the row and column of the brighter point, and of the darker."""
    # Each point must hold against its neighbours too, as a camera shakes, and fine detail aliases.
    darkest = ndimage.minimum_filter(frames, (1, 3, 3))[:, :-APART]
    brightest = ndimage.maximum_filter(frames, (1, 3, 3))[:, :-APART]
    left, right = np.s_[..., :-APART], np.s_[..., APART:]
    gaps = darkest[left] - brightest[right], darkest[right] - brightest[left]
    contrast = np.quantile(gaps, HIDDEN, axis=1, method="lower")
    by_cell = contrast.reshape(2, CELLS, SIDE, CELLS, SIDE).transpose(1, 3, 0, 2, 4)
    by_cell = by_cell.reshape(CELLS**2, -1)
    cells = np.argsort(-by_cell.max(axis=1), kind="stable")[:PAIRS]
    is_right_brighter, down, across = np.unravel_index(by_cell[cells].argmax(1), (2, SIDE, SIDE))
    rows, columns = cells // CELLS * SIDE + down, cells % CELLS * SIDE + across
    bright, dark = columns + APART * is_right_brighter, columns + APART * (1 - is_right_brighter)
    return np.transpose([[rows, bright], [rows, dark]], (2, 0, 1))
