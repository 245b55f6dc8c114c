"""Responses and their peaks on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import cast, cumsum, dot_pairs, fill, item, last, load
from gpuped.devices.threads import parallel_range
from gpuped.stages.distance_transform import Transform
from gpuped.stages.part_maps.layout import CHANNELS
from gpuped.stages.part_scores.cpu import HALF
from gpuped.stages.part_scores.filters import SCALE_BITS, WINDOW
from gpuped.stages.planes import (
    CELL_ONE,
    CELL_SIDE,
    COLUMNS,
    FIRST_CELL,
    FIRST_ROW,
    FRAME,
    ROWS,
    Planes,
)
from gpuped.stages.poses.body import EDGE_ONE, MAX_NUDGE, NO_SCORE, Body, Margins
from gpuped.stages.rows import (
    CANDIDATE_COLUMNS,
    IMAGE,
    PARTS,
    SCORE,
    SUBPIXEL,
    X0,
    Rows,
)

Table = np.ndarray
FILTER = WINDOW * WINDOW * CHANNELS


def respond(planes: Planes, body: Body, scores: Table, limbs: Transform, totals: Table) -> None:
    totals[:] = NO_SCORE
    _respond(planes.table, body.offsets, body.extent, body.bias, scores[-1], limbs.best, totals)


def find_peaks(
    planes: Planes, body: Body, maps: Table, totals: Table, argmax: Table, least: int, found: Rows
) -> None:
    box = body.edges, body.nudges.weights.astype(np.int16), body.nudges.scale
    layout = planes.table, planes.shrink, body.offsets
    rows = int(planes.table[-1, FIRST_ROW])
    found.extend(parallel_range(_find_peaks, rows, *layout, *box, maps, totals, argmax, least))


@jit
def _respond(
    planes: Table,
    offsets: Table,
    extent: Margins,
    bias: int,
    root: Table,
    limbs: Table,
    totals: Table,
) -> None:
    above, below, before, after = extent
    for index in range(len(planes) - 1):
        rows, columns, first = (
            planes[index, ROWS],
            planes[index, COLUMNS],
            planes[index, FIRST_CELL],
        )
        for y in range(above, rows - below):
            start, stop = first + y * columns + before, first + (y + 1) * columns - after
            for cell in range(start, stop):
                totals[np.uint64(cell)] = item(root, cell) + bias
            for limb in range(len(offsets) - 1):
                apart = limb * len(totals) + offsets[limb, 0] * columns + offsets[limb, 1]
                for cell in range(start, stop):
                    totals[np.uint64(cell)] += item(limbs, cell + apart)


@inline
def _place(
    plane: Table, offsets: Table, argmax: Table, part: int, y: int, x: int
) -> tuple[int, int]:
    """Return the (y, x) at which a part settles when the root is at (y, x)."""
    limbs = len(offsets) - 1
    if part == limbs:
        return y, x
    rest = (y + offsets[part, 0]) * plane[COLUMNS] + x + offsets[part, 1]
    cell = argmax[part * (len(argmax) // limbs) + plane[FIRST_CELL] + rest]
    return cell // plane[COLUMNS], cell % plane[COLUMNS]


@inline
def write_centre(centres: Table, part: int, parts: int, y: int, x: int, side: int) -> None:
    """Write a part's (x, y) in its top-down place. A body holds its root, the middle, last."""
    top_down = parts // 2 if part == parts - 1 else part + (part >= parts // 2)
    centres[2 * top_down], centres[2 * top_down + 1] = x * side // CELL_ONE, y * side // CELL_ONE


@jit
def _find_peaks(
    start: int,
    stop: int,
    planes: Table,
    shrink: int,
    offsets: Table,
    edges: Table,
    nudges: Table,
    scale: int,
    maps: Table,
    totals: Table,
    argmax: Table,
    least: int,
) -> Table:
    parts = len(offsets)
    room = 0
    for index in range(len(planes) - 1):
        spanned = min(stop, planes[index + 1, FIRST_ROW]) - max(start, planes[index, FIRST_ROW])
        room += max(spanned + 1, 0) // 2 * ((planes[index, COLUMNS] + 1) // 2)
    found = np.empty((room, CANDIDATE_COLUMNS), np.int32)  # peaks are never neighbours
    count = 0
    for plane in planes[:-1]:
        rows, columns, first = plane[ROWS], plane[COLUMNS], plane[FIRST_CELL]
        side = plane[CELL_SIDE] * shrink * SUBPIXEL
        for y in range(max(start - plane[FIRST_ROW], 0), min(stop - plane[FIRST_ROW], rows)):
            for x in range(columns):
                cell = first + y * columns + x
                score = totals[np.uint64(cell)]
                if score < least:
                    continue
                beaten = False
                for v in range(max(y - 1, 0), min(y + 2, rows)):
                    for u in range(max(x - 1, 0), min(x + 2, columns)):
                        other = first + v * columns + u
                        beaten |= totals[np.uint64(other)] + (other < cell) > score
                if beaten:
                    continue
                row = found[count]
                count += 1
                row[:] = 0
                row[IMAGE], row[SCORE] = plane[FRAME], score
                sum_y = sum_x = 0
                for part in range(parts):
                    v, u = _place(plane, offsets, argmax, part, y, x)
                    write_centre(row[PARTS:], part, parts, v, u, side)
                    sum_y, sum_x = sum_y + v, sum_x + u
                    for edge in range(4):
                        dots = fill(0, np.int32, 8)
                        for down in range(max(HALF - v, 0), min(rows + HALF - v, WINDOW)):
                            left = first + (v + down - HALF) * columns + u - HALF
                            tap = (edge * parts + part) * FILTER + down * WINDOW * CHANNELS
                            for across in range(max(HALF - u, 0), min(columns + HALF - u, WINDOW)):
                                values = cast(load(maps, (left + across) * CHANNELS, 16), np.int16)
                                dots += dot_pairs(values, load(nudges, tap + across * CHANNELS, 16))
                        row[X0 + edge] += last(cumsum(dots))
                for edge in range(4):
                    middle = (sum_y if edge & 1 else sum_x) * EDGE_ONE // parts
                    nudge = (row[X0 + edge] * scale >> SCALE_BITS) + edges[1, edge]
                    place = middle + edges[0, edge] + min(max(nudge, -MAX_NUDGE), MAX_NUDGE)
                    row[X0 + edge] = place * side // (EDGE_ONE * CELL_ONE)
    return found[:count].copy()
