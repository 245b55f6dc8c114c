"""Box fitting on the CPU."""

import numpy as np

from gpuped.devices.jit import jit
from gpuped.devices.simd import cast, cumsum, dot_pairs, fill, join, last, load, store
from gpuped.stages.boxes.fit import CELL_UNITS, EDGE_UNITS, MAX_COLS, BoxFit
from gpuped.stages.cascade.trees import HIT_COL, HIT_ROW, HIT_SCORE, HIT_TILE
from gpuped.stages.pyramid.tiles import CELL, FIRST, LEFT, ONE, PITCH, SCALE, SOURCE, Tiles
from gpuped.stages.rows import CANDIDATE_COLUMNS, IMAGE, SCORE, SUBPIXEL, X0, Rows

PAIRS, TWO_EDGES = MAX_COLS // 2, 2 * MAX_COLS
UNITS = CELL_UNITS // EDGE_UNITS


def fit_boxes(cells: np.ndarray, tiles: Tiles, hits: Rows, fit: BoxFit, candidates: Rows) -> None:
    if len(hits.data):
        rows = np.zeros((len(hits.data), CANDIDATE_COLUMNS), np.int32)
        _fit_boxes(cells, tiles.table, hits.data, fit.padded, fit.limits, rows)
        candidates.extend([rows])


@jit
def _fit_boxes(
    cells: np.ndarray,
    table: np.ndarray,
    hits: np.ndarray,
    weights: np.ndarray,
    limits: np.ndarray,
    out: np.ndarray,
) -> None:
    lines, sums = len(weights), np.empty(4 * PAIRS, np.int32)
    for index in range(len(hits)):
        hit = hits[index]
        tile = table[hit[HIT_TILE]]
        window = (tile[FIRST] + hit[HIT_ROW]) * cells.shape[1] * PITCH + hit[HIT_COL]
        out[index, IMAGE], out[index, SCORE] = tile[SOURCE], hit[HIT_SCORE]
        first = second = fill(0, np.int32, MAX_COLS)  # each holds two edges' sums
        for line in range(lines):
            values = cast(load(cells, window + line * PITCH, MAX_COLS), np.int16)
            twice, at = join(values, values), 4 * MAX_COLS * line
            first += dot_pairs(load(weights, at, TWO_EDGES), twice)
            second += dot_pairs(load(weights, at + TWO_EDGES, TWO_EDGES), twice)
        store(sums, 0, join(first, second))
        for edge in range(4):
            at = (limits[edge, 0] + last(cumsum(load(sums, edge * PAIRS, PAIRS)))) // UNITS
            at = min(max(at, limits[edge, 1]), limits[edge, 2])
            at += hit[HIT_ROW if edge & 1 else HIT_COL] * EDGE_UNITS
            position = tile[LEFT + (edge & 1)] * EDGE_UNITS + at * CELL * tile[SCALE]
            out[index, X0 + edge] = position // (ONE * EDGE_UNITS // SUBPIXEL)
