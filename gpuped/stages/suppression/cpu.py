"""Suppression on the CPU: sort, then test each box against the kept boxes in its buckets."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import item
from gpuped.stages.rows import CANDIDATE_COLUMNS, IMAGE, SCORE, X0, X1, Y0, Y1, Rows
from gpuped.stages.suppression.grid import BUCKETS, RATIO_ONE

Box = tuple[int, int, int, int]
NONE = -1


def suppress(
    candidates: Rows, kept: Rows, sides: np.ndarray, shares: tuple[int, ...], penalty: int
) -> None:
    rows = candidates.data
    if len(rows):
        order = ((rows[:, IMAGE].astype(np.int64) << 32) - rows[:, SCORE]).argsort()
        survivors = np.empty(rows.shape, np.int32)
        kept.extend([survivors[: _survivors(rows, order, sides, shares, penalty, survivors)]])


def vote(
    candidates: Rows, kept: Rows, sides: np.ndarray, span: int, quorum: int, doubt: int
) -> None:
    _vote(candidates.data, kept.data, sides, span, quorum, doubt)


@inline
def _box(rows: np.ndarray, row: int) -> Box:
    at = row * CANDIDATE_COLUMNS
    return item(rows, at + X0), item(rows, at + Y0), item(rows, at + X1), item(rows, at + Y1)


@inline
def _bucket(coordinate: int, side: int) -> int:
    """`side` is a power of two, given as its exponent."""
    return min(max(coordinate, 0) >> side, BUCKETS - 1)


@inline
def _clash(box: Box, better: Box, union: int, smaller: int) -> bool:
    width = max(min(box[2], better[2]) - max(box[0], better[0]), 0)
    height = max(min(box[3], better[3]) - max(box[1], better[1]), 0)
    shared, own = width * height, (box[2] - box[0]) * (box[3] - box[1])
    other = (better[2] - better[0]) * (better[3] - better[1])
    limit = min(union * (own + other - shared), smaller * min(own, other))
    return shared * RATIO_ONE > max(limit, 0)


@inline
def _sorts_before(rows: np.ndarray, first: int, second: int) -> bool:
    """Tell whether two rows tie for image and score, and the first's other columns are less."""
    column = 0
    while column < CANDIDATE_COLUMNS - 1 and rows[first, column] == rows[second, column]:
        column += 1
    return column > SCORE and rows[first, column] < rows[second, column]


@jit
def _survivors(
    rows: np.ndarray,
    order: np.ndarray,
    sides: np.ndarray,
    shares: tuple[int, ...],
    penalty: int,
    out: np.ndarray,
) -> int:
    """Write the rows that survive, and count them. `order` is by image and falling score."""
    union, smaller, nested = shares
    for rank in range(1, len(order)):  # break ties, which are few
        while rank and _sorts_before(rows, order[rank], order[rank - 1]):
            order[rank], order[rank - 1] = order[rank - 1], order[rank]
            rank -= 1

    count = 0
    newest = np.empty((BUCKETS, BUCKETS), np.int32)  # each bucket's latest entry
    entries = [(0, 0)]  # a kept row, and the entry before it in the same bucket
    for rank in range(len(rows)):
        row = order[rank]
        if rank == 0 or rows[row, IMAGE] != rows[order[rank - 1], IMAGE]:
            newest.fill(NONE)
        box, side = _box(rows, row), sides[rows[row, IMAGE]]
        top, bottom = _bucket(box[1], side), _bucket(box[3], side)
        left, right = _bucket(box[0], side), _bucket(box[2], side)
        # Most boxes fall to one that holds their middle, so that bucket is tried first.
        y, x, untried = (
            (top + bottom) // 2,
            (left + right) // 2,
            (bottom - top + 1) * (right - left + 1),
        )
        alive, is_nested = True, False
        while alive and untried:
            entry = newest[y, x]
            while alive and entry != NONE:
                other, entry = entries[entry]
                alive = not _clash(box, _box(rows, other), union, smaller)
                if penalty:
                    is_nested |= _clash(box, _box(rows, other), RATIO_ONE, nested)
            x, untried = x + 1, untried - 1
            if x > right:
                y, x = y + 1 if y < bottom else top, left
        if alive:
            for column in range(CANDIDATE_COLUMNS):
                out[count, column] = rows[row, column]
            out[count, SCORE] -= penalty * is_nested
            count += 1
            for y in range(top, bottom + 1):
                for x in range(left, right + 1):
                    entries.append((row, newest[y, x]))
                    newest[y, x] = len(entries) - 1
    return count


@jit
def _vote(
    rows: np.ndarray, kept: np.ndarray, sides: np.ndarray, span: int, quorum: int, doubt: int
) -> None:
    # Two boxes with an IoU over a half hold each other's middles, so each is listed in that bucket.
    heads = np.empty((len(sides), BUCKETS, BUCKETS), np.int32)
    heads.fill(NONE)
    links = np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        box, image = _box(rows, row), rows[row, IMAGE]
        y, x = (
            _bucket((box[1] + box[3]) >> 1, sides[image]),
            _bucket((box[0] + box[2]) >> 1, sides[image]),
        )
        links[row], heads[image, y, x] = heads[image, y, x], row
    shifts = np.empty(4, np.int64)
    for slot in range(len(kept)):
        box, image, total = _box(kept, slot), kept[slot, IMAGE], 0
        shifts.fill(0)
        side = sides[image]
        for y in range(_bucket(box[1], side), _bucket(box[3], side) + 1):
            for x in range(_bucket(box[0], side), _bucket(box[2], side) + 1):
                row = heads[image, y, x]
                while row != NONE:
                    weight = span + min(rows[row, SCORE] - kept[slot, SCORE], 0)
                    voter = _box(rows, row)
                    if weight > 0 and _clash(voter, box, RATIO_ONE // 2, RATIO_ONE):
                        for edge in range(4):
                            shifts[edge] += weight * (rows[row, X0 + edge] - kept[slot, X0 + edge])
                        total += weight
                    row = links[row]
        for edge in range(4):  # toward zero, as C divides
            move = abs(shifts[edge]) // max(total, 1)
            kept[slot, X0 + edge] += move if shifts[edge] > 0 else -move
        kept[slot, SCORE] -= doubt * max(quorum - total, 0) // max(quorum, 1)
