"""The pyramid on the CPU."""

import numpy as np

from gpuped.devices.jit import jit
from gpuped.devices.simd import cast, load, store, view
from gpuped.devices.threads import parallel_map
from gpuped.stages.pyramid.colour import BLUE, GREEN, RED
from gpuped.stages.pyramid.tiles import HEIGHT, OCTAVES, OFFSET, WIDTH, OctaveLayout

BAND_OCTAVES = 8  # a band of 2^8 rows is halved this often without its neighbours' help


def build_octaves(pixels: np.ndarray, layout: OctaveLayout, octaves: np.ndarray) -> None:
    for source, table in zip(layout.sources, layout.table, strict=True):
        _build_image(pixels[source:], table, octaves)


def _build_image(pixels: np.ndarray, table: np.ndarray, octaves: np.ndarray) -> None:
    bands = range(table[BAND_OCTAVES, HEIGHT])
    parallel_map(lambda band: _build_band(pixels, table, band, octaves), bands)
    _halve_octaves(table, BAND_OCTAVES + 1, OCTAVES - 1, 0, octaves)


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
