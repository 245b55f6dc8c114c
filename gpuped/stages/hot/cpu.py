"""HOT on the CPU: counts down sixteen columns of pixels at a time, and then across."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, every, fill, load, store, view
from gpuped.devices.threads import parallel_range
from gpuped.stages.hot.templates import BRIGHTNESS, MARGIN, TEMPLATE_COUNT, TEMPLATES
from gpuped.stages.pyramid.resample import resample
from gpuped.stages.pyramid.tiles import CELL, COLS, FIRST, LUMA, PITCH, ROWS, Tiles

NEIGHBOURS = np.array(TEMPLATES)
BAND = 16  # rows of cells that are resampled at once, to stay in cache


def hot_cells(octaves: np.ndarray, tiles: Tiles, cells: np.ndarray, first: int) -> None:
    _hot_cells(octaves, tiles.table, cells, first)


def gradient_magnitude(image: np.ndarray, magnitudes: np.ndarray) -> None:
    magnitudes[:] = _planes(np.pad(image, 1, "edge"))[1, 1:-2, 1:-1]


def hot_histograms(image: np.ndarray, block: int, counts: np.ndarray) -> None:
    planes = _planes(np.pad(image, ((MARGIN, MARGIN), (MARGIN, MARGIN + 16)), "edge"))
    parallel_range(_hot_histograms, len(counts), planes, block, counts)


@jit
def _planes(luma: np.ndarray) -> np.ndarray:
    """Return brightness and gradient magnitude, as int16 with a spare row for vector loads.

    The magnitudes of the outermost pixels mean nothing.
    """
    height, width = luma.shape
    planes = np.empty((2, height + 1, width), np.int16)
    pixels, bright = luma.reshape(-1), planes[0].reshape(-1)
    for at in range(len(pixels)):
        bright[at] = pixels[at]
    above, level, below = bright, bright[width:], bright[2 * width :]
    out = planes[1].reshape(-1)[width + 1 :]
    for x in range((height - 2) * width - 2):
        falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
        gx = np.float32(np.int16(falling + rising + 2 * (level[x + 2] - level[x])))
        gy = np.float32(np.int16(falling - rising + 2 * (below[x + 1] - above[x + 1])))
        out[x] = np.int32(np.sqrt(gx * gx + gy * gy))  # exact, as the square is under 2^24
    return planes


@inline
def _neighbours(planes: np.ndarray, at: int, template: int) -> tuple[Lanes, Lanes]:
    pitch, steps = planes.shape[2], NEIGHBOURS[template]
    first = load(planes, at + steps[0] * pitch + steps[1], 16)
    return first, load(planes, at + steps[2] * pitch + steps[3], 16)


@inline
def _count_columns(
    planes: np.ndarray, top: int, height: int, width: int, bars: np.ndarray, columns: np.ndarray
) -> None:
    """Fill columns[2, TEMPLATE_COUNT + 1, :] with sums down `height` rows of each plane.

    A template's low byte counts its peaks, and its high byte its wins. The values' sum comes last.
    `bars` is scratch, for the sum that each of 16 × `height` pixels has to beat.
    """
    pitch, line = planes.shape[2], columns.shape[2]
    zero = fill(0, np.int16, 16)
    for plane in range(2):
        for x in range(0, width, 16):
            corner = (plane * planes.shape[1] + MARGIN + top) * pitch + MARGIN + x
            out, values = plane * (TEMPLATE_COUNT + 1) * line + x, zero
            for y in range(height):
                greatest, least = zero, fill(0x7FFF, np.int16, 16)
                for template in range(TEMPLATE_COUNT):
                    first, second = _neighbours(planes, corner + y * pitch, template)
                    greatest, least = max(greatest, first + second), min(least, first + second)
                store(bars, 16 * y, max(greatest - 1, least))
                values += load(planes, corner + y * pitch, 16)
            store(columns, out + TEMPLATE_COUNT * line, values)
            for template in range(TEMPLATE_COUNT):
                peaks = wins = zero
                for y in range(height):
                    first, second = _neighbours(planes, corner + y * pitch, template)
                    peak = load(planes, corner + y * pitch, 16) > max(first, second)
                    peaks += cast(peak, np.int16)
                    wins += cast(first + second > load(bars, 16 * y, 16), np.int16)
                store(columns, out + template * line, peaks + (wins << 8))


@inline
def _across(columns: np.ndarray, at: int) -> Lanes:
    """Add up the columns of sixteen cells."""
    pairs = view(load(columns, at, 64), np.int32)
    halves = every(pairs, 0, 2) + every(pairs, 1, 2)
    return cast(halves + (halves >> 16), np.int16)


@jit
def _hot_cells(octaves: np.ndarray, table: np.ndarray, cells: np.ndarray, first: int) -> None:
    columns = np.empty((2, TEMPLATE_COUNT + 1, CELL * PITCH), np.int16)
    bars = np.empty(16 * CELL, np.int16)
    for index in range(len(table)):
        tile = table[index]
        width = CELL * tile[COLS]
        for top in range(0, tile[ROWS], BAND):
            rows = min(BAND, tile[ROWS] - top)
            patch = CELL * top - MARGIN, -MARGIN, CELL * rows + 2 * MARGIN, width + 2 * MARGIN
            planes = _planes(resample(octaves, tile[LUMA:], 0, *patch))
            for row in range(rows):
                _count_columns(planes, CELL * row, CELL, width, bars, columns)
                out = ((tile[FIRST] + top + row) * cells.shape[1] + first) * PITCH
                for plane in range(2):
                    for x in range(0, tile[COLS], 16):
                        at = CELL * (plane * (TEMPLATE_COUNT + 1) * PITCH + x)
                        peaks = out + 2 * plane * TEMPLATE_COUNT * PITCH + x
                        wins = peaks + TEMPLATE_COUNT * PITCH
                        for template in range(TEMPLATE_COUNT):
                            both = _across(columns, at + template * CELL * PITCH)
                            store(cells, peaks + template * PITCH, cast(both, np.uint8))
                            store(cells, wins + template * PITCH, cast(both >> 8, np.uint8))
                        mean = (_across(columns, at + TEMPLATE_COUNT * CELL * PITCH) + 8) >> 4
                        target = out + (BRIGHTNESS + plane) * PITCH + x
                        store(cells, target, cast(min(mean, 255), np.uint8))


@jit
def _hot_histograms(
    start: int, stop: int, planes: np.ndarray, block: int, counts: np.ndarray
) -> None:
    width = block * counts.shape[1]
    columns = np.empty((2, TEMPLATE_COUNT + 1, width + 16), np.int16)
    bars = np.empty(16 * block, np.int16)
    for row in range(start, stop):
        _count_columns(planes, block * row, block, width, bars, columns)
        counts[row].fill(0)
        for plane in range(2):
            for template in range(TEMPLATE_COUNT):
                for x in range(width):
                    both = columns[plane, template, x]
                    counts[row, x // block, 2 * plane, template] += both & 255
                    counts[row, x // block, 2 * plane + 1, template] += both >> 8
