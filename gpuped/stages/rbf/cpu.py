"""RBF scores on the CPU: four rows against sixteen supports at a time, with no BLAS threads."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, dot_pairs, fill, item, load, store, view
from gpuped.devices.threads import parallel_range
from gpuped.stages.rbf.svm import HALVINGS, KERNEL_BITS, RATE_BITS, STEP_BITS, Svm

CHUNK = 32  # rows, which stay in cache while every support passes by


def score_rows(features: np.ndarray, count: np.ndarray, svm: Svm, scores: np.ndarray) -> None:
    sums = np.zeros(len(features), np.int64)
    model = svm.interleaved, svm.terms, *svm.decay
    parallel_range(_sums, -(-int(count[0]) // 4), features[: count[0]], *model, sums)
    scores[:] = sums.astype(np.float32) * np.float32(svm.unit) + np.float32(svm.bias)


@inline
def _gaussian(distance: int, rate: int, reach: int) -> int:
    exponent = min(distance, reach) * rate >> RATE_BITS - KERNEL_BITS
    entry = (exponent & (1 << KERNEL_BITS) - 1) >> STEP_BITS
    above, below = np.int64(item(HALVINGS, entry)), np.int64(item(HALVINGS, entry + 1))
    value = above - ((above - below) * (exponent & (1 << STEP_BITS) - 1) >> STEP_BITS)
    return value >> min(exponent >> KERNEL_BITS, 31)


@inline
def _products(supports: Lanes, pairs: np.ndarray, at: int) -> Lanes:
    return dot_pairs(supports, view(fill(item(pairs, at), np.int32, 16), np.int16))


@jit
def _sums(
    start: int,
    stop: int,
    features: np.ndarray,
    supports: np.ndarray,
    terms: np.ndarray,
    rate: int,
    reach: int,
    sums: np.ndarray,
) -> None:
    """`start` and `stop` count rows in fours."""
    length = supports.shape[1]
    rows = np.zeros((CHUNK, 2 * length), np.int16)
    pairs, norms, dots = rows.view(np.int32), np.empty(CHUNK, np.int64), np.empty(64, np.int32)
    for first in range(4 * start, 4 * stop, CHUNK):
        count = min(CHUNK, 4 * stop - first, len(features) - first)
        for row in range(count):
            norm = 0
            for at in range(features.shape[1]):
                rows[row, at] = value = features[first + row, at]
                norm += np.int64(value) * value
            norms[row] = norm
        for panel in range(len(supports)):
            for row in range(0, count, 4):
                a = b = c = d = fill(0, np.int32, 16)
                for at in range(length):
                    sixteen = cast(load(supports, 32 * (panel * length + at), 32), np.int16)
                    a += _products(sixteen, pairs, row * length + at)
                    b += _products(sixteen, pairs, (row + 1) * length + at)
                    c += _products(sixteen, pairs, (row + 2) * length + at)
                    d += _products(sixteen, pairs, (row + 3) * length + at)
                store(dots, 0, a), store(dots, 16, b), store(dots, 32, c), store(dots, 48, d)
                for own in range(min(4, count - row)):
                    total = 0
                    for lane in range(16):
                        term = 2 * (16 * panel + lane)
                        distance = norms[row + own] + item(terms, term) - 2 * dots[16 * own + lane]
                        total += item(terms, term + 1) * _gaussian(distance, rate, reach)
                    sums[first + row + own] += total
