"""Colour and gradient channels on the CPU, sixteen lanes at a time."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, every, fill, load, store, view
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
from gpuped.stages.pyramid.resample import resample
from gpuped.stages.pyramid.tiles import CELL, CHROMA, COLS, FIRST, LUMA, PITCH, ROWS, Tiles

LINE = PITCH + 16  # of a row of cell sums, which has a cell of margin on each side
BRIGHTNESS, STRENGTH, SUMS = 6, 7, 8  # a cell's sums: six projections, and then these


def gradient_cells(octaves: np.ndarray, tiles: Tiles, cells: np.ndarray, first: int) -> None:
    _gradient_cells(octaves, tiles.table, cells, first)


@inline
def _across(luma: np.ndarray, at: int) -> tuple[Lanes, Lanes, Lanes]:
    """Return the horizontal halves of the Sobel filters, and the pixels that they centre on."""
    left = cast(load(luma, at, 16), np.int16)
    middle = cast(load(luma, at + 1, 16), np.int16)
    right = cast(load(luma, at + 2, 16), np.int16)
    return right - left, left + right + middle + middle, middle


@inline
def _limit(sobel: Lanes) -> Lanes:
    return min(max(sobel >> 1, -GRADIENT_LIMIT), GRADIENT_LIMIT)


@jit
def _sum_cells(luma: np.ndarray, row: int, cols: int, columns: np.ndarray, out: np.ndarray) -> None:
    """Fill out[SUMS, LINE] for one row of cells, by way of sums down each column of pixels."""
    pitch = luma.shape[1]
    for x in range(0, CELL * cols, 16):
        at = CELL * row * pitch + x
        slope0, blur0, _ = _across(luma, at)
        slope1, blur1, pixel = _across(luma, at + pitch)
        p0 = p1 = p2 = p3 = p4 = p5 = brightness = fill(0, np.int16, 16)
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
        store(columns, x, p0 * AXIS)
        store(columns, x + CELL * LINE, p1)
        store(columns, x + 2 * CELL * LINE, p2)
        store(columns, x + 3 * CELL * LINE, p3 * AXIS)
        store(columns, x + 4 * CELL * LINE, p4)
        store(columns, x + 5 * CELL * LINE, p5)
        store(columns, x + BRIGHTNESS * CELL * LINE, brightness)
    for x in range(0, cols, 8):
        strength = fill(0, np.int32, 8)
        for k in range(BRIGHTNESS + 1):
            pairs = view(load(columns, CELL * (k * LINE + x), 32), np.int32)
            halves = every(pairs, 0, 2) + every(pairs, 1, 2)
            total = (halves & 0xFFFF) + (halves >> 16)
            store(out, k * LINE + x, total)
            if k < BRIGHTNESS:
                strength += total
        store(out, STRENGTH * LINE + x, strength)


@inline
def _put(cells: np.ndarray, at: int, value: Lanes) -> None:
    store(cells, at, cast(min(max(value, 0), 255), np.uint8))


@inline
def _vote(axis_side: Lanes, weight: int, centre: Lanes, side: Lanes, gain: Lanes) -> Lanes:
    return ((axis_side * weight + side * SIDE - centre * CENTRE) >> 3) * gain >> 19


@jit
def _gradient_cells(octaves: np.ndarray, table: np.ndarray, cells: np.ndarray, first: int) -> None:
    columns = np.empty((BRIGHTNESS + 1, CELL * LINE), np.int16)
    sums = np.empty((3, SUMS, LINE), np.int32)  # the latest three rows of cells
    for index in range(len(table)):
        tile = table[index]
        rows, cols = tile[ROWS], tile[COLS]
        height, width = CELL * (rows + 2) + 2, CELL * ((cols + 5) & ~3) + 2
        luma = resample(octaves, tile[LUMA:], 0, -CELL - 1, -CELL - 1, height, width)
        u = resample(octaves, tile[CHROMA:], 1, 0, 0, rows, cols)
        v = resample(octaves, tile[CHROMA:], 2, 0, 0, rows, cols)
        for row in range(-2, rows):
            _sum_cells(luma, row + 2, cols + 2, columns, sums[(row + 2) % 3])
            if row < 0:
                continue
            for x in range(0, cols, 16):
                around = fill(STRENGTH_FLOOR, np.int32, 16)
                for y in range(3):
                    for dx in range(3):
                        around += load(sums, (y * SUMS + STRENGTH) * LINE + x + dx, 16)
                gain = cast(fill(GAIN, np.float32, 16) / cast(around, np.float32), np.int32)
                own = (row + 1) % 3 * SUMS * LINE + x + 1
                p0, p1 = load(sums, own, 16), load(sums, own + LINE, 16)
                p2, p3 = load(sums, own + 2 * LINE, 16), load(sums, own + 3 * LINE, 16)
                p4, p5 = load(sums, own + 4 * LINE, 16), load(sums, own + 5 * LINE, 16)
                at = ((tile[FIRST] + row) * cells.shape[1] + first) * PITCH + x
                _put(cells, at, (load(sums, own + BRIGHTNESS * LINE, 16) + 8) >> 4)
                store(cells, at + PITCH, load(u, row * u.shape[1] + x, 16))
                store(cells, at + 2 * PITCH, load(v, row * v.shape[1] + x, 16))
                _put(cells, at + 3 * PITCH, load(sums, own + STRENGTH * LINE, 16) * gain >> 20)
                _put(cells, at + 4 * PITCH, _vote(p5, SIDE, p0, p1, gain))
                _put(cells, at + 5 * PITCH, _vote(p0, AXIS_SIDE, p1, p2, gain))
                _put(cells, at + 6 * PITCH, _vote(p3, AXIS_SIDE, p2, p1, gain))
                _put(cells, at + 7 * PITCH, _vote(p2, SIDE, p3, p4, gain))
                _put(cells, at + 8 * PITCH, _vote(p3, AXIS_SIDE, p4, p5, gain))
                _put(cells, at + 9 * PITCH, _vote(p0, AXIS_SIDE, p5, p4, gain))
