"""Where in an octave the network must propose boxes, to find everyone whom a scene allows."""

from collections.abc import Iterator

import numpy as np

RISE = 0.6  # of a person's height: the most by which a cell that proposes them is above their feet

Area = tuple[range, range]  # of an octave's pixels: rows, then columns


def areas_above(heights: np.ndarray, size: tuple[float, float], step: int) -> Iterator[Area]:
    """Yield rectangles, one below the other, that hold the middles of people of these heights.

    `heights` is a grid over a picture of `size`, with the tallest person whose feet may be in each
    cell, or 0. Edges are multiples of `step`.
    """
    needed = np.zeros(np.ceil(np.divide(size, step)).astype(int), bool)
    cell = np.divide(size, heights.shape)
    for place in np.argwhere(heights):
        top, left = (place * cell - (RISE * heights[tuple(place)], 0)).clip(0) // step
        bottom, right = np.ceil((place + 1) * cell / step)
        needed[int(top) : int(bottom), int(left) : int(right)] = True
    edges = np.flatnonzero(np.diff(needed.any(axis=1), prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2).tolist():
        columns = np.flatnonzero(needed[first:stop].any(axis=0)).tolist()
        yield range(first * step, stop * step), range(columns[0] * step, (columns[-1] + 1) * step)
