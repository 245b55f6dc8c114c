"""Points against outlines.

An outline has a row for each corner: x, y, and whether the edge from there can be crossed. A closed
one ends on its first corner.
"""

import math

import numpy as np

from gpuped.devices.jit import inline

Point = tuple[float, float]


@inline
def corner(outline: np.ndarray, index: int) -> Point:
    return outline[index, 0], outline[index, 1]


@inline
def side(start: Point, end: Point, point: Point) -> float:
    """Return above 0 if a point is on the `in` side of a line: right of one that runs down."""
    across, down = point[0] - start[0], point[1] - start[1]
    return across * (end[1] - start[1]) - down * (end[0] - start[0])


@inline
def crossings(outline: np.ndarray, last: Point, point: Point) -> int:
    """Return the edges that a step from `last` to `point` crosses inwards, less those outwards."""
    net = 0
    for edge in range(len(outline) - 1):
        start, end = corner(outline, edge), corner(outline, edge + 1)
        if (side(last, point, start) > 0) != (side(last, point, end) > 0):
            net += int(side(start, end, point) > 0) - int(side(start, end, last) > 0)
    return net


@inline
def holds(outline: np.ndarray, point: Point) -> int:
    """Return 1 if a closed outline holds the point, by the even-odd rule, and 0 if not."""
    inside = 0
    for edge in range(len(outline) - 1):
        start, end = corner(outline, edge), corner(outline, edge + 1)
        is_level = (start[1] > point[1]) != (end[1] > point[1])
        if is_level and side(start, end, point) * (end[1] - start[1]) > 0:
            inside ^= 1
    return inside


@inline
def distance(outline: np.ndarray, point: Point) -> float:
    """Return the distance to the nearest edge that can be crossed."""
    nearest = math.inf
    for edge in range(len(outline) - 1):
        if not outline[edge, 2]:
            continue
        start, end = corner(outline, edge), corner(outline, edge + 1)
        across, down = point[0] - start[0], point[1] - start[1]
        run, rise = end[0] - start[0], end[1] - start[1]
        along = min(max((across * run + down * rise) / (run**2 + rise**2), 0.0), 1.0)
        nearest = min(nearest, (across - along * run) ** 2 + (down - along * rise) ** 2)
    return math.sqrt(nearest)
