"""Bilinear samples of a view, on the CPU: the twin of `sample.cuh`."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, item, join, load, lookup, store, view
from gpuped.stages.pyramid.tiles import CELL, HEIGHT, OFFSET, STEP, WIDTH, X, Y

LANES = 32  # samples that are made at once; a row of them is padded to a multiple of this
LANE_CELLS = LANES // CELL
TAPS = 2 * LANES
BAND = 16  # rows that are blended down before any is blended across


def render(octaves: np.ndarray, sampling: np.ndarray, level: np.ndarray) -> None:
    level[:] = resample(octaves, sampling, (0, 0, 0, *level.shape, 0))[:-1, : level.shape[1]]


@inline
def sum_fours(lanes: Lanes) -> Lanes:
    """Add up each cell's four neighbouring 16-bit lanes, whose sum must fit 16 bits."""
    quads = view(lanes, np.uint64)
    halves = quads + (quads >> 32)
    return cast(halves + (halves >> 16), np.uint16)


@inline
def _taps(start: int, step: int, index: int, size: int) -> tuple[int, int, int]:
    """Return the two pixels about a sample, and the second's weight in 1/256."""
    position = start + index * step
    first = position >> 16
    return min(max(first, 0), size - 1), min(max(first + 1, 0), size - 1), (position >> 8) & 255


@inline
def _blend(first: Lanes, second: Lanes, weight: Lanes) -> Lanes:
    return ((first << 8) + (second - first) * weight + 128) >> 8


@inline
def _two_runs(lines: np.ndarray, line: int, bases: np.ndarray, run: int) -> Lanes:
    """Return the 16 bytes that each of two runs of 8 samples draws on."""
    first = load(lines, line + item(bases, run), 16)
    return join(first, load(lines, line + item(bases, run + 1), 16))


@inline
def patch(plane: int, top: int, left: int, rows: int, cols: int, down: int = 0) -> tuple[int, ...]:
    """Name some samples. Passed straight in, each constant would compile another `resample`.

    `down` is the step between rows, if that is not the view's own.
    """
    return plane, top, left, rows, cols, np.int64(down)  # type: ignore[return-value]


@jit
def resample(octaves: np.ndarray, sampling: np.ndarray, samples: tuple[int, ...]) -> np.ndarray:
    """Return a `patch` of a view as int16, with padded rows and a spare one for vector loads."""
    plane, top, left, rows, wanted, down = samples
    cols = -(-wanted // LANES) * LANES
    width, height, step = sampling[WIDTH], sampling[HEIGHT], sampling[STEP]
    origin = _taps(sampling[X], step, left, width)[0]
    span = _taps(sampling[X], step, left + wanted - 1, width)[1] - origin + 1
    # As the step is under 2, the taps of 8 samples lie within 16 bytes: one shuffle gets them.
    bases = np.empty(cols // 8, np.int64)
    picks = np.empty(2 * cols, np.uint8)
    weights = np.empty(cols, np.uint16)
    base = 0
    for x in range(cols):
        first, second, weights[x] = _taps(sampling[X], step, left + min(x, wanted - 1), width)
        if x & 7 == 0:
            base = first
            bases[x >> 3] = base - origin
        picks[2 * x], picks[2 * x + 1] = first - base, second - base

    pitch = (span // LANES + 2) * LANES
    lines = np.empty(BAND * pitch, np.uint8)
    out = np.empty((rows + 1, cols), np.int16)
    start = sampling[OFFSET] + plane * height * width + origin
    for band in range(0, rows, BAND):
        for y in range(min(BAND, rows - band)):
            upper, lower, weight = _taps(sampling[Y], down or step, top + band + y, height)
            for x in range(0, span, LANES):
                above = cast(load(octaves, start + upper * width + x, LANES), np.uint16)
                below = cast(load(octaves, start + lower * width + x, LANES), np.uint16)
                store(lines, y * pitch + x, cast(_blend(above, below, weight), np.uint8))
        for x in range(0, cols, LANES):
            pick, share = load(picks, 2 * x, TAPS), load(weights, x, LANES)
            for y in range(min(BAND, rows - band)):
                low = _two_runs(lines, y * pitch, bases, x >> 3)
                high = _two_runs(lines, y * pitch, bases, (x >> 3) + 2)
                pairs = view(lookup(join(low, high), pick), np.uint16)
                blended = _blend(pairs & 255, pairs >> 8, share)
                store(out, (band + y) * cols + x, view(blended, np.int16))
    return out
