"""The soft cascade on the CPU: sixteen windows side by side, until the last of them drops out."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, bits, cast, fill, item, load, store, where
from gpuped.stages.cascade.trees import HIT_COLUMNS, LEAVES, NODES, Trees
from gpuped.stages.pyramid.tiles import COLS, FIRST, PITCH, ROWS, Tiles
from gpuped.stages.rows import Rows


def scan_windows(
    integrals: np.ndarray, tiles: Tiles, trees: Trees, min_score: int, hits: Rows
) -> None:
    model = trees.rows, trees.cols, trees.nodes, trees.leaves, trees.floors
    hits.extend([_scan(integrals, tiles.table, *model, min_score)])


@inline
def _rectangle(integrals: np.ndarray, corner: int, down: int, across: int) -> Lanes:
    top = load(integrals, corner, 16) - load(integrals, corner + across, 16)
    return top + load(integrals, corner + down + across, 16) - load(integrals, corner + down, 16)


@inline
def _goes_right(integrals: np.ndarray, window: int, nodes: np.ndarray, node: int) -> Lanes:
    minus, steps = item(nodes, 4 * node + 1), item(nodes, 4 * node + 2)
    value = _rectangle(integrals, window + item(nodes, 4 * node), steps >> 8, steps & 127)
    if minus >= 0:
        value = value - _rectangle(integrals, window + minus, steps >> 8, steps & 127)
        value = max(value, value * (1 - (steps >> 6 & 2)))  # the size, if unsigned
    return value > item(nodes, 4 * node + 3)


@inline
def _tree(
    integrals: np.ndarray, window: int, nodes: np.ndarray, leaves: np.ndarray, tree: int
) -> Lanes:
    """Evaluate all three nodes: the windows part ways, and a branch would cost more."""
    root, leaf = tree * NODES, tree * LEAVES
    second = fill(item(leaves, leaf + 1), np.int16, 16)
    fourth = fill(item(leaves, leaf + 3), np.int16, 16)
    left = where(_goes_right(integrals, window, nodes, root + 1), second, item(leaves, leaf))
    right = where(_goes_right(integrals, window, nodes, root + 2), fourth, item(leaves, leaf + 2))
    return where(_goes_right(integrals, window, nodes, root), right, left)


@jit
def _scan(
    integrals: np.ndarray,
    table: np.ndarray,
    rows: int,
    cols: int,
    nodes: np.ndarray,
    leaves: np.ndarray,
    floors: np.ndarray,
    min_score: int,
) -> np.ndarray:
    found = []
    scores = np.empty(16, np.int32)
    for tile in range(len(table)):
        places = table[tile, COLS] - cols + 1
        for row in range(table[tile, ROWS] - rows + 1):
            for col in range(0, places, 16):
                window = (table[tile, FIRST] + row) * integrals.shape[1] * PITCH + col
                alive = (1 << min(places - col, 16)) - 1
                sums = fill(0, np.int32, 16)
                for tree in range(len(floors)):
                    sums += cast(_tree(integrals, window, nodes, leaves, tree), np.int32)
                    alive &= bits(sums >= item(floors, tree))
                    if not alive:
                        break
                if alive:
                    store(scores, 0, sums)
                    for lane in range(16):
                        if alive >> lane & 1 and scores[lane] >= min_score:
                            found.append((tile, row, col + lane, np.int64(scores[lane])))
    hits = np.empty((len(found), HIT_COLUMNS), np.int32)
    for index, hit in enumerate(found):
        for column in range(HIT_COLUMNS):
            hits[index, column] = hit[column]
    return hits
