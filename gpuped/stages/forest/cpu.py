"""Forest evaluation on the CPU."""

import numpy as np

from gpuped.devices.jit import jit
from gpuped.devices.simd import load, store
from gpuped.devices.threads import parallel_range
from gpuped.stages.forest.trees import CLASSES, MAX_FEATURES, SKIPPED, Forest

Table = np.ndarray
GROUP = 64  # rows that descend a tree together, so that their loads overlap


def evaluate(
    forest: Forest, features: Table, heights: Table, reach: tuple[int, int], scores: Table
) -> None:
    trees = forest.nodes, forest.leaves, forest.depth
    parallel_range(_evaluate, len(features), *trees, features, heights, *reach, scores)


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
    x = np.empty((GROUP, MAX_FEATURES), np.int16)
    at = np.empty(GROUP, np.uint32)
    places = np.empty(GROUP, np.int64)
    waiting = 0
    for row in range(start, stop):
        for band in range(len(heights)):
            judged = low <= features[row, width - 1] - heights[band] <= high
            for column in range(CLASSES):
                scores[band, row, column] = 0 if judged else SKIPPED
            if judged:
                for column in range(width):
                    x[waiting, column] = features[row, column]
                x[waiting, width] = heights[band]
                places[waiting] = (band * count + row) * CLASSES
                waiting += 1
            if waiting < GROUP and (row + 1 < stop or band + 1 < len(heights)):
                continue
            for tree in range(len(nodes)):
                at[:] = 0
                for _ in range(depth):
                    for member in range(np.uint64(waiting)):
                        node = nodes[tree, at[member]]
                        difference = x[member, node & 255] - x[member, node >> 8 & 255]
                        at[member] = 2 * at[member] + 1 + (difference > node >> 16)
                first = (tree << depth) - nodes.shape[1]
                for member in range(np.uint64(waiting)):
                    leaf = load(leaves, (first + at[member]) * CLASSES, 4)
                    store(scores, places[member], load(scores, places[member], 4) + leaf)
            waiting = 0
