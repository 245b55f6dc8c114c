"""scikit-learn's trees as the flat arrays of the forest stage."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuped.stages.forest import CLASSES, Forest


def differences(features: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the columns `x[i] − x[j]` that trees are fitted on, for (N, 2) `pairs`."""
    return np.subtract(features.T[pairs[:, 0]], features.T[pairs[:, 1]], dtype=np.float32).T


def export_trees(
    trees: Sequence[Any], pairs: np.ndarray, values: Sequence[np.ndarray], features: int
) -> Forest:
    """Flatten fitted trees, padding each to the depth of the deepest.

    Parameters
    ----------
    trees : list of scikit-learn trees
        Fitted on `differences(x, pairs)`, or on whether those are above 0.
    pairs : (columns, 2) int
    values : list of (nodes, up to 4) arrays
        What each node of each tree adds to the scores if it is a leaf; rounded to integers.
    features : int
        The columns of `x`, without the height.
    """
    depth = max(1, *(tree.get_depth() for tree in trees))
    nodes = np.zeros((len(trees), 2**depth - 1), np.int32)
    leaves = np.zeros((len(trees), 2**depth, CLASSES), np.int16)
    for index, (estimator, value) in enumerate(zip(trees, values, strict=True)):
        tree = estimator.tree_
        at = np.zeros(1, int)
        for level in range(depth):
            splits = tree.children_left[at] >= 0
            first, second = pairs[tree.feature[at].clip(0)].T
            questions = np.floor(tree.threshold[at]).astype(int) << 16 | second << 8 | first
            nodes[index, 2**level - 1 : 2 ** (level + 1) - 1] = questions * splits
            children = np.stack([tree.children_left[at], tree.children_right[at]], axis=1)
            at = np.where(splits[:, None], children, at[:, None]).ravel()  # a leaf repeats itself
        leaves[index, :, : value.shape[1]] = np.rint(value[at])
    return Forest(nodes, leaves, features)
