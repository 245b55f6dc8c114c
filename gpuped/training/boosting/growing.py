"""Choose one tree's splits from binned features, level by level."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import item
from gpuped.devices.threads import parallel_range
from gpuped.training.boosting.windows import BINS

TOTAL = 1 << 29  # pulls and curvatures are scaled to add up to this, so that both share a word


def grow(
    bins: np.ndarray,
    tried: np.ndarray,
    pulls: np.ndarray,
    curvatures: np.ndarray,
    depth: int,
    smoothing: float,
    is_oblivious: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each split's row of `bins` and the last bin that goes left, and each sample's leaf.

    A split maximises the sum over its sides of pull² / (curvature + `smoothing` · all curvature).
    """
    pulls, curvatures = (
        np.rint(values * (TOTAL / max(np.abs(values).sum(), 1e-30))).astype(np.int64)
        for values in (pulls, curvatures)
    )
    packed, samples = (pulls << 32) + curvatures, np.arange(len(pulls))
    nodes = np.zeros(len(pulls), np.intp)
    picks, last_bins = [], []
    for level in range(depth):
        gains = np.empty((len(tried), 1 if is_oblivious else 1 << level), np.float32)
        cuts = np.empty(gains.shape, np.int64)
        slots = (nodes * BINS).astype(np.uint16)
        parallel_range(
            _cut, len(tried), bins, tried, slots, packed, 1 << level, smoothing * TOTAL, gains, cuts
        )
        best = gains.argmax(axis=0)
        picks.append(tried[best])
        last_bins.append(cuts[best, np.arange(len(best))])
        choice = nodes % len(best)
        nodes = 2 * nodes + (bins[picks[-1][choice], samples] > last_bins[-1][choice])
        if is_oblivious and level < 2:  # what gains nothing yet seldom does deeper down
            tried = tried[np.argsort(-gains[:, 0], kind="stable")[: max(len(tried) * 2 // 5, 16)]]
    return np.concatenate(picks), np.concatenate(last_bins), nodes


@inline
def _worth(packed: int, smoothing: float) -> np.float32:
    pull = np.float32(packed >> 32)
    return pull * pull / (np.float32(packed & 0xFFFFFFFF) + np.float32(smoothing))


@jit
def _cut(
    start: int,
    stop: int,
    bins: np.ndarray,
    tried: np.ndarray,
    slots: np.ndarray,
    packed: np.ndarray,
    nodes: int,
    smoothing: float,
    gains: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """For each feature and node, find the last bin to send left. Four features share a pass."""
    sums, worths = (
        np.empty((4, nodes * BINS), np.int64),
        np.empty((gains.shape[1], BINS), np.float32),
    )
    a, b, c, d = sums[0], sums[1], sums[2], sums[3]
    for first in range(start, stop, 4):
        sums.fill(0)
        rows = tried[np.minimum(np.arange(first, first + 4), stop - 1)] * bins.shape[1]
        row_a, row_b, row_c, row_d = rows[0], rows[1], rows[2], rows[3]
        for sample in range(len(slots)):
            slot, both = item(slots, sample), item(packed, sample)
            a[slot + item(bins, row_a + sample)] += both
            b[slot + item(bins, row_b + sample)] += both
            c[slot + item(bins, row_c + sample)] += both
            d[slot + item(bins, row_d + sample)] += both
        for index in range(first, min(first + 4, stop)):
            worths.fill(0)
            for node in range(nodes):
                left, total = (
                    sums[index - first, node * BINS : (node + 1) * BINS],
                    worths[node % len(worths)],
                )
                for cut in range(1, BINS):
                    left[cut] += left[cut - 1]
                whole = left[BINS - 1]
                for cut in range(BINS):
                    total[cut] += _worth(left[cut], smoothing) + _worth(
                        whole - left[cut], smoothing
                    )
            for choice in range(len(worths)):
                cuts[index, choice] = worths[choice].argmax()
                gains[index, choice] = worths[choice, cuts[index, choice]]
