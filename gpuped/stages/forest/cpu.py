"""Forest evaluation on the CPU."""

from typing import Any

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import load, store
from gpuped.devices.threads import parallel_range
from gpuped.stages.forest.trees import CLASSES, MAX_FEATURES, SKIPPED, Forest

Table = np.ndarray
GROUP = 64  # rows that go down a tree while it is in the cache


def evaluate(
    forest: Forest, features: Table, heights: Table, reach: tuple[int, int], scores: Table
) -> None:
    trees = forest.nodes, forest.leaves, forest.depth
    parallel_range(_evaluate, len(features), *trees, features, heights, *reach, scores)


@inline
def _descend(questions: Table, at: Any, x: Table, member: int) -> Any:
    node, row = questions[at], np.uint64(member * MAX_FEATURES)
    difference = x[row + np.uint8(node)] - x[row + np.uint8(node >> 8)]
    return at + at + np.uint64(1 + (difference > node >> 16))


@jit
def _evaluate(
    start: int,
    stop: int,
    nodes: Table,
    leaves: Table,
    depth: int,
    features: Table,
    heights: Table,
    low: int,
    high: int,
    scores: Table,
) -> None:
    count, width = features.shape
    x = np.zeros(GROUP * MAX_FEATURES, np.int32)
    sums = np.zeros(GROUP * CLASSES, np.int16)
    places = np.empty(GROUP, np.int64)
    waiting = 0
    for row in range(start, stop):
        for band in range(len(heights)):
            judged = low <= features[row, width - 1] - heights[band] <= high
            for column in range(CLASSES):
                scores[band, row, column] = SKIPPED
            if judged:
                for column in range(width):
                    x[waiting * MAX_FEATURES + column] = features[row, column]
                x[waiting * MAX_FEATURES + width] = heights[band]
                places[waiting] = (band * count + row) * CLASSES
                waiting += 1
            if waiting < GROUP and (row + 1 < stop or band + 1 < len(heights)):
                continue
            sums[:] = 0
            for tree in range(len(nodes)):
                questions, first = nodes[tree], (tree << depth) - nodes.shape[1]
                for member in range(0, waiting, 4):
                    a = b = c = d = np.uint64(0)  # four descents at once, so that loads overlap
                    for _ in range(depth):
                        a = _descend(questions, a, x, member)
                        b = _descend(questions, b, x, member + 1)
                        c = _descend(questions, c, x, member + 2)
                        d = _descend(questions, d, x, member + 3)
                    for at in (a, b, c, d):
                        leaf = load(leaves, (first + np.int64(at)) * CLASSES, 4)
                        store(sums, member * CLASSES, load(sums, member * CLASSES, 4) + leaf)
                        member += 1
            for member in range(waiting):
                store(scores, places[member], load(sums, member * CLASSES, 4))
            waiting = 0
