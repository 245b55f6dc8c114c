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


def vote(candidates: Rows, kept: Rows, sides: np.ndarray, span: int) -> None:
    _vote(candidates.data, kept.data, sides, span)


@inline
def _bucket(coordinate: int, side: int) -> int:
    return min(max(coordinate, 0) // side, BUCKETS - 1)


@inline
def _clash(a: np.ndarray, b: np.ndarray, union: int, smaller: int) -> bool:
    width = min(a[X1], b[X1]) - max(a[X0], b[X0])
    height = min(a[Y1], b[Y1]) - max(a[Y0], b[Y0])
    if width <= 0 or height <= 0:
        return False
    shared = width * height
    area_a = (a[X1] - a[X0]) * (a[Y1] - a[Y0])
    area_b = (b[X1] - b[X0]) * (b[Y1] - b[Y0])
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
                    alive = not _clash(rows[row], rows[other], union, smaller)
        survives[row] = alive
        if alive:
            for y in ys:
                for x in xs:
                    entries.append((row, newest[y, x]))
                    newest[y, x] = len(entries) - 1
    return survives


@jit
def _vote(rows: np.ndarray, kept: np.ndarray, sides: np.ndarray, span: int) -> None:
    # A box with an IoU over a half holds the other's centre, so each is listed in that one bucket.
    heads, links = (
        np.full((len(sides), BUCKETS, BUCKETS), -1, np.int32),
        np.empty(len(kept), np.int32),
    )
    for slot, box in enumerate(kept):
        side = sides[box[IMAGE]]
        y, x = _bucket((box[Y0] + box[Y1]) >> 1, side), _bucket((box[X0] + box[X1]) >> 1, side)
        links[slot], heads[box[IMAGE], y, x] = heads[box[IMAGE], y, x], slot
    sums = np.zeros((len(kept), 5), np.int64)  # four weighted shifts, and the weight
    for row in rows:
        side = sides[row[IMAGE]]
        for y in range(_bucket(row[Y0], side), _bucket(row[Y1], side) + 1):
            for x in range(_bucket(row[X0], side), _bucket(row[X1], side) + 1):
                slot = heads[row[IMAGE], y, x]
                while slot >= 0:
                    box = kept[slot]
                    weight = span + min(row[SCORE] - box[SCORE], 0)
                    if weight > 0 and _clash(row, box, RATIO_ONE // 2, RATIO_ONE):
                        for edge in range(4):
                            sums[slot, edge] += weight * (row[X0 + edge] - box[X0 + edge])
                        sums[slot, 4] += weight
                    slot = links[slot]
    for slot, box in enumerate(kept):
        for edge in range(4):  # toward zero, as C divides
            shift = sums[slot, edge]
            box[X0 + edge] += np.sign(shift) * (abs(shift) // max(sums[slot, 4], 1))
