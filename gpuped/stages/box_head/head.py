"""The network's last layer, which turns one cell's features into a score and a box."""

from dataclasses import dataclass

import numpy as np

from gpuped.stages.convolution.layers import TOP

HEAD_SHIFT = 8
OUTPUTS = 5  # the score, and how far the left, top, right and bottom lie from the cell's middle
MAX_REACH = 256  # of an edge from its cell's middle, in the map's pixels


@dataclass(frozen=True, eq=False)
class BoxHead:
    """An output is `(weights · features + bias) >> HEAD_SHIFT`. Lengths are in 1/SUBPIXEL px."""

    weights: np.ndarray  # (OUTPUTS, features + 1) int32, with the bias last

    def __post_init__(self) -> None:
        weights = self.weights
        if (weights.dtype, weights.ndim, len(weights)) != (np.int32, 2, OUTPUTS):
            raise ValueError("its box head has the wrong shape or type")
        sizes = np.abs(weights.astype(np.int64))
        if (TOP * sizes[:, :-1].sum(axis=1) + sizes[:, -1]).max() >= 2**31:
            raise ValueError("its box head's sums could pass 32 bits")

    @property
    def features(self) -> int:
        return self.weights.shape[1] - 1
