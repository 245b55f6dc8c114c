"""The pyramid's octaves on the CPU.

A vector holds 32 blocks of 2×2 pixels. Bytes that are viewed as uint16 hold a block's left pixel
in the low half and its right one in the high half, so no lane is ever shuffled.
"""

import numpy as np

from gpuped.devices.addresses import store_first
from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, load, store, view
from gpuped.devices.threads import parallel_range
from gpuped.stages.batch import Batch
from gpuped.stages.pixels.colour import BLUE, GREEN, RED, RGB_SPACE, TO_OWN
from gpuped.stages.pixels.cpu import LINE_SLACK, mapped, read_line
from gpuped.stages.pixels.rasters import SPACE, X_SHIFT
from gpuped.stages.pyramid.tiles import HEIGHT, OFFSET, WIDTH, OctaveLayout

SHARED_PIXELS = 1 << 20  # threads share an image that is larger; waking them takes 50 µs


def build_octaves(batch: Batch, layout: OctaveLayout, octaves: np.ndarray) -> None:
    for index, (height, width) in enumerate(batch.sizes):
        raster, table = batch.rasters[index], layout.table[index]
        arguments = raster, TO_OWN[raster[SPACE]], table, octaves
        if height * width > SHARED_PIXELS:
            parallel_range(_convert_rows, (height + 1) // 2, *arguments)
        else:
            _convert_rows(0, (height + 1) // 2, *arguments)
        _halve_octaves(table, octaves)


def _convert_rows(
    start: int,
    stop: int,
    raster: np.ndarray,
    to_own: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    lines = np.empty((6, table[0, WIDTH] + LINE_SLACK), np.uint8)
    _first_octaves(start, stop, raster, to_own, table, lines, out)


@inline
def _pairs(array: np.ndarray, at: int) -> Lanes:
    return view(load(array, at, 64), np.uint16)


@inline
def _pair_sums(pairs: Lanes) -> Lanes:
    return (pairs & 255) + (pairs >> 8)


@inline
def _from_rgb(red: Lanes, green: Lanes, blue: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    luma = (red * RED + green * GREEN + blue * BLUE + 128) >> 8
    u = min(max(view(blue - luma + 128, np.int16), 0), 255)
    v = min(max(view(red - luma + 128, np.int16), 0), 255)
    return luma, view(u, np.uint16), view(v, np.uint16)


@inline
def _rgb_line(lines: np.ndarray, at: int, gap: int) -> tuple[Lanes, Lanes, Lanes]:
    """Return one line's pairs of luma, and the sums of its pairs of U and of V."""
    red, green, blue = _pairs(lines, at), _pairs(lines, at + gap), _pairs(lines, at + 2 * gap)
    left, left_u, left_v = _from_rgb(red & 255, green & 255, blue & 255)
    right, right_u, right_v = _from_rgb(red >> 8, green >> 8, blue >> 8)
    return left | right << 8, left_u + right_u, left_v + right_v


@inline
def _block_chroma(lines: np.ndarray, at: int, pitch: int, x: int, is_halved: int) -> Lanes:
    """Return the rounded mean of a video's U or V over each block."""
    if is_halved:
        upper, lower = load(lines, at + x // 2, 32), load(lines, at + pitch + x // 2, 32)
        return (cast(upper, np.uint16) + cast(lower, np.uint16) + 1) >> 1
    return (_pair_sums(_pairs(lines, at + x)) + _pair_sums(_pairs(lines, at + pitch + x)) + 2) >> 2


@inline
def _yuv_line(pairs: Lanes, u: Lanes, v: Lanes, to_own: np.ndarray) -> Lanes:
    row = np.int64(0)
    return mapped(to_own, row, pairs & 255, u, v) | mapped(to_own, row, pairs >> 8, u, v) << 8


@jit
def _first_octaves(
    start: int,
    stop: int,
    raster: np.ndarray,
    to_own: np.ndarray,
    table: np.ndarray,
    lines: np.ndarray,  # scratch: the upper and the lower line of each of three channels
    out: np.ndarray,
) -> None:
    """Make rows `start` to `stop` of the second octave, and the first's rows above them."""
    height, width, half_width = table[0, HEIGHT], table[0, WIDTH], table[1, WIDTH]
    pitch, plane = lines.shape[1], table[1, HEIGHT] * half_width
    for y in range(start, stop):
        for line in range(len(lines)):  # a constant would be unrolled, and compile slowly
            read_line(raster, line >> 1, min(2 * y + (line & 1), height - 1), lines, line)
        upper_row = table[0, OFFSET] + 2 * y * width
        lower_row = table[0, OFFSET] + min(2 * y + 1, height - 1) * width
        for x in range(0, width, 64):
            if raster[SPACE] == RGB_SPACE:
                upper, upper_u, upper_v = _rgb_line(lines, x, 2 * pitch)
                lower, lower_u, lower_v = _rgb_line(lines, pitch + x, 2 * pitch)
                u, v = (upper_u + lower_u + 2) >> 2, (upper_v + lower_v + 2) >> 2
            else:
                blue = _block_chroma(lines, 2 * pitch, pitch, x, raster[X_SHIFT])
                red = _block_chroma(lines, 4 * pitch, pitch, x, raster[X_SHIFT])
                upper = _yuv_line(_pairs(lines, x), blue, red, to_own)
                lower = _yuv_line(_pairs(lines, pitch + x), blue, red, to_own)
                none = blue & 0
                u = mapped(to_own, np.int64(1), none, blue, red)
                v = mapped(to_own, np.int64(2), none, blue, red)
            store_first(out, upper_row + x, view(upper, np.uint8), width - x)
            store_first(out, lower_row + x, view(lower, np.uint8), width - x)
            luma = (_pair_sums(upper) + _pair_sums(lower) + 2) >> 2
            at, room = table[1, OFFSET] + y * half_width + x // 2, half_width - x // 2
            store_first(out, at, cast(luma, np.uint8), room)
            store_first(out, at + plane, cast(u, np.uint8), room)
            store_first(out, at + 2 * plane, cast(v, np.uint8), room)


@jit
def _halve_octaves(table: np.ndarray, out: np.ndarray) -> None:
    """Make every octave from the third on.

    Rows are made in the order in which they lie, so a vector may spill into the next, or the slack.
    """
    for level in range(2, len(table)):
        fine_height, fine_width = table[level - 1, HEIGHT], table[level - 1, WIDTH]
        height, width, at = table[level, HEIGHT], table[level, WIDTH], table[level, OFFSET]
        for plane in range(3):
            top = table[level - 1, OFFSET] + plane * fine_height * fine_width
            for y in range(height):
                upper = top + 2 * y * fine_width
                lower = top + min(2 * y + 1, fine_height - 1) * fine_width
                for x in range(0, fine_width, 64):
                    sums = _pair_sums(_pairs(out, upper + x)) + _pair_sums(_pairs(out, lower + x))
                    store(out, at + x // 2, cast((sums + 2) >> 2, np.uint8))
                if fine_width & 1:
                    edge = fine_width - 1
                    out[at + width - 1] = (out[upper + edge] + out[lower + edge] + 1) >> 1
                at += width
