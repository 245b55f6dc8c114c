"""Suppression on the CPU: sort, then test each box against the kept boxes in its buckets."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.stages.rows import IMAGE, SCORE, X0, X1, Y0, Y1, Rows
from gpuped.stages.suppression.grid import BUCKETS, RATIO_ONE


def suppress(candidates: Rows, kept: Rows, sides: np.ndarray, union: int, smaller: int) -> None:
    rows = candidates.data
    if len(rows):
        rows = rows[np.lexsort((*rows.T[:SCORE:-1], ~rows[:, SCORE], rows[:, IMAGE]))]
        kept.extend([rows[_survivors(rows, sides, union, smaller)]])


@inline
def _bucket(coordinate: int, side: int) -> int:
    return min(max(coordinate, 0) // side, BUCKETS - 1)


@inline
def _clash(rows: np.ndarray, a: int, b: int, union: int, smaller: int) -> bool:
    width = min(rows[a, X1], rows[b, X1]) - max(rows[a, X0], rows[b, X0])
    height = min(rows[a, Y1], rows[b, Y1]) - max(rows[a, Y0], rows[b, Y0])
    if width <= 0 or height <= 0:
        return False
    shared = width * height
    area_a = (rows[a, X1] - rows[a, X0]) * (rows[a, Y1] - rows[a, Y0])
    area_b = (rows[b, X1] - rows[b, X0]) * (rows[b, Y1] - rows[b, Y0])
    limit = min(union * (area_a + area_b - shared), smaller * min(area_a, area_b))
    return shared * RATIO_ONE > limit


@jit
def _survivors(rows: np.ndarray, sides: np.ndarray, union: int, smaller: int) -> np.ndarray:
    survives = np.empty(len(rows), np.bool_)
    newest = np.empty((BUCKETS, BUCKETS), np.int64)  # each bucket's latest entry, or -1
    entries = [(0, 0)]  # a kept row, and the entry before it in the same bucket
    for row in range(len(rows)):
        if row == 0 or rows[row, IMAGE] != rows[row - 1, IMAGE]:
            newest.fill(-1)
        side = sides[rows[row, IMAGE]]
        ys = range(_bucket(rows[row, Y0], side), _bucket(rows[row, Y1], side) + 1)
        xs = range(_bucket(rows[row, X0], side), _bucket(rows[row, X1], side) + 1)
        alive = True
        for y in ys:
            for x in xs:
                entry = newest[y, x]
                while alive and entry >= 0:
                    other, entry = entries[entry]
                    alive = not _clash(rows, row, other, union, smaller)
        survives[row] = alive
        if alive:
            for y in ys:
                for x in xs:
                    entries.append((row, newest[y, x]))
                    newest[y, x] = len(entries) - 1
    return survives
