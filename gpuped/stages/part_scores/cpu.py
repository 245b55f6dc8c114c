"""Part filters on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, dot_quads, fill, item, load, store
from gpuped.devices.threads import parallel_range
from gpuped.stages.part_maps.layout import CHANNELS
from gpuped.stages.part_scores.filters import MAX_PARTS, SCALE_BITS, WINDOW, Filters
from gpuped.stages.planes import COLUMNS, FIRST_CELL, ROWS, Planes

Table = np.ndarray
Sums = tuple[Lanes, Lanes, Lanes]  # one vector for each part
HALF = WINDOW // 2
QUADS = CHANNELS // 4  # a cell is this many int32, of four channels each
FILTER = WINDOW * WINDOW * QUADS
STRIP = 32  # rows that are scored together, and so stay in the cache
RUN = 48  # cells that share each load of a weight


def correlate(planes: Planes, maps: Table, filters: Filters, scores: Table) -> None:
    sources = maps.view(np.int32), as_quads(filters), filters.scale
    parallel_range(_correlate, planes.cells, planes.table, *sources, scores)


def as_quads(filters: Filters) -> Table:
    """Return the weights as `score_rectangle` takes them."""
    weights = np.zeros((MAX_PARTS, WINDOW, WINDOW, CHANNELS), np.int8)
    weights[: len(filters.weights)] = filters.weights
    return weights.view(np.int32)


@jit
def _correlate(
    start: int, stop: int, planes: Table, maps: Table, weights: Table, scale: int, scores: Table
) -> None:
    """Score the rows whose first cell lies in the range."""
    for index in range(len(planes) - 1):
        plane = planes[index]
        rows, columns, first = plane[ROWS], plane[COLUMNS], plane[FIRST_CELL]
        end = min(-((first - stop) // columns), rows)
        for top in range(max(-((first - start) // columns), 0), end, STRIP):
            height = min(STRIP, end - top)
            strip = score_rectangle(plane, maps, weights, scale, top, np.int64(0), height, columns)
            for part in range(np.uint64(len(scores))):
                for y in range(height):
                    source, target = y * (columns + WINDOW - 1), first + (top + y) * columns
                    for x in range(columns):
                        scores[part, np.uint64(target + x)] = strip[part, np.uint64(source + x)]


@jit
def score_rectangle(
    plane: Table,
    maps: Table,
    weights: Table,
    scale: int,
    top: int,
    left: int,
    height: int,
    width: int,
) -> Table:
    """Return each part's scores in a rectangle of a plane, as rows `width + WINDOW − 1` apart.

    The cells under the windows are copied with that stride, one layer for each quad of channels.
    A tap is then the same distance from every cell, so a vector may run on into the next row.
    """
    stride = width + WINDOW - 1
    layer = (height + WINDOW) * stride + RUN
    cells = np.zeros((QUADS, layer), np.int32)
    for y in range(max(top - HALF, 0), min(top + height + HALF - 1, plane[ROWS])):
        source = plane[FIRST_CELL] + y * plane[COLUMNS]
        target = (y - top + HALF) * stride + HALF - left
        for x in range(max(left - HALF, 0), min(left + width + HALF - 1, plane[COLUMNS])):
            for quad in range(QUADS):
                cells[quad, np.uint64(target + x)] = item(maps, (source + x) * QUADS + quad)

    scores = np.zeros((MAX_PARTS, height * stride + RUN), np.int32)
    zero = fill(0, np.int32, 16)
    for start in range(0, (height - 1) * stride + width, RUN):
        first = second = third = zero, zero, zero
        for line in range(QUADS * WINDOW):
            quad, down = line % QUADS, line // QUADS
            for across in range(WINDOW):
                tap = (down * WINDOW + across) * QUADS + quad
                at = quad * layer + start + down * stride + across
                first = _add_tap(first, load(cells, at, 16), weights, tap)
                second = _add_tap(second, load(cells, at + 16, 16), weights, tap)
                third = _add_tap(third, load(cells, at + 32, 16), weights, tap)
        _write(scores, start, first, scale)
        _write(scores, start + 16, second, scale)
        _write(scores, start + 32, third, scale)
    return scores


@inline
def _add_tap(sums: Sums, cells: Lanes, weights: Table, tap: int) -> Sums:
    return (
        dot_quads(sums[0], cells, fill(item(weights, tap), np.int32, 16)),
        dot_quads(sums[1], cells, fill(item(weights, tap + FILTER), np.int32, 16)),
        dot_quads(sums[2], cells, fill(item(weights, tap + 2 * FILTER), np.int32, 16)),
    )


@inline
def _write(scores: Table, start: int, sums: Sums, scale: int) -> None:
    for part in range(MAX_PARTS):
        scaled = cast(sums[part], np.int64) * scale >> SCALE_BITS
        store(scores, part * scores.shape[1] + start, cast(scaled, np.int32))
