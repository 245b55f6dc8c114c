"""Deep trees on the CPU. Sixteen candidates go through side by side, one in each lane."""

from collections.abc import Sequence

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, fill, item, load, store, transpose, where
from gpuped.stages.batch import Size
from gpuped.stages.deep_trees.trees import (
    CELL_PITCH,
    LOW,
    MAX_SHIFT,
    REJECTED,
    SHIFT_BITS,
    SPAN,
    STRIDE,
    TEST_COLUMNS,
    DeepTrees,
)
from gpuped.stages.rows import IMAGE, SUBPIXEL, X0, X1, Y0, Y1, Rows
from gpuped.stages.window import WIDTH_ONE

LANES = CELL_PITCH  # so that a line of cells from each candidate makes a square


def judge_windows(
    cells: np.ndarray,
    trees: DeepTrees,
    per_width: int,
    sizes: Sequence[Size],
    span: range,
    boxes: Rows,
    scores: np.ndarray,
) -> None:
    rows, leaves = slice(span.start, span.stop), (trees.scoring.leaves, trees.refining.leaves)
    model = trees.shape, trees.tests, leaves, trees.floor
    _judge(cells, *model, per_width, np.array(sizes, np.int64), boxes.data[rows], scores[rows])


@jit
def integrate(cells: np.ndarray, starts: np.ndarray, integrals: np.ndarray) -> None:
    """Fill (rows + 1, channels, cols + 1, LANES) for the windows at these flat `starts`."""
    corner_rows, channels, pitch, _ = integrals.shape
    below, zeros = channels * pitch * LANES, fill(0, np.uint16, LANES)
    for at in range(0, below, LANES):
        store(integrals, at, zeros)
    columns = np.empty(CELL_PITCH * LANES, np.uint8)
    for line in range((corner_rows - 1) * channels):
        store(columns, 0, transpose(cells, starts, line * CELL_PITCH))
        at, running = line * pitch * LANES, zeros
        for col in range(pitch):
            store(integrals, at + below, load(integrals, at, LANES) + running)
            running += cast(load(columns, col * LANES, LANES), np.uint16)
            at += LANES


@inline
def feature(integrals: np.ndarray, tests: np.ndarray, test: int) -> Lanes:
    """Return one test's feature in each window, wrapped to uint16."""
    value = fill(0, np.uint16, LANES)
    for at in range(TEST_COLUMNS * test, TEST_COLUMNS * test + 4):
        added, taken = item(tests, at) * LANES, item(tests, at + 4) * LANES
        value += load(integrals, added, LANES) - load(integrals, taken, LANES)
    return value


@jit
def descend(integrals: np.ndarray, tests: np.ndarray, reached: np.ndarray) -> None:
    """Fill (trees, LANES) uint8 with the leaf that each window reaches in each tree."""
    trees, depth, _ = tests.shape
    for tree in range(trees):
        leaf = fill(0, np.uint16, LANES)
        for test in range(tree * depth, (tree + 1) * depth):
            low, span = (
                item(tests, TEST_COLUMNS * test + LOW),
                item(tests, TEST_COLUMNS * test + SPAN),
            )
            leaf += leaf
            leaf = where(feature(integrals, tests, test) - low > span, leaf + 1, leaf)
        store(reached, tree * LANES, cast(leaf, np.uint8))


@inline
def leaf_sum(leaves: np.ndarray, first: int, reached: np.ndarray, lane: int, output: int) -> int:
    """Add up one output of one window's leaves, in the trees from `first` on."""
    _, count, outputs = leaves.shape
    total = 0
    for tree in range(len(reached)):
        leaf = (first + tree) * count + item(reached, tree * LANES + lane)
        total += item(leaves, leaf * outputs + output)
    return total


@jit
def _judge(
    cells: np.ndarray,
    shape: tuple[int, int, int],
    tests: tuple[np.ndarray, np.ndarray],
    leaves: tuple[np.ndarray, np.ndarray],
    floor: int,
    per_width: int,
    sizes: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
) -> None:
    rows, channels, cols = shape
    integrals = np.empty((rows + 1, channels, cols + 1, LANES), np.uint16)
    starts = np.empty(LANES, np.int64)
    stride, refining = (
        np.empty((STRIDE, LANES), np.uint8),
        np.empty((len(tests[1]), LANES), np.uint8),
    )
    for first in range(0, len(boxes), LANES):
        count = alive = min(LANES, len(boxes) - first)
        for lane in range(LANES):
            starts[lane] = (first + min(lane, count - 1)) * (rows + 1) * channels * CELL_PITCH
        integrate(cells, starts, integrals)
        for index in range(first, first + count):
            scores[index] = 0
        tree = 0
        while alive and tree < len(tests[0]):
            descend(integrals, tests[0][tree : tree + STRIDE], stride)
            for lane in range(count):
                if scores[first + lane] != REJECTED:
                    score = scores[first + lane] + leaf_sum(leaves[0], tree, stride, lane, 0)
                    scores[first + lane] = score if score >= floor else REJECTED
                    alive -= score < floor
            tree += STRIDE
        if alive:
            descend(integrals, tests[1], refining)
        for lane in range(count):
            if scores[first + lane] != REJECTED:
                _move(boxes[first + lane], per_width, sizes, leaves[1], refining, lane)


@inline
def _move(
    box: np.ndarray,
    per_width: int,
    sizes: np.ndarray,
    leaves: np.ndarray,
    reached: np.ndarray,
    lane: int,
) -> None:
    frame = max(box[Y1] - box[Y0], (box[X1] - box[X0]) * per_width // WIDTH_ONE)
    for edge in range(4):
        side = SUBPIXEL * sizes[box[IMAGE], 1 - edge % 2]
        shift = min(max(leaf_sum(leaves, 0, reached, lane, edge), -MAX_SHIFT), MAX_SHIFT)
        least = 0 if edge < 2 else box[X0 + edge - 2] + SUBPIXEL
        greatest = side - SUBPIXEL if edge < 2 else side
        box[X0 + edge] = min(max(box[X0 + edge] + (shift * frame >> SHIFT_BITS), least), greatest)
