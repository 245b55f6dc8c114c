"""Cut tiles down to their stirred windows. This saves the CPU work, and changes no result."""

from collections.abc import Sequence

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.stages.changes.cpu import column_bits, row_bits
from gpuped.stages.changes.grid import core
from gpuped.stages.pyramid.tiles import (
    CELL,
    CHROMA,
    COLS,
    FIRST,
    LEFT,
    LUMA,
    ROWS,
    SCALE,
    SOURCE,
    STEP,
    TILE_COLS,
    TILE_COLUMNS,
    TILE_ROWS,
    TOP,
    Tiles,
    X,
    Y,
)
from gpuped.stages.window import Window

GAP_COLS, GAP_ROWS = 12, 12  # so many idle places between stirred ones are not worth a cut


class Narrower:
    """Sheets of tiles with their reaches, as `Levels.sweeps` lays them out."""

    def __init__(
        self, windows: Sequence[Window], sheets: Sequence[tuple[Tiles, Sequence[Tiles]]]
    ) -> None:
        self._shapes = np.array([(window.rows, window.cols) for window in windows])
        cores = np.array([core(window) for window in windows])
        self._core = (*cores[:, :2].min(axis=0).tolist(), *cores[:, 2:].max(axis=0).tolist())
        sheets = sheets or [(Tiles(np.empty((0, TILE_COLUMNS), np.int64)), ())]
        self._table = np.concatenate([tiles.table for tiles, _ in sheets])
        self._places = np.concatenate([self._count_places(*sheet) for sheet in sheets])

    def sheets(
        self, changes: np.ndarray, most_rows: int, preferred_rows: int
    ) -> list[tuple[Tiles, tuple[Tiles, ...]]]:
        """Return sheets like its own that hold every stirred window once, and few others.

        A sheet has about as many cells as `preferred_rows` whole rows, and at most `most_rows`.
        """
        limits = most_rows, preferred_rows * TILE_COLS
        parts = _stirred_parts(self._table, self._places, self._core, changes)
        sheets = []
        while len(parts):
            tables = np.empty((len(self._shapes) + 1, len(parts), TILE_COLUMNS), np.int64)
            counts = _lay_out(parts, self._table, self._places, self._shapes, limits, tables)
            tiles, *reaches = (Tiles(tables[at, :n]) for at, n in enumerate(counts.tolist()))
            sheets.append((tiles, tuple(reaches)))
            parts = parts[len(tiles) :]
        return sheets

    def _count_places(self, tiles: Tiles, reaches: Sequence[Tiles]) -> np.ndarray:
        """Return the rows and columns of places that each window has: (tiles, windows, 2)."""
        places = np.zeros((len(tiles), *self._shapes.shape), np.int64)
        for window, reach in enumerate(reaches):
            owners = np.searchsorted(tiles.table[:, FIRST], reach.table[:, FIRST])
            places[owners, window] = reach.table[:, [ROWS, COLS]] - self._shapes[window] + 1
        return places


@inline
def _next_run(words: np.ndarray, mask: int, start: int, stop: int, gap: int) -> tuple[int, int]:
    """Return the next span of words that meet `mask`, up to a long gap; empty at the end."""
    while start < stop and not words[start] & mask:
        start += 1
    end = at = start
    while at < min(stop, end + gap):
        at += 1
        if words[at - 1] & mask:
            end = at
    return start, end


@inline
def _union(words: np.ndarray, start: int, stop: int) -> int:
    word = 0
    for at in range(start, stop):
        word |= words[at]
    return word


@jit
def _stirred_parts(
    table: np.ndarray, places: np.ndarray, core: tuple[int, int, int, int], changes: np.ndarray
) -> np.ndarray:
    """Cut each tile into upright strips, and each strip into parts that are trimmed again."""
    downs, acrosses = np.empty(TILE_ROWS, np.int64), np.empty(TILE_COLS, np.int64)
    found = []
    for index in range(len(table)):
        tile, rows, cols = table[index], 0, 0
        for window in range(places.shape[1]):
            rows, cols = max(rows, places[index, window, 0]), max(cols, places[index, window, 1])
        own = changes[tile[SOURCE]]
        for row in range(rows):
            downs[row] = row_bits(own, tile, core, row)
        for col in range(cols):
            acrosses[col] = column_bits(own, tile, core, col)
        in_tile, stop = _union(downs, np.int64(0), rows), np.int64(0)
        while stop < cols:
            start, stop = _next_run(acrosses, in_tile, stop, cols, np.int64(GAP_COLS))
            in_strip, bottom = _union(acrosses, start, stop), np.int64(0)
            while bottom < rows:
                top, bottom = _next_run(downs, in_strip, bottom, rows, np.int64(GAP_ROWS))
                if top < bottom:
                    left, right = _next_run(acrosses, _union(downs, top, bottom), start, stop, cols)
                    found.append((index, top, bottom, left, right))
    parts = np.empty((len(found), 5), np.int64)
    for index, part in enumerate(found):
        for column in range(5):
            parts[index, column] = part[column]
    return parts


@inline
def _move(source: np.ndarray, top: int, left: int, first: int, tile: np.ndarray) -> None:
    """Make a tile that begins at a cell of another, and has the very same samples."""
    for column in range(TILE_COLUMNS):
        tile[column] = source[column]
    tile[FIRST] = first
    for edge, axis, cells in ((TOP, Y, top), (LEFT, X, left)):
        tile[edge] += cells * CELL * tile[SCALE]
        tile[LUMA + axis] += cells * CELL * tile[LUMA + STEP]
        tile[CHROMA + axis] += cells * tile[CHROMA + STEP]


@jit
def _lay_out(
    parts: np.ndarray,
    table: np.ndarray,
    places: np.ndarray,
    shapes: np.ndarray,
    limits: tuple[int, int],  # of rows and of cells
    out: np.ndarray,
) -> np.ndarray:
    """Fill a sheet's table, and then each window's, from the first parts; return their lengths."""
    counts, first, cells = np.zeros(len(out), np.int64), 0, 0
    for number in range(len(parts)):
        index, top, bottom, left, right = parts[number]
        tallest = table[index, ROWS] + 1
        if number and (first + tallest > limits[0] or cells > limits[1]):
            break
        tile = out[0, number]
        _move(table[index], top, left, first, tile)
        tile[ROWS] = tile[COLS] = 1
        for window in range(len(shapes)):
            rows = min(bottom, places[index, window, 0]) - top
            cols = min(right, places[index, window, 1]) - left
            if rows > 0 and cols > 0:
                reach = out[1 + window, counts[1 + window]]
                _move(table[index], top, left, first, reach)
                reach[ROWS], reach[COLS] = (
                    rows + shapes[window, 0] - 1,
                    cols + shapes[window, 1] - 1,
                )
                tile[ROWS], tile[COLS] = max(tile[ROWS], reach[ROWS]), max(tile[COLS], reach[COLS])
                counts[1 + window] += 1
        counts[0], first = number + 1, first + tile[ROWS] + 1
        cells += tile[ROWS] * tile[COLS]
    return counts
