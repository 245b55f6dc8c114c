"""Box fitting on the CPU."""

import numpy as np

from gpuped.devices.jit import jit
from gpuped.devices.simd import cast, cumsum, fill, last, load
from gpuped.stages.boxes.fit import CELL_UNITS, EDGE_UNITS, MAX_COLS, BoxFit
from gpuped.stages.cascade.trees import HIT_COL, HIT_ROW, HIT_SCORE, HIT_TILE
from gpuped.stages.pyramid.tiles import CELL, FIRST, LEFT, ONE, PITCH, SCALE, SOURCE, Tiles
from gpuped.stages.rows import CANDIDATE_COLUMNS, IMAGE, SCORE, SUBPIXEL, X0, Rows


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
    for index in range(len(hits)):
        hit = hits[index]
        tile = table[hit[HIT_TILE]]
        window = (tile[FIRST] + hit[HIT_ROW]) * cells.shape[1] * PITCH + hit[HIT_COL]
        out[index, IMAGE], out[index, SCORE] = tile[SOURCE], hit[HIT_SCORE]
        for edge in range(4):
            sums = fill(0, np.int32, 16)
            for line in range(weights.shape[1]):
                weight = load(weights, (edge * weights.shape[1] + line) * MAX_COLS, 16)
                values = load(cells, window + line * PITCH, 16)
                sums += cast(weight, np.int32) * cast(values, np.int32)
            at = (limits[edge, 0] + last(cumsum(sums))) // (CELL_UNITS // EDGE_UNITS)
            at = min(max(at, limits[edge, 1]), limits[edge, 2])
            at += hit[HIT_ROW if edge & 1 else HIT_COL] * EDGE_UNITS
            position = tile[LEFT + (edge & 1)] * EDGE_UNITS + at * CELL * tile[SCALE]
            out[index, X0 + edge] = position // (ONE * EDGE_UNITS // SUBPIXEL)
