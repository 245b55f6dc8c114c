"""What boosting can minimise. Predictions and targets are (samples, outputs)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gpuped.stages.deep_trees.trees import SHIFT_BITS

SCORE_ONE = 1024  # a score counts log-odds in 1/SCORE_ONE
HUBER = 0.08  # of a frame's height: an edge that is further off pulls no harder


@dataclass(frozen=True)
class Loss:
    # From predictions and targets: the pull on each output, and each sample's curvature.
    derivatives: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    unit: int  # of a leaf, for a prediction of 1
    views: tuple[tuple[float, ...], ...]  # mixes of outputs, which trees take turns to split on


def _logistic(margins: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    chances = expit(margins)
    return targets - chances, (chances * (1 - chances))[:, 0] + 1e-4


def _huber(shifts: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.clip(targets - shifts, -HUBER, HUBER), np.ones(len(shifts))


LOGISTIC = Loss(_logistic, SCORE_ONE, ((1,),))
"""Targets are from 0 to 1."""

EDGES = Loss(
    _huber,
    1 << SHIFT_BITS,
    (
        (0, 0, 0, 1),
        (1, 0, 1, 0),
        (0, 1, 0, 0),
        (0, 0, 0, 1),
        (1, 0, 0, 0),
        (0, 0, 1, 0),
        (0, 1, 0, 0),
    ),
)
"""Targets are how far left, top, right and bottom should move, in frame heights."""
