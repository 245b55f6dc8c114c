"""The inner loops of boosting. A table has a row for each corner and a column for each sample."""

import numpy as np

from gpuped.devices.jit import jit
from gpuped.devices.threads import parallel_range
from gpuped.stages.cascade.trees import DEPTH

BINS = 128
SMOOTHING = 0.003  # of all weight, granted to each class in each leaf: no pure sliver can win
RANGE_SAMPLES = 256  # that set the range of a feature's bins


def grow(
    table: np.ndarray, pool: np.ndarray, is_person: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Grow the tree of least exponential loss: return each node's row of `pool`, and threshold."""
    bins = np.empty((len(pool), table.shape[1]), np.uint8)
    scales = np.empty((len(pool), 2), np.int64)
    parallel_range(_quantise, len(pool), table, pool, bins, scales)
    weights = (weights / weights.sum()).astype(np.float32)
    nodes = np.zeros(table.shape[1], np.intp)
    picks, thresholds = [], []
    for level in range(DEPTH):
        losses = np.empty((len(pool), 1 << level), np.float32)
        cuts = np.empty(losses.shape, np.int64)
        slots = ((2 * nodes + is_person) * BINS).astype(np.uint32)
        parallel_range(_best_cuts, len(pool), bins, slots, weights, losses, cuts)
        best = losses.argmin(axis=0)
        cut = cuts[best, np.arange(len(best))]
        picks.append(best)
        thresholds.append(scales[best, 0] + (cut + 1 << scales[best, 1]) - 1)
        nodes = 2 * nodes + (bins[best[nodes], np.arange(len(nodes))] > cut[nodes])
    return np.concatenate(picks), np.concatenate(thresholds).clip(-(2**15), 2**15 - 1)


@jit
def gather(start: int, stop: int, table: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    for row in range(start, stop):
        source, target = table[row], out[row]
        for index in range(len(chosen)):
            target[index] = source[np.uint64(chosen[index])]


@jit
def _feature(table: np.ndarray, node: np.ndarray, out: np.ndarray) -> None:
    down, across = node[2] >> 8, node[2] & 127
    out.fill(0)
    for corner, sign in ((node[0], 1), (node[1], -1)):
        if corner >= 0:
            a, b = table[corner], table[corner + across]
            c, d = table[corner + down], table[corner + down + across]
            for index in range(len(out)):
                out[index] += sign * (a[index] - b[index] - c[index] + d[index])
    if node[2] & 128:
        for index in range(len(out)):
            out[index] = abs(out[index])


@jit
def leaf_indices(table: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return the leaf that each sample reaches in one packed tree."""
    values = np.empty(table.shape[1], np.int16)
    at = np.zeros(table.shape[1], np.int16)
    for node in range(len(nodes)):
        _feature(table, nodes[node], values)
        threshold = nodes[node, 3]
        for index in range(len(at)):
            child = 2 * node + 1 + (values[index] > threshold)
            at[index] = child if at[index] == node else at[index]
    return at - len(nodes)


@jit
def _quantise(
    start: int, stop: int, table: np.ndarray, pool: np.ndarray, bins: np.ndarray, scales: np.ndarray
) -> None:
    """Bin features as `(value − least) >> shift`, and note those two numbers."""
    values = np.empty(table.shape[1], np.int16)
    for feature in range(start, stop):
        _feature(table, pool[feature], values)
        least = greatest = np.int32(values[0])
        for index in range(0, len(values), len(values) // RANGE_SAMPLES + 1):
            least, greatest = min(least, values[index]), max(greatest, values[index])
        shift = np.int32(0)
        while (greatest - least) >> shift >= BINS:
            shift = np.int32(shift + 1)
        scales[feature, 0], scales[feature, 1] = least, shift
        out = bins[feature]
        for index in range(len(values)):
            above = max(np.int32(values[index] - least), np.int32(0))
            out[index] = min(np.int32(above >> (shift & 15)), np.int32(BINS - 1))


@jit
def _best_cuts(
    start: int,
    stop: int,
    bins: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    losses: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """For each feature and node, find the last bin to send left, and the loss that remains."""
    sums = np.empty(2 * losses.shape[1] * BINS, np.float32)
    tiny = np.float32(SMOOTHING)
    for feature in range(start, stop):
        sums.fill(0)
        row = bins[feature]
        for index in range(len(row)):
            sums[np.uint64(slots[index] + row[index])] += weights[index]
        for node in range(losses.shape[1]):
            others, people = sums[2 * node * BINS :], sums[(2 * node + 1) * BINS :]
            all_others = all_people = left_others = left_people = np.float32(0)
            for cut in range(BINS):
                all_others += others[cut]
                all_people += people[cut]
            least, best = np.float32(np.inf), 0
            for cut in range(BINS - 1):
                left_others += others[cut]
                left_people += people[cut]
                right = (all_others - left_others + tiny) * (all_people - left_people + tiny)
                loss = np.sqrt((left_others + tiny) * (left_people + tiny)) + np.sqrt(right)
                if loss < least:
                    least, best = loss, cut
            losses[feature, node], cuts[feature, node] = least, best
