"""A linear map from many byte features to a few, which makes room for more support vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuped.stages.rbf.matrix import MAX_FEATURES, Matrix

GAIN_BITS = 24
ZERO = 128  # the byte that stands for a weight of 0


@dataclass(frozen=True, eq=False)
class Projection:
    """Output `k` is `gains[k] · (weights[k] · x − centres[k]) / 2^GAIN_BITS`, rounded down, plus
    128, and held to a byte."""

    weights: np.ndarray  # (K, D) int8
    centres: np.ndarray  # (K,) int32
    gains: np.ndarray  # (K,) int32

    def __post_init__(self) -> None:
        weights, each = self.weights, (self.weights.shape[:1], np.int32)
        if not (
            (weights.ndim, weights.dtype) == (2, np.int8)
            and 1 <= len(weights) <= weights.shape[1] <= MAX_FEATURES
            and all((array.shape, array.dtype) == each for array in (self.centres, self.gains))
        ):
            raise ValueError("its projection has the wrong shape or type")

    @classmethod
    def rounded(cls, axes: np.ndarray, mean: np.ndarray) -> "Projection":
        """Return the nearest to `128 + axes @ (x − mean)`."""
        steps = np.maximum(np.abs(axes).max(axis=1) / 127, 2.0**-GAIN_BITS)
        weights = np.rint(axes / steps[:, None]).astype(np.int8)
        centres = np.rint(weights @ mean.astype(np.float64)).astype(np.int32)
        return cls(weights, centres, np.rint(steps * 2**GAIN_BITS).astype(np.int32))

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix((self.weights.astype(np.int16) + ZERO).astype(np.uint8))

    @cached_property
    def terms(self) -> np.ndarray:
        """(K, 2) int32: each output's centre and gain."""
        return np.stack([self.centres, self.gains], axis=1)
