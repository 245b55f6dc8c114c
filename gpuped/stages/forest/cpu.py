"""Forest evaluation on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import cast, fill, item, load, store, where
from gpuped.devices.threads import parallel_range
from gpuped.stages.forest.trees import CLASSES, MAX_FEATURES, SKIPPED, Forest

Table = np.ndarray
GROUP = 128  # rows that go down a tree together
SHALLOW = 6  # levels with so few nodes that it is quicker to ask every row about each


def evaluate(
    forest: Forest,
    features: Table,
    heights: Table,
    reach: tuple[int, int],
    wanted: Table | None,
    scores: Table,
) -> None:
    size = np.subtract(features[:, -1], heights[:, None], dtype=np.int32)
    judged = (size >= reach[0]) & (size <= reach[1])
    places = np.flatnonzero(judged if wanted is None else judged & wanted.view(bool))
    scores[...] = SKIPPED
    trees, groups = (forest.nodes, forest.leaves, forest.depth), -(-len(places) // GROUP)
    parallel_range(_evaluate, groups, *trees, features, heights, places, scores)


@jit
def _evaluate(
    start: int,
    stop: int,
    nodes: Table,
    leaves: Table,
    depth: int,
    features: Table,
    heights: Table,
    places: Table,
    scores: Table,
) -> None:
    """Score groups of `places`, each of which is `band · len(features) + row`."""
    count, width = features.shape
    x = np.zeros((MAX_FEATURES, GROUP), np.int16)
    at = np.zeros((1, GROUP), np.int16)
    sums = np.zeros((GROUP, CLASSES), np.int16)
    for first in range(start * GROUP, stop * GROUP, GROUP):
        members = min(GROUP, len(places) - first)
        for member in range(np.uint64(members)):
            place = item(places, first + np.int64(member))
            for column in range(width):
                x[column, member] = item(features, place % count * width + column)
            x[width, member] = item(heights, place // count)
        store(sums, 0, fill(0, np.int16, 512))
        for tree in range(len(nodes)):
            first_node = tree * nodes.shape[1]
            _descend_together(nodes, first_node, min(depth, SHALLOW), x, at)
            for _ in range(depth - SHALLOW):
                _descend_apart(nodes, first_node, x, at)
            for member in range(GROUP):
                leaf = (tree << depth) + item(at, member) - nodes.shape[1]
                total = load(sums, member * CLASSES, 4) + load(leaves, leaf * CLASSES, 4)
                store(sums, member * CLASSES, total)
        for member in range(members):
            store(scores, item(places, first + member) * CLASSES, load(sums, member * CLASSES, 4))


@inline
def _descend_together(nodes: Table, first_node: int, levels: int, x: Table, at: Table) -> None:
    """Leave in `at` the node that each row has reached after the first `levels`."""
    reached = fill(0, np.int16, 128)
    for level in range(levels):
        children = reached + reached + 1
        on_yes = children + 1
        for number in range((1 << level) - 1, (2 << level) - 1):
            node = item(nodes, first_node + number)
            first = cast(load(x, (node & 255) * GROUP, 128), np.int32)
            second = cast(load(x, (node >> 8 & 255) * GROUP, 128), np.int32)
            difference = cast(min(max(first - second, -(2**15)), 2**15 - 1), np.int16)  # saturates
            children = where((reached == number) & (difference > node >> 16), on_yes, children)
        reached = children
    store(at, 0, reached)


@inline
def _descend_apart(nodes: Table, first_node: int, x: Table, at: Table) -> None:
    """Take each row one level further."""
    for member in range(GROUP):
        number = item(at, member)
        node = item(nodes, first_node + number)
        first, second = (node & 255) * GROUP + member, (node >> 8 & 255) * GROUP + member
        at[0, member] = 2 * number + 1 + (item(x, first) - item(x, second) > node >> 16)
