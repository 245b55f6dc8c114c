"""Fit the linear model that moves a window's box onto the person."""

import numpy as np
from sklearn.linear_model import Ridge

from gpuped.detectors.windows import Windows
from gpuped.evaluation.matching import ASPECT
from gpuped.stages.boxes.fit import CELL_UNITS, BoxFit

POOL = 2  # weights are shared by POOL × POOL cells
PENALTY = 4000  # per sample, in squared units of a pooled cell


def centred_boxes(windows: Windows) -> BoxFit:
    """Return the fit that ignores the cells, and gives the person that a window is cut for."""
    middle = np.array([windows.cols, windows.rows]) / 2
    half = windows.person * np.array([ASPECT, 1]) / 2
    return BoxFit.fixed(windows.shape, np.concatenate([middle - half, middle + half]))


def regress_boxes(
    windows: Windows, integrals: np.ndarray, edges: np.ndarray, base: BoxFit | None = None
) -> BoxFit:
    """Fit to what `samples.people` returns. The penalty pulls toward `base`, or else toward 0."""
    pooled = np.diff(np.diff(integrals[:, ::POOL, :, ::POOL], axis=1), axis=3)
    ridge = Ridge(PENALTY * max(len(edges), 10_000), solver="cholesky")
    features = pooled.reshape(len(edges), -1).astype(np.float64)
    start = np.zeros((4, features.shape[1]))
    if base:
        start += base.weights[:, POOL - 1 :: POOL, :, POOL - 1 :: POOL].reshape(4, -1)
    ridge.fit(features, edges - features @ start.T / CELL_UNITS)
    shared = start + np.rint(ridge.coef_ * CELL_UNITS)
    biases = edges.mean(axis=0) * CELL_UNITS - shared @ pooled.mean(axis=0).ravel()
    spread = shared.reshape(4, *pooled.shape[1:]).repeat(POOL, axis=1).repeat(POOL, axis=3)
    weights = np.zeros((4, *windows.shape), np.int16)
    weights[:, : spread.shape[1], :, : spread.shape[3]] = spread
    return BoxFit(weights, np.rint(biases).astype(np.int32))
