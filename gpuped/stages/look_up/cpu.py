"""Look-ups on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import item
from gpuped.devices.threads import parallel_range
from gpuped.stages.look_up.layout import BOTTOM, LEFT, NO_PLANE, PLANE, RIGHT, TOP
from gpuped.stages.part_maps.cpu import first_past
from gpuped.stages.part_scores.cpu import HALF, as_quads, score_rectangle
from gpuped.stages.part_scores.filters import WINDOW
from gpuped.stages.planes import BAND, CELL_ONE, CELL_SIDE, COLUMNS, FIRST_CELL, FRAME, ROWS, Planes
from gpuped.stages.poses.body import NO_SCORE, Body, Margins
from gpuped.stages.poses.cpu import write_centre
from gpuped.stages.regions import FIRST_PIXEL, HEIGHT, WIDTH, Regions
from gpuped.stages.rows import IMAGE, SUBPIXEL, X0, X1, Y0, Y1, Rows

Table = np.ndarray


def find_sites(planes: Planes, heights: Table, extent: Margins, boxes: Rows, sites: Table) -> None:
    _find_sites(planes.table, planes.shrink, heights, extent, boxes.data, sites)


def mark_wanted(
    regions: Regions, planes: Planes, margins: Margins, sites: Table, cells: Table, slots: Table
) -> None:
    maps = regions.frames, regions.labels, regions.ancestors
    _mark_wanted(planes.table, *maps, margins, sites, cells, slots)


def best_poses(planes: Planes, maps: Table, body: Body, sites: Table, evidence: Table) -> None:
    filters = maps.view(np.int32), as_quads(body.filters), body.filters.scale, body.bias
    springs = body.offsets, body.stiffness, body.travel, body.roaming
    grids = planes.table, planes.shrink
    parallel_range(_best_poses, len(sites), *grids, *filters, *springs, sites, evidence)


@jit
def _find_sites(
    planes: Table, shrink: int, heights: Table, extent: Margins, boxes: Table, sites: Table
) -> None:
    above, below, before, after = extent
    for index in range(len(boxes)):
        box, site = boxes[index], sites[index]
        site[PLANE], tall = NO_PLANE, box[Y1] - box[Y0]
        for number in range(len(planes) - 1):
            plane = planes[number]
            if plane[FRAME] == box[IMAGE] and heights[number, 0] <= tall < heights[number, 1]:
                side = plane[CELL_SIDE] * shrink * SUBPIXEL
                site[PLANE] = number
                site[TOP], site[BOTTOM] = _about(
                    box[Y0] + box[Y1], side, above, plane[ROWS] - 1 - below
                )
                site[LEFT], site[RIGHT] = _about(
                    box[X0] + box[X1], side, before, plane[COLUMNS] - 1 - after
                )


@inline
def _about(edges: int, side: int, low: int, high: int) -> tuple[int, int]:
    """Return the cells before and after a box's middle, from the sum of two opposite edges."""
    middle = (max(edges, 0) * CELL_ONE + side) // (2 * side)
    return min(max(middle - 1, low), high), min(max(middle + 1, low), high)


@inline
def _grown(site: Table, plane: Table, margins: Margins) -> Margins:
    """Return the top, bottom, left and right of a site with margins, as far as its plane goes."""
    above, below, before, after = margins
    return (
        max(site[TOP] - above, 0),
        min(site[BOTTOM] + below, plane[ROWS] - 1),
        max(site[LEFT] - before, 0),
        min(site[RIGHT] + after, plane[COLUMNS] - 1),
    )


@jit
def _mark_wanted(
    planes: Table,
    frames: Table,
    labels: Table,
    ancestors: Table,
    margins: Margins,
    sites: Table,
    cells: Table,
    slots: Table,
) -> None:
    above, below, before, after = margins
    under_windows = above + HALF, below + HALF - 1, before + HALF, after + HALF - 1
    for index in range(len(sites)):
        site = sites[index]
        if site[PLANE] == NO_PLANE:
            continue
        plane = planes[site[PLANE]]
        top, bottom, left, right = _grown(site, plane, under_windows)
        for row in range(top, bottom + 1):
            for column in range(left, right + 1):
                cells[np.uint64(plane[FIRST_CELL] + row * plane[COLUMNS] + column)] = 1
        frame, side, marks = frames[plane[FRAME]], plane[CELL_SIDE], slots[plane[BAND]]
        height, width = frame[HEIGHT], frame[WIDTH]
        start, stop = first_past(left - 1, side, width), first_past(right + 1, side, width)
        for y in range(first_past(top - 1, side, height), first_past(bottom + 1, side, height)):
            first = frame[FIRST_PIXEL] + y * width
            for pixel in range(first + start, first + stop):
                label = item(labels, pixel)
                if not item(marks, label):
                    for level in range(ancestors.shape[1]):
                        marks[ancestors[label, level]] = 1


@jit
def _best_poses(
    start: int,
    stop: int,
    planes: Table,
    shrink: int,
    maps: Table,
    weights: Table,
    scale: int,
    bias: int,
    offsets: Table,
    stiffness: Table,
    travel: int,
    margins: Margins,
    sites: Table,
    evidence: Table,
) -> None:
    parts = len(offsets)
    places = np.zeros((2, parts), np.int32)  # each part's y, and its x
    for index in range(start, stop):
        site = sites[index]
        if site[PLANE] == NO_PLANE:
            continue
        plane = planes[site[PLANE]]
        top, bottom, left, right = _grown(site, plane, margins)
        height, width = bottom + 1 - top, right + 1 - left
        scores = score_rectangle(plane, maps, weights, scale, top, left, height, width)
        stride, best = width + WINDOW - 1, NO_SCORE
        for y in range(site[TOP], site[BOTTOM] + 1):
            for x in range(site[LEFT], site[RIGHT] + 1):
                total = bias + scores[parts - 1, (y - top) * stride + x - left]
                places[0, parts - 1], places[1, parts - 1] = y, x
                for limb in range(parts - 1):
                    down, across = offsets[limb, 0], offsets[limb, 1]
                    reach = travel - down, travel + down, travel - across, travel + across
                    origin = limb * scores.shape[1] - top * stride - left
                    gain, places[0, limb], places[1, limb] = _settle(
                        scores,
                        origin,
                        stride,
                        _grown(site, plane, reach),
                        stiffness[limb],
                        y + down,
                        x + across,
                    )
                    total += gain
                if total > best:
                    best = evidence[index, 0] = total
                    side = plane[CELL_SIDE] * shrink * SUBPIXEL
                    for part in range(parts):
                        write_centre(
                            evidence[index, 1:], part, parts, places[0, part], places[1, part], side
                        )


@inline
def _settle(
    scores: Table, origin: int, stride: int, within: Margins, stiffness: Table, y: int, x: int
) -> tuple[int, int, int]:
    """Return the best score, less its spring's cost, of a limb resting at (y, x); and where."""
    top, bottom, left, right = within
    best, best_y, best_x = NO_SCORE, y, x
    for u in range(left, right + 1):
        for v in range(top, bottom + 1):
            cost = stiffness[0] * (v - y) * (v - y) + stiffness[1] * (u - x) * (u - x)
            score = item(scores, origin + v * stride + u) - cost
            if score > best:
                best, best_y, best_x = score, v, u
    return best, best_y, best_x
