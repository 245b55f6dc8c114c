"""The soft cascade on the CPU: sixteen windows side by side, until the last of them drops out."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, bits, cast, fill, item, load, store, where
from gpuped.stages.cascade.trees import HIT_COLUMNS, LEAVES, NODES, Trees, unpack_steps
from gpuped.stages.pyramid.tiles import COLS, FIRST, PITCH, ROWS, Tiles
from gpuped.stages.rows import Rows

LANES = 16  # wider vectors are slower: most of the work is on a few windows about each person


def scan_windows(
    integrals: np.ndarray, tiles: Tiles, trees: Trees, min_score: int, hits: Rows
) -> None:
    model = trees.rows, trees.cols, trees.nodes, trees.leaves, trees.floors
    hits.extend([_scan(integrals, tiles.table, *model, min_score)])


@inline
def _rectangle(integrals: np.ndarray, corner: int, down: int, across: int) -> Lanes:
    top = load(integrals, corner, LANES) - load(integrals, corner + across, LANES)
    corner += down
    return top + load(integrals, corner + across, LANES) - load(integrals, corner, LANES)


@inline
def _goes_right(integrals: np.ndarray, window: int, nodes: np.ndarray, node: int) -> Lanes:
    plus, minus = item(nodes, 4 * node), item(nodes, 4 * node + 1)
    down, across, is_unsigned = unpack_steps(item(nodes, 4 * node + 2))
    value = _rectangle(integrals, window + plus, down, across)
    if minus >= 0:
        value = value - _rectangle(integrals, window + minus, down, across)
        value = abs(value) if is_unsigned else value
    return value > item(nodes, 4 * node + 3)


@inline
def _tree(
    integrals: np.ndarray, window: int, nodes: np.ndarray, leaves: np.ndarray, tree: int
) -> Lanes:
    """Evaluate all three nodes: the windows part ways, and a branch would cost more."""
    root, leaf = tree * NODES, tree * LEAVES
    second = fill(item(leaves, leaf + 1), np.int16, LANES)
    fourth = fill(item(leaves, leaf + 3), np.int16, LANES)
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
    scores = np.empty(LANES, np.int32)
    for tile in range(len(table)):
        places = table[tile, COLS] - cols + 1
        for row in range(table[tile, ROWS] - rows + 1):
            for col in range(0, places, LANES):
                window = (table[tile, FIRST] + row) * integrals.shape[1] * PITCH + col
                alive = (1 << min(places - col, LANES)) - 1
                sums = fill(0, np.int32, LANES)
                for tree in range(len(floors)):
                    sums += cast(_tree(integrals, window, nodes, leaves, tree), np.int32)
                    alive &= bits(sums >= item(floors, tree))
                    if not alive:
                        break
                if alive:
                    store(scores, 0, sums)
                    for lane in range(LANES):
                        if alive >> lane & 1 and scores[lane] >= min_score:
                            found.append((tile, row, col + lane, np.int64(scores[lane])))
    hits = np.empty((len(found), HIT_COLUMNS), np.int32)
    for index, hit in enumerate(found):
        for column in range(HIT_COLUMNS):
            hits[index, column] = hit[column]
    return hits
