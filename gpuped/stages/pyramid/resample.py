"""Bilinear samples of a view, on the CPU: the twin of `sample.cuh`."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, item, join, load, lookup, store, view
from gpuped.stages.pyramid.tiles import HEIGHT, OFFSET, STEP, WIDTH, X, Y


def render(octaves: np.ndarray, sampling: np.ndarray, level: np.ndarray) -> None:
    level[:] = _resample(octaves, sampling, 0, 0, 0, *level.shape)[:, : level.shape[1]]


@inline
def _taps(start: int, step: int, index: int, size: int) -> tuple[int, int, int]:
    """Return the two pixels about a sample, and the second's weight in 1/256."""
    position = start + index * step
    first = position >> 16
    return min(max(first, 0), size - 1), min(max(first + 1, 0), size - 1), (position >> 8) & 255


@inline
def _blend(first: Lanes, second: Lanes, weight: Lanes) -> Lanes:
    return cast(((first << 8) + (second - first) * weight + 128) >> 8, np.uint8)


@jit
def resample(
    octaves: np.ndarray,
    sampling: np.ndarray,
    plane: int,
    top: int,
    left: int,
    rows: int,
    cols: int,
) -> np.ndarray:
    """Return samples of a view from (top, left) on, with `cols` rounded up to a multiple of 16."""
    return _resample(  # constants would each compile a copy
        octaves, sampling, np.int64(plane), np.int64(top), np.int64(left), rows, cols
    )


@jit
def _resample(
    octaves: np.ndarray,
    sampling: np.ndarray,
    plane: int,
    top: int,
    left: int,
    rows: int,
    cols: int,
) -> np.ndarray:
    cols = (cols + 15) & ~15
    width, height, step = sampling[WIDTH], sampling[HEIGHT], sampling[STEP]
    origin = _taps(sampling[X], step, left, width)[0]
    span = _taps(sampling[X], step, left + cols - 1, width)[1] - origin + 1
    # As the step is under 2, the taps of 8 samples lie within 16 bytes: one shuffle gets them.
    bases = np.empty(cols // 8, np.int64)
    picks = np.empty(2 * cols, np.uint8)
    weights = np.empty(cols, np.uint16)
    base = 0
    for x in range(cols):
        first, second, weights[x] = _taps(sampling[X], step, left + x, width)
        if x & 7 == 0:
            base = first
            bases[x >> 3] = base - origin
        picks[2 * x], picks[2 * x + 1] = first - base, second - base

    line = np.empty(span + 32, np.uint8)
    out = np.empty((rows, cols), np.uint8)
    start = sampling[OFFSET] + plane * height * width + origin
    for y in range(rows):
        upper, lower, weight = _taps(sampling[Y], step, top + y, height)
        for x in range(0, span, 16):
            above = cast(load(octaves, start + upper * width + x, 16), np.uint16)
            below = cast(load(octaves, start + lower * width + x, 16), np.uint16)
            store(line, x, _blend(above, below, weight))
        for x in range(0, cols, 16):
            low = lookup(load(line, item(bases, x >> 3), 16), load(picks, 2 * x, 16))
            high = lookup(load(line, item(bases, (x >> 3) + 1), 16), load(picks, 2 * x + 16, 16))
            pairs = view(join(low, high), np.uint16)
            store(out, y * cols + x, _blend(pairs & 255, pairs >> 8, load(weights, x, 16)))
    return out
