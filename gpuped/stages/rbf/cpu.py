"""Products on the CPU: four rows by sixteen of a matrix at a time, with no BLAS threads."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, dot_pairs, fill, item, load, store, view
from gpuped.devices.threads import get_threads, parallel_map
from gpuped.stages.rbf.matrix import Matrix
from gpuped.stages.rbf.projection import GAIN_BITS, ZERO, Projection
from gpuped.stages.rbf.svm import HALVINGS, KERNEL_BITS, RATE_BITS, STEP_BITS, Svm

CHUNK = 16  # rows, which stay in cache while the whole matrix passes by


def project_rows(
    features: np.ndarray, count: np.ndarray, projection: Projection, projected: np.ndarray
) -> None:
    def project(span: slice) -> None:
        dots = _products(features[span], projection.matrix)
        _project(features[span], dots, projection.terms, projected[span])

    parallel_map(project, _chunks(min(int(count[0]), len(features))))


def score_rows(features: np.ndarray, count: np.ndarray, svm: Svm, scores: np.ndarray) -> None:
    def add_up(span: slice) -> None:
        _sums(
            features[span], _products(features[span], svm.matrix), svm.terms, *svm.decay, sums[span]
        )

    sums = np.zeros(len(features), np.int64)
    parallel_map(add_up, _chunks(min(int(count[0]), len(features))))
    scores[:] = sums.astype(np.float32) * np.float32(svm.unit) + np.float32(svm.bias)


def _chunks(count: int) -> list[slice]:
    step = min(CHUNK, 4 * (count // (4 * get_threads()) + 1))
    return [slice(first, min(first + step, count)) for first in range(0, count, step)]


def _products(features: np.ndarray, matrix: Matrix) -> np.ndarray:
    """Return int32 products, with the rows padded to fours and the matrix to panels."""
    count, length = features.shape
    rows = np.zeros((-(-count // 4) * 4, matrix.padded.shape[1]), np.int16)
    rows[:count, :length] = features
    dots = np.empty((len(rows), len(matrix.padded)), np.int32)
    _multiply(rows.view(np.int32), matrix.interleaved, dots)
    return dots


@inline
def _times(sixteen: Lanes, pairs: np.ndarray, at: int) -> Lanes:
    return dot_pairs(sixteen, view(fill(item(pairs, at), np.int32, 16), np.int16))


@jit
def _multiply(pairs: np.ndarray, matrix: np.ndarray, dots: np.ndarray) -> None:
    length, width = pairs.shape[1], dots.shape[1]
    for panel in range(len(matrix)):
        for row in range(0, len(pairs), 4):
            a = b = c = d = fill(0, np.int32, 16)
            for at in range(length):
                sixteen = cast(load(matrix, 32 * (panel * length + at), 32), np.int16)
                a += _times(sixteen, pairs, row * length + at)
                b += _times(sixteen, pairs, (row + 1) * length + at)
                c += _times(sixteen, pairs, (row + 2) * length + at)
                d += _times(sixteen, pairs, (row + 3) * length + at)
            for line, sums in enumerate((a, b, c, d)):
                store(dots, (row + line) * width + 16 * panel, sums)


@jit
def _project(features: np.ndarray, dots: np.ndarray, terms: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(features)):
        total = 0
        for at in range(features.shape[1]):
            total += features[row, at]
        for output in range(len(terms)):
            value = (dots[row, output] - ZERO * total - terms[output, 0]) * terms[output, 1]
            out[row, output] = min(max((value >> GAIN_BITS) + 128, 0), 255)


@inline
def _gaussian(distance: int, rate: int, reach: int) -> int:
    exponent = min(distance, reach) * rate >> RATE_BITS - KERNEL_BITS
    entry = (exponent & (1 << KERNEL_BITS) - 1) >> STEP_BITS
    above, below = np.int64(item(HALVINGS, entry)), np.int64(item(HALVINGS, entry + 1))
    value = above - ((above - below) * (exponent & (1 << STEP_BITS) - 1) >> STEP_BITS)
    return int(value >> min(exponent >> KERNEL_BITS, 31))


@jit
def _sums(
    features: np.ndarray,
    dots: np.ndarray,
    terms: np.ndarray,
    rate: int,
    reach: int,
    sums: np.ndarray,
) -> None:
    for row in range(len(features)):
        norm = total = 0
        for at in range(features.shape[1]):
            norm += np.int64(features[row, at]) * features[row, at]
        for support in range(len(terms)):
            distance = norm + terms[support, 0] - 2 * dots[row, support]
            total += terms[support, 1] * _gaussian(distance, rate, reach)
        sums[row] = total
