"""Haar-like features on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import item
from gpuped.devices.threads import parallel_range
from gpuped.stages.haar.kinds import GRIDS, STENCILS

WEIGHTS, RECTANGLES = np.array(STENCILS), np.array(GRIDS)


def haar_features(sums: np.ndarray, kind: int, tall: int, wide: int, features: np.ndarray) -> None:
    corners = np.pad(sums, ((1, 0), (1, 0)))
    parallel_range(_haar_features, len(features), corners, kind, tall, wide, features)


@inline
def haar_value(corners: np.ndarray, kind: int, first: int, down: int, across: int) -> int:
    """Return a feature, given the flat index of its first corner and the steps to the others."""
    value = 0
    for y in range(item(RECTANGLES, 2 * kind) + 1):
        line = 0
        for x in range(item(RECTANGLES, 2 * kind + 1) + 1):
            line += item(WEIGHTS, 8 * kind + 4 + x) * item(corners, first + y * down + x * across)
        value += item(WEIGHTS, 8 * kind + y) * line
    return value


@jit
def _haar_features(
    start: int, stop: int, corners: np.ndarray, kind: int, tall: int, wide: int, out: np.ndarray
) -> None:
    pitch = corners.shape[1]
    for y in range(start, stop):
        for x in range(out.shape[1]):
            out[y, x] = haar_value(corners, kind, y * pitch + x, tall * pitch, wide)
