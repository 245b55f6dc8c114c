"""A forest that tells body parts from background by a region's rays."""

from collections.abc import Sequence

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.forest import cpu, cuda
from gpuped.stages.forest.trees import CLASSES, SKIPPED, Forest

__all__ = ["CLASSES", "SKIPPED", "Forest", "evaluate_forest", "forest_scores"]


def evaluate_forest(
    forest: Forest,
    features: Array,
    heights: Sequence[int],
    low: int,
    high: int,
    wanted: Array | None = None,
) -> Array:
    """Return (heights, rows, CLASSES) int16 scores.

    A row is `SKIPPED` at a height unless its last feature minus that height is in `low` to `high`,
    and it is marked in `wanted`, a (heights, rows) uint8 mask, if there is one.
    """
    device = device_of(features)
    scores = device.empty((len(heights), features.shape[0], CLASSES), np.int16)
    twin = cuda if device.is_gpu else cpu
    twin.evaluate(forest, features, np.array(heights, np.int16), (low, high), wanted, scores)
    return scores


@public
def forest_scores(forest: Forest, features: Array, *, height: int = 0) -> Array:
    """Sum the leaves that each row of features reaches.

    Parameters
    ----------
    forest : Forest
        `gpuped.training.rrr.sklearn_trees.export_trees` makes one from scikit-learn's trees.
    features : (N, forest.features) int16
        Such as the `log_lengths` of `cast_rays`.
    height : int
        The value that nodes see after the last feature.

    Returns
    -------
    (N, 4) int16
        One score for each body part, top down, and then the background's.

    Examples
    --------
    One tree that asks whether the first feature exceeds the second:

    >>> leaves = np.array([[[0, 0, 0, 9], [9, 0, 0, 0]]], np.int16)
    >>> forest = Forest(np.array([[1 << 8]], np.int32), leaves, features=2)
    >>> forest_scores(forest, np.array([[5, 3], [3, 3]], np.int16)).tolist()
    [[9, 0, 0, 0], [0, 0, 0, 9]]
    """
    if features.dtype != np.int16 or features.shape[1:] != (forest.features,):
        raise InputError(
            f"expected (N, {forest.features}) int16 features, not {features.shape} {features.dtype}"
        )
    if not -(2**15) <= height < 2**15:
        raise InputError(f"height must fit 16 bits, not {height}")
    return evaluate_forest(forest, features, [height], -(2**16), 2**16).reshape(-1, CLASSES)
