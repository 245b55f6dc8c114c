"""Colour and gradient channels on the CPU, 32 pixels at a time."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, fill, load, store
from gpuped.stages.channels.formulas import (
    AXIS,
    AXIS_SIDE,
    CENTRE,
    GAIN,
    GRADIENT_LIMIT,
    LONG,
    SHORT,
    SIDE,
    STRENGTH_FLOOR,
)
from gpuped.stages.pyramid.resample import LANE_CELLS, LANES, patch, resample, sum_fours
from gpuped.stages.pyramid.tiles import CELL, CHROMA, COLS, FIRST, LUMA, ROWS, Tiles

BAND = 32  # rows of cells that are resampled at once, to stay in cache
BRIGHTNESS, STRENGTH, SUMS = 6, 7, 8  # a cell's sums: six projections, and then these


def gradient_cells(octaves: np.ndarray, tiles: Tiles, cells: np.ndarray, first: int) -> None:
    _gradient_cells(octaves, tiles.table, cells, first)


@inline
def _across(luma: np.ndarray, at: int) -> tuple[Lanes, Lanes, Lanes]:
    """Return the horizontal halves of the Sobel filters, and the pixels that they centre on."""
    left, middle = load(luma, at, LANES), load(luma, at + 1, LANES)
    right = load(luma, at + 2, LANES)
    return right - left, left + right + middle + middle, middle


@inline
def _limit(sobel: Lanes) -> Lanes:
    return min(max(sobel >> 1, -GRADIENT_LIMIT), GRADIENT_LIMIT)


@inline
def _sum_cells(luma: np.ndarray, row: int, cols: int, sums: np.ndarray) -> None:
    """Fill sums[row], which is (SUMS, line), for one row of cells."""
    pitch, line = luma.shape[1], sums.shape[2]
    for x in range(0, cols, LANE_CELLS):
        at = CELL * (row * pitch + x)
        slope0, blur0, _ = _across(luma, at)
        slope1, blur1, pixel = _across(luma, at + pitch)
        p0 = p1 = p2 = p3 = p4 = p5 = brightness = fill(0, np.int16, LANES)
        for y in range(CELL):
            brightness += pixel
            slope2, blur2, pixel = _across(luma, at + (y + 2) * pitch)
            gx, gy = _limit(slope0 + slope1 + slope1 + slope2), _limit(blur2 - blur0)
            p0 += abs(gx)
            p1 += abs(gx * LONG + gy * SHORT)
            p2 += abs(gx * SHORT + gy * LONG)
            p3 += abs(gy)
            p4 += abs(gy * LONG - gx * SHORT)
            p5 += abs(gy * SHORT - gx * LONG)
            slope0, slope1, blur0, blur1 = slope1, slope2, blur1, blur2
        out, strength = row * SUMS * line + x, fill(0, np.int32, LANE_CELLS)
        for direction, projections in enumerate((p0 * AXIS, p1, p2, p3 * AXIS, p4, p5)):
            total = cast(sum_fours(projections), np.int32)
            store(sums, out + direction * line, total)
            strength += total
        store(sums, out + BRIGHTNESS * line, cast(sum_fours(brightness), np.int32))
        store(sums, out + STRENGTH * line, strength)


@inline
def _put(cells: np.ndarray, at: int, value: Lanes) -> None:
    store(cells, at, cast(min(max(value, 0), 255), np.uint8))


@inline
def _vote(axis_side: Lanes, weight: int, centre: Lanes, side: Lanes, gain: Lanes) -> Lanes:
    return ((axis_side * weight + side * SIDE - centre * CENTRE) >> 3) * gain >> 19


@inline
def _normalise(sums: np.ndarray, row: int, x: int, cells: np.ndarray, at: int) -> None:
    """Write all but the colour of 16 cells, given the sums of the cells about them too."""
    line, pitch = sums.shape[2], cells.shape[2]
    around = fill(STRENGTH_FLOOR, np.int32, 16)
    for y in range(row, row + 3):
        for dx in range(3):
            around += load(sums, (y * SUMS + STRENGTH) * line + x + dx, 16)
    gain = cast(fill(GAIN, np.float32, 16) / cast(around, np.float32), np.int32)
    own = (row + 1) * SUMS * line + x + 1
    p0, p1 = load(sums, own, 16), load(sums, own + line, 16)
    p2, p3 = load(sums, own + 2 * line, 16), load(sums, own + 3 * line, 16)
    p4, p5 = load(sums, own + 4 * line, 16), load(sums, own + 5 * line, 16)
    _put(cells, at, (load(sums, own + BRIGHTNESS * line, 16) + 8) >> 4)
    _put(cells, at + 3 * pitch, load(sums, own + STRENGTH * line, 16) * gain >> 20)
    _put(cells, at + 4 * pitch, _vote(p5, SIDE, p0, p1, gain))
    _put(cells, at + 5 * pitch, _vote(p0, AXIS_SIDE, p1, p2, gain))
    _put(cells, at + 6 * pitch, _vote(p3, AXIS_SIDE, p2, p1, gain))
    _put(cells, at + 7 * pitch, _vote(p2, SIDE, p3, p4, gain))
    _put(cells, at + 8 * pitch, _vote(p3, AXIS_SIDE, p4, p5, gain))
    _put(cells, at + 9 * pitch, _vote(p0, AXIS_SIDE, p5, p4, gain))


@jit
def _gradient_cells(octaves: np.ndarray, table: np.ndarray, cells: np.ndarray, first: int) -> None:
    channels, pitch = cells.shape[1:]
    # With a cell of margin on every side, which lends its contrast.
    sums = np.empty((BAND + 2, SUMS, pitch + 16), np.int32)
    for index in range(len(table)):
        tile = table[index]
        cols = tile[COLS]
        for top in range(0, tile[ROWS], BAND):
            rows = min(BAND, tile[ROWS] - top)
            height, width = CELL * (rows + 2) + 2, CELL * (cols + 2) + 2
            luma = resample(
                octaves, tile[LUMA:], patch(0, CELL * (top - 1) - 1, -CELL - 1, height, width)
            )
            u = resample(octaves, tile[CHROMA:], patch(1, top, 0, rows, cols))
            v = resample(octaves, tile[CHROMA:], patch(2, top, 0, rows, cols))
            for row in range(rows + 2):
                _sum_cells(luma, row, cols + 2, sums)
            for row in range(rows):
                for x in range(0, cols, 16):
                    at = ((tile[FIRST] + top + row) * channels + first) * pitch + x
                    _normalise(sums, row, x, cells, at)
                    store(cells, at + pitch, cast(load(u, row * u.shape[1] + x, 16), np.uint8))
                    store(cells, at + 2 * pitch, cast(load(v, row * v.shape[1] + x, 16), np.uint8))
