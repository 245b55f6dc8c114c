"""Felzenszwalb and Huttenlocher's generalised distance transform, in linear time, with argmax."""

from typing import NamedTuple

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.distance_transform import cpu, cuda
from gpuped.stages.distance_transform.layout import FIRST_VALUE, pass_table


class Transform(NamedTuple):
    """The best score within reach of each place, and where it came from."""

    best: Array  # int32
    argmax: Array  # int32: row · columns + column, within its own map


def transform_maps(values: Array, shapes: np.ndarray, stiffness: np.ndarray) -> Transform:
    """Transform the maps that flat int32 `values` starts with, by (y, x) shapes and stiffnesses."""
    if (stiffness * shapes.astype(np.float64) ** 3).max(initial=0) >= 2.0**61:
        raise InputError("a map is too long for its stiffness: stiffness × side³ must be under 2⁶¹")
    device = device_of(values)
    down = pass_table(shapes, stiffness[:, 0])
    across = pass_table(shapes[:, ::-1], stiffness[:, 1])
    size = int(down[-1, FIRST_VALUE])
    halfway, result = (
        Transform(*(device.empty(size, np.int32) for _ in range(2))) for _ in range(2)
    )
    sweep = (cuda if device.is_gpu else cpu).sweep
    sweep(down, values, values, True, *halfway)
    sweep(across, *halfway, False, *result)
    return result


@public
def distance_transform(scores: Array, *, stiffness: tuple[int, int] = (1, 1)) -> Transform:
    """For every (y, x), maximise `scores[v, u] − stiffness[0]·(y − v)² − stiffness[1]·(x − u)²`.

    The arithmetic is exact, in 64-bit integers. Of equal maxima the lowest column wins, and then
    the lowest row. For a distance to the nearest marked place, give the others a very low score.

    Parameters
    ----------
    scores : (H, W) int32
    stiffness : two ints, at least 0
        A Gaussian with a diagonal covariance has `1 / (2σ²)`, in the units of the scores.

    Returns
    -------
    Transform
        `best` (H, W) int32, and `argmax` (H, W) int32, which holds `v · W + u`.

    References
    ----------
    Felzenszwalb and Huttenlocher, "Pictorial structures for object recognition", IJCV, 2005.

    Examples
    --------
    >>> best, argmax = distance_transform(np.array([[0, 0, 9, 0, 0, 4]], np.int32))
    >>> best.tolist(), argmax.tolist()
    ([[5, 8, 9, 8, 5, 4]], [[2, 2, 2, 2, 2, 5]])
    """
    if scores.dtype != np.int32 or scores.ndim != 2 or not 0 < scores.size < 2**31:
        raise InputError(f"expected (H, W) int32 scores, not {scores.shape} {scores.dtype}")
    weights = np.array([stiffness])
    if weights.shape != (1, 2) or weights.dtype.kind != "i" or weights.min() < 0:
        raise InputError(f"stiffness must be two integers of at least 0, not {stiffness}")
    if max(scores.shape) > 2**28:
        raise InputError("a side of the scores must not exceed 2²⁸")
    best, argmax = transform_maps(scores.reshape(-1), np.array([scores.shape]), weights)
    return Transform(best.reshape(scores.shape), argmax.reshape(scores.shape))
