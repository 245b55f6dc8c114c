"""Stirred windows on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.stages.cascade.trees import HIT_COL, HIT_COLUMNS, HIT_ROW, HIT_TILE
from gpuped.stages.changes.grid import bits_across, changed_down
from gpuped.stages.pyramid.tiles import CELL, LEFT, ONE, SCALE, SOURCE, TOP, Tiles
from gpuped.stages.rows import Rows

Core = tuple[int, int, int, int]


def stirred_hits(hits: Rows, tiles: Tiles, core: Core, changes: np.ndarray, out: Rows) -> None:
    rows = hits.data.copy()
    out.extend([rows[: _keep_stirred(rows, tiles.table, core, changes)]])


@inline
def _pixel(tile: np.ndarray, edge: int, cell: int) -> int:
    return (tile[edge] + cell * CELL * tile[SCALE]) // ONE


@inline
def row_bits(changes: np.ndarray, tile: np.ndarray, core: Core, row: int) -> int:
    """A window is stirred if these bits of its row meet the `column_bits` of its column."""
    return changed_down(changes, _pixel(tile, TOP, row + core[1]), _pixel(tile, TOP, row + core[3]))


@inline
def column_bits(changes: np.ndarray, tile: np.ndarray, core: Core, col: int) -> int:
    left, right = _pixel(tile, LEFT, col + core[0]), _pixel(tile, LEFT, col + core[2])
    return bits_across(changes, left, right)


@jit
def _keep_stirred(hits: np.ndarray, table: np.ndarray, core: Core, changes: np.ndarray) -> int:
    count = 0
    for index in range(len(hits)):
        tile = table[hits[index, HIT_TILE]]
        own, row, col = changes[tile[SOURCE]], hits[index, HIT_ROW], hits[index, HIT_COL]
        if row_bits(own, tile, core, row) & column_bits(own, tile, core, col):
            for column in range(HIT_COLUMNS):
                hits[count, column] = hits[index, column]
            count += 1
    return count
