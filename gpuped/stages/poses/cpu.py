"""Responses, their peaks, and look-ups, on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import cast, cumsum, fill, last, load
from gpuped.devices.threads import parallel_range
from gpuped.stages.distance_transform import Transform
from gpuped.stages.part_maps.layout import CHANNELS
from gpuped.stages.part_scores.cpu import FILTER, HALF, products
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
from gpuped.stages.poses.body import EDGE_ONE, MAX_NUDGE, NO_SCORE, Body
from gpuped.stages.rows import (
    CANDIDATE_COLUMNS,
    IMAGE,
    PARTS,
    SCORE,
    SUBPIXEL,
    X0,
    X1,
    Y0,
    Y1,
    Rows,
)

Table = np.ndarray


def respond(planes: Planes, body: Body, scores: Table, limbs: Transform, totals: Table) -> None:
    _respond(planes.table, body.offsets, body.bias, scores[-1], limbs.best, totals)


def find_peaks(
    planes: Planes, body: Body, maps: Table, totals: Table, argmax: Table, least: int, found: Rows
) -> None:
    box = body.edges, body.nudges.weights.astype(np.int16), body.nudges.scale
    layout = planes.table, planes.shrink, body.offsets
    rows = int(planes.table[-1, FIRST_ROW])
    found.extend(parallel_range(_find_peaks, rows, *layout, *box, maps, totals, argmax, least))


def look_up(
    planes: Planes,
    body: Body,
    totals: Table,
    argmax: Table,
    heights: Table,
    boxes: Rows,
    evidence: Table,
) -> None:
    layout = planes.table, planes.shrink, body.offsets
    _look_up(*layout, totals, argmax, heights, boxes.data, evidence)


@jit
def _respond(
    planes: Table, offsets: Table, bias: int, root: Table, limbs: Table, totals: Table
) -> None:
    for plane in planes[:-1]:
        rows, columns, first = plane[ROWS], plane[COLUMNS], plane[FIRST_CELL]
        for y in range(rows):
            start = first + y * columns
            line = totals[start : start + columns]
            for x in range(columns):
                line[x] = root[np.uint64(start + x)] + bias
            for limb in range(len(offsets) - 1):
                down, across = offsets[limb, 0], offsets[limb, 1]
                source = limb * len(totals) + start + down * columns + across
                for x in range(columns):
                    if line[x] != NO_SCORE and 0 <= y + down < rows and 0 <= x + across < columns:
                        line[x] += limbs[np.uint64(source + x)]
                    else:
                        line[x] = NO_SCORE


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
def _write_centre(centres: Table, part: int, parts: int, y: int, x: int, side: int) -> None:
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
                    _write_centre(row[PARTS:], part, parts, v, u, side)
                    sum_y, sum_x = sum_y + v, sum_x + u
                    for edge in range(4):
                        dots = fill(0, np.int32, 8)
                        for down in range(max(HALF - v, 0), min(rows + HALF - v, WINDOW)):
                            left = first + (v + down - HALF) * columns + u - HALF
                            tap = (edge * parts + part) * FILTER + down * WINDOW * CHANNELS
                            for across in range(max(HALF - u, 0), min(columns + HALF - u, WINDOW)):
                                values = cast(load(maps, (left + across) * CHANNELS, 16), np.int16)
                                dots += products(values, nudges, tap + across * CHANNELS)
                        row[X0 + edge] += last(cumsum(dots))
                for edge in range(4):
                    middle = (sum_y if edge & 1 else sum_x) * EDGE_ONE // parts
                    nudge = (row[X0 + edge] * scale >> SCALE_BITS) + edges[1, edge]
                    place = middle + edges[0, edge] + min(max(nudge, -MAX_NUDGE), MAX_NUDGE)
                    row[X0 + edge] = place * side // (EDGE_ONE * CELL_ONE)
    return found[:count].copy()


@jit
def _look_up(
    planes: Table,
    shrink: int,
    offsets: Table,
    totals: Table,
    argmax: Table,
    heights: Table,
    boxes: Table,
    evidence: Table,
) -> None:
    for index in range(len(boxes)):
        box = boxes[index]
        for number in range(len(planes) - 1):
            plane = planes[number]
            tall = box[Y1] - box[Y0]
            if plane[FRAME] != box[IMAGE] or not heights[number, 0] <= tall < heights[number, 1]:
                continue
            rows, columns, side = plane[ROWS], plane[COLUMNS], plane[CELL_SIDE] * shrink * SUBPIXEL
            top, bottom, left, right = 0, rows - 1, 0, columns - 1
            for down, across in offsets:
                top, bottom = max(top, -down), min(bottom, rows - 1 - down)
                left, right = max(left, -across), min(right, columns - 1 - across)
            y = (max(box[Y0] + box[Y1], 0) * CELL_ONE + side) // (2 * side)
            x = (max(box[X0] + box[X1], 0) * CELL_ONE + side) // (2 * side)
            best, best_y, best_x = NO_SCORE, 0, 0
            for v in range(y - 1, y + 2):
                for u in range(x - 1, x + 2):
                    row, column = min(max(v, top), bottom), min(max(u, left), right)
                    score = totals[plane[FIRST_CELL] + row * columns + column]
                    if score > best:
                        best, best_y, best_x = score, row, column
            evidence[index, 0] = best
            for part in range(len(offsets)):
                v, u = _place(plane, offsets, argmax, part, best_y, best_x)
                _write_centre(evidence[index, 1:], part, len(offsets), v, u, side)
