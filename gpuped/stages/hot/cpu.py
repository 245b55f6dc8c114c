"""HOT on the CPU: counts down 32 columns of pixels at a time, and then across."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, fill, load, sqrt, store, where
from gpuped.devices.threads import parallel_range
from gpuped.stages.hot.templates import BRIGHTNESS, MARGIN, TEMPLATE_COUNT, TEMPLATES
from gpuped.stages.pyramid.resample import LANE_CELLS, LANES, patch, resample, sum_fours
from gpuped.stages.pyramid.tiles import CELL, COLS, FIRST, LUMA, ROWS, Tiles

NEIGHBOURS = np.array(TEMPLATES)
BAND = 32  # rows of cells that are resampled at once, to stay in cache
PEAK, WIN = 1, 1 << 8  # a template's two counts share a lane, a byte each


def hot_cells(octaves: np.ndarray, tiles: Tiles, cells: np.ndarray, first: int) -> None:
    _hot_cells(octaves, tiles.table, cells, first)


def gradient_magnitude(image: np.ndarray, magnitudes: np.ndarray) -> None:
    height, width = image.shape
    magnitudes[:] = _magnitudes(_padded(image))[MARGIN:, MARGIN:][:height, :width]


def hot_histograms(image: np.ndarray, block: int, counts: np.ndarray) -> None:
    luma = _padded(image)
    parallel_range(_hot_histograms, len(counts), (luma, _magnitudes(luma)), block, counts)


def _padded(image: np.ndarray) -> np.ndarray:
    """Return an image as `resample` would: with margins, and room for vector loads."""
    return np.pad(image, ((MARGIN, MARGIN + 1), (MARGIN, MARGIN + LANES)), "edge").astype(np.int16)


@jit
def _magnitudes(luma: np.ndarray) -> np.ndarray:
    """Return the gradient magnitudes. Those of the outermost pixels mean nothing."""
    out, pitch = np.empty(luma.shape, np.int16), luma.shape[1]
    for at in range(pitch + 1, (len(luma) - 2) * pitch - 1, LANES):
        falling = load(luma, at + pitch + 1, LANES) - load(luma, at - pitch - 1, LANES)
        rising = load(luma, at - pitch + 1, LANES) - load(luma, at + pitch - 1, LANES)
        across = load(luma, at + 1, LANES) - load(luma, at - 1, LANES)
        down = load(luma, at + pitch, LANES) - load(luma, at - pitch, LANES)
        gx = cast(falling + rising + across + across, np.int32)
        gy = cast(falling - rising + down + down, np.int32)
        root = sqrt(cast(gx * gx + gy * gy, np.float32))  # exact, as the square is under 2^24
        store(out, at, cast(cast(root, np.int32), np.int16))
    return out


@inline
def _neighbours(plane: np.ndarray, at: int, template: int) -> tuple[Lanes, Lanes]:
    pitch, steps = plane.shape[1], NEIGHBOURS[template]
    first = load(plane, at + steps[0] * pitch + steps[1], LANES)
    return first, load(plane, at + steps[2] * pitch + steps[3], LANES)


@inline
def _tally(counts: Lanes, plane: np.ndarray, at: int, template: int, bar: Lanes) -> Lanes:
    """Count the pixels that are above both their neighbours, and those whose sum beats `bar`."""
    first, second = _neighbours(plane, at, template)
    counts = where(load(plane, at, LANES) > max(first, second), counts + PEAK, counts)
    return where(first + second > bar, counts + WIN, counts)


@inline
def _count_down(plane: np.ndarray, top: int, left: int, height: int) -> tuple[Lanes, ...]:
    """Return sums down some columns: each template's counts, and then the pixels' values."""
    t0 = t1 = t2 = t3 = t4 = t5 = t6 = t7 = values = fill(0, np.int16, LANES)
    for y in range(top, top + height):
        at = (MARGIN + y) * plane.shape[1] + MARGIN + left
        greatest, least = fill(0, np.int16, LANES), fill(0x7FFF, np.int16, LANES)
        for template in range(TEMPLATE_COUNT):
            first, second = _neighbours(plane, at, template)
            greatest, least = max(greatest, first + second), min(least, first + second)
        bar = max(greatest - 1, least)
        t0, t1 = _tally(t0, plane, at, 0, bar), _tally(t1, plane, at, 1, bar)
        t2, t3 = _tally(t2, plane, at, 2, bar), _tally(t3, plane, at, 3, bar)
        t4, t5 = _tally(t4, plane, at, 4, bar), _tally(t5, plane, at, 5, bar)
        t6, t7 = _tally(t6, plane, at, 6, bar), _tally(t7, plane, at, 7, bar)
        values += load(plane, at, LANES)
    return t0, t1, t2, t3, t4, t5, t6, t7, values


@jit
def _hot_cells(octaves: np.ndarray, table: np.ndarray, cells: np.ndarray, first: int) -> None:
    channels, pitch = cells.shape[1:]
    for index in range(len(table)):
        tile = table[index]
        for top in range(0, tile[ROWS], BAND):
            rows = min(BAND, tile[ROWS] - top)
            height, width = CELL * rows + 2 * MARGIN, CELL * tile[COLS] + 2 * MARGIN
            luma = resample(
                octaves, tile[LUMA:], patch(0, CELL * top - MARGIN, -MARGIN, height, width)
            )
            for kind, plane in enumerate((luma, _magnitudes(luma))):
                for row in range(rows):
                    for x in range(0, tile[COLS], LANE_CELLS):
                        sums = _count_down(plane, CELL * row, CELL * x, CELL)
                        cell = ((tile[FIRST] + top + row) * channels + first) * pitch + x
                        for template in range(TEMPLATE_COUNT):
                            both = sum_fours(sums[template])
                            peaks = cell + (2 * kind * TEMPLATE_COUNT + template) * pitch
                            store(cells, peaks, cast(both, np.uint8))
                            store(cells, peaks + TEMPLATE_COUNT * pitch, cast(both >> 8, np.uint8))
                        mean = min((sum_fours(sums[TEMPLATE_COUNT]) + 8) >> 4, 255)
                        store(cells, cell + (BRIGHTNESS + kind) * pitch, cast(mean, np.uint8))


@jit
def _hot_histograms(
    start: int, stop: int, planes: tuple[np.ndarray, ...], block: int, counts: np.ndarray
) -> None:
    width, columns = block * counts.shape[1], np.empty(LANES, np.int16)
    for row in range(start, stop):
        counts[row].fill(0)
        for kind, plane in enumerate(planes):
            for left in range(0, width, LANES):
                sums = _count_down(plane, block * row, left, block)
                for template in range(TEMPLATE_COUNT):
                    store(columns, 0, sums[template])
                    for x in range(left, min(left + LANES, width)):
                        counts[row, x // block, 2 * kind, template] += columns[x - left] % WIN
                        counts[row, x // block, 2 * kind + 1, template] += columns[x - left] // WIN
