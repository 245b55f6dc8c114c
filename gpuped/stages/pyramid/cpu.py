"""The pyramid on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, item, join, load, lookup, store, view
from gpuped.devices.threads import parallel_map
from gpuped.stages.pyramid.colour import BLUE, GREEN, RED
from gpuped.stages.pyramid.tiles import HEIGHT, OCTAVES, OFFSET, STEP, WIDTH, OctaveLayout, X, Y

BAND_OCTAVES = 8  # a band of 2^8 rows is halved this often without its neighbours' help


def build_octaves(pixels: np.ndarray, layout: OctaveLayout, octaves: np.ndarray) -> None:
    for source, table in zip(layout.sources, layout.table, strict=True):
        _build_image(pixels[source:], table, octaves)


def _build_image(pixels: np.ndarray, table: np.ndarray, octaves: np.ndarray) -> None:
    bands = range(table[BAND_OCTAVES, HEIGHT])
    parallel_map(lambda band: _build_band(pixels, table, band, octaves), bands)
    _halve_octaves(table, BAND_OCTAVES + 1, OCTAVES - 1, 0, octaves)


def render(octaves: np.ndarray, sampling: np.ndarray, level: np.ndarray) -> None:
    level[:] = _resample(octaves, sampling, 0, 0, 0, *level.shape)[:, : level.shape[1]]


@jit
def _row(octaves: np.ndarray, octave: np.ndarray, plane: int, y: int) -> np.ndarray:
    start = octave[OFFSET] + (plane * octave[HEIGHT] + min(y, octave[HEIGHT] - 1)) * octave[WIDTH]
    return octaves[start : start + octave[WIDTH]]


@jit
def _halve(upper: np.ndarray, lower: np.ndarray, out: np.ndarray) -> None:
    whole = len(upper) // 32 * 16
    for x in range(0, whole, 16):
        above = view(load(upper, 2 * x, 32), np.uint16)
        below = view(load(lower, 2 * x, 32), np.uint16)
        sums = (above & 255) + (above >> 8) + (below & 255) + (below >> 8)
        store(out, x, cast((sums + 2) >> 2, np.uint8))
    for x in range(whole, len(out)):
        right = min(2 * x + 1, len(upper) - 1)
        out[x] = (upper[2 * x] + upper[right] + lower[2 * x] + lower[right] + 2) >> 2


@jit
def _halve_octaves(table: np.ndarray, first: int, last: int, band: int, out: np.ndarray) -> None:
    """Make octaves `first` to `last`, for the rows above row `band` of the last."""
    for level in range(first, last + 1):
        fine, coarse, rows = table[level - 1], table[level], 1 << (last - level)
        for plane in range(3):
            for y in range(band * rows, min((band + 1) * rows, coarse[HEIGHT])):
                upper, lower = _row(out, fine, plane, 2 * y), _row(out, fine, plane, 2 * y + 1)
                _halve(upper, lower, _row(out, coarse, plane, y))


@jit
def _to_yuv(rgb: np.ndarray, luma: np.ndarray, u: np.ndarray, v: np.ndarray) -> None:
    for x in range(len(luma)):
        red, green, blue = rgb[3 * x], rgb[3 * x + 1], rgb[3 * x + 2]
        y = np.uint16(RED * red + GREEN * green + BLUE * blue + 128) >> 8
        luma[x] = y
        u[x] = min(max(np.int16(128 + blue - y), np.int16(0)), np.int16(255))
        v[x] = min(max(np.int16(128 + red - y), np.int16(0)), np.int16(255))


@jit
def _build_band(pixels: np.ndarray, table: np.ndarray, band: int, out: np.ndarray) -> None:
    full, half, rows = table[0], table[1], 1 << (BAND_OCTAVES - 1)
    chroma = np.empty((2, 2, full[WIDTH]), np.uint8)
    for y in range(band * rows, min((band + 1) * rows, half[HEIGHT])):
        for line in range(2):
            at = min(2 * y + line, full[HEIGHT] - 1)
            rgb = pixels[3 * at * full[WIDTH] :]
            _to_yuv(rgb, _row(out, full, 0, at), chroma[0, line], chroma[1, line])
        _halve(_row(out, full, 0, 2 * y), _row(out, full, 0, 2 * y + 1), _row(out, half, 0, y))
        for plane in range(2):
            _halve(chroma[plane, 0], chroma[plane, 1], _row(out, half, plane + 1, y))
    _halve_octaves(table, np.int64(2), np.int64(BAND_OCTAVES), band, out)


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
