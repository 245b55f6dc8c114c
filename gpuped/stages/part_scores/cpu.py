"""Part filters on the CPU."""

from typing import Any

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import cast, cumsum, every, fill, last, load
from gpuped.devices.threads import parallel_range
from gpuped.stages.part_maps.layout import CHANNELS
from gpuped.stages.part_scores.filters import MAX_PARTS, SCALE_BITS, WINDOW, Filters
from gpuped.stages.planes import COLUMNS, FIRST_CELL, FIRST_ROW, ROWS, Planes

Table = np.ndarray
HALF = WINDOW // 2
FILTER = WINDOW * WINDOW * CHANNELS


def correlate(planes: Planes, maps: Table, filters: Filters, scores: Table) -> None:
    weights = np.zeros((MAX_PARTS, WINDOW, WINDOW, CHANNELS), np.int16)
    weights[: len(filters.weights)] = filters.weights
    rows = int(planes.table[-1, FIRST_ROW])
    parallel_range(_correlate, rows, planes.table, maps, weights, filters.scale, scores)


@inline
def products(cell: Any, weights: Table, index: int) -> Any:
    """Multiply a cell by 16 weights, and add the products in pairs: one instruction on x86."""
    each = cast(cell, np.int32) * cast(load(weights, index, 16), np.int32)
    return every(each, 0, 2) + every(each, 1, 2)


@jit
def _correlate(
    start: int, stop: int, planes: Table, maps: Table, weights: Table, scale: int, scores: Table
) -> None:
    for index in range(len(planes) - 1):
        plane = planes[index]
        rows, columns, first = plane[ROWS], plane[COLUMNS], plane[FIRST_CELL]
        top, bottom = max(start - plane[FIRST_ROW], 0), min(stop - plane[FIRST_ROW], rows)
        if top >= bottom:
            continue
        stride = (columns + WINDOW) * CHANNELS
        ring = np.zeros((WINDOW, stride), np.int16)  # the window's rows, between margins of 0
        for y in range(top - HALF, bottom + HALF - 1):
            newest = ring[(y + WINDOW) % WINDOW, HALF * CHANNELS :]
            if 0 <= y < rows:
                source = maps[first + y * columns :].reshape(-1)
                for entry in range(np.uint64(columns * CHANNELS)):
                    newest[entry] = source[entry]
            else:
                newest[:] = 0
            row = y - HALF + 1
            if row < top:
                continue
            for x in range(columns):
                a = b = c = fill(0, np.int32, 8)
                for down in range(max(HALF - row, 0), min(rows + HALF - row, WINDOW)):
                    left = np.uint32(row + HALF + down) % np.uint32(WINDOW) * stride + x * CHANNELS
                    for across in range(WINDOW):
                        cell = load(ring, left + across * CHANNELS, 16)
                        tap = (down * WINDOW + across) * CHANNELS
                        a += products(cell, weights, tap)
                        b += products(cell, weights, tap + FILTER)
                        c += products(cell, weights, tap + 2 * FILTER)
                dots = last(cumsum(a)), last(cumsum(b)), last(cumsum(c))
                for part in range(len(scores)):
                    scores[part, first + row * columns + x] = dots[part] * scale >> SCALE_BITS
