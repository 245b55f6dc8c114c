"""Fit the linear model that moves a sliding window's box onto the person."""

import numpy as np
from sklearn.linear_model import Ridge

from gpuped.stages.boxes.fit import CELL_UNITS, BoxFit
from gpuped.stages.window import Window

PENALTY = 300  # for each sample, in squared units of a cell
MAX_SAMPLES = 20_000


def centred_boxes(window: Window, channels: int, aspect: float) -> BoxFit:
    """Return the fit that ignores the cells, and gives the person that a window is cut for."""
    middle = np.array([window.cols, window.rows]) / 2
    half = window.person * np.array([aspect, 1]) / 2
    edges = np.concatenate([middle - half, middle + half])
    return BoxFit.fixed((window.rows, channels, window.cols), edges)


def regress_boxes(cells: np.ndarray, edges: np.ndarray) -> BoxFit:
    """Fit (N, rows, channels, cols) cells to the (N, 4) edges of their people, in cells."""
    step = len(edges) // MAX_SAMPLES + 1
    features, edges = cells[::step].reshape(len(edges[::step]), -1), edges[::step]
    ridge = Ridge(PENALTY * max(len(edges), 10_000), solver="cholesky")
    weights = np.rint(ridge.fit(features.astype(np.float64), edges).coef_ * CELL_UNITS)
    biases = edges.mean(axis=0) * CELL_UNITS - weights @ features.mean(axis=0)
    shaped = weights.reshape(4, *cells.shape[1:]).astype(np.int16)
    return BoxFit(shaped, np.rint(biases).astype(np.int32))
