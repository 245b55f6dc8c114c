"""A support vector machine with a Gaussian kernel, over byte features, in fixed point.

Squared distances are exact integers, the exponential comes from a table, and the weighted sum is
an integer too. It therefore needs no fixed order to be the same on every device.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpuped.errors import InputError
from gpuped.stages.rbf.matrix import MAX_FEATURES, Matrix

MAX_SUPPORTS = 1 << 18  # sums then fit 63 bits
WEIGHT_BITS = 20
KERNEL_BITS = 24  # of a kernel value, and of the fraction of its exponent
RATE_BITS = 50  # of the exponent's step for a unit of squared distance
STEP_BITS = 16  # of that fraction, between two entries of the table

HALVINGS = np.rint(
    2 ** (KERNEL_BITS - np.linspace(0, 1, (1 << KERNEL_BITS - STEP_BITS) + 1))
).astype(np.uint32)
"""2^−x for x from 0 to 1; interpolated, it errs by one part in a million."""


@dataclass(frozen=True, eq=False)
class Svm:
    """The score of `x` is `bias + Σ weights[i] · exp(−gamma · |x − supports[i]|²)`."""

    supports: np.ndarray  # (M, D) uint8
    weights: np.ndarray  # (M,) float32
    gamma: float
    bias: float

    def __post_init__(self) -> None:
        supports, weights = self.supports, self.weights
        if (supports.ndim, supports.dtype, weights.dtype) != (2, np.uint8, np.float32) or (
            weights.shape != supports.shape[:1]
        ):
            raise InputError("an SVM needs (M, D) uint8 supports and (M,) float32 weights")
        if not (1 <= len(weights) <= MAX_SUPPORTS and 1 <= supports.shape[1] <= MAX_FEATURES):
            raise InputError(
                f"an SVM may have 1 to {MAX_SUPPORTS} supports of 1 to {MAX_FEATURES} features"
            )
        if not (0 < self.gamma <= 100 and (np.abs([*weights, self.bias]) < 1e30).all()):
            raise InputError("an SVM needs a gamma above 0 and up to 100, and finite weights")

    @classmethod
    def from_sklearn(cls, svc: Any) -> "Svm":
        """Export a two-class `SVC` or `NuSVC` with the RBF kernel, fitted on byte features."""
        if getattr(svc, "kernel", None) != "rbf" or len(getattr(svc, "classes_", ())) != 2:
            raise InputError("expected a fitted two-class SVC with the RBF kernel")
        supports = np.clip(svc.support_vectors_, 0, 255).astype(np.uint8)
        if not np.array_equal(supports, svc.support_vectors_):
            raise InputError("the SVC's features must be whole numbers from 0 to 255")
        weights = svc.dual_coef_[0].astype(np.float32)
        return cls(supports, weights, float(svc._gamma), float(svc.intercept_[0]))

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.supports)

    @cached_property
    def terms(self) -> np.ndarray:
        """Each padded support's squared length and whole weight: (M, 2) int32."""
        padded = self.matrix.padded
        terms = np.zeros((len(padded), 2), np.int32)
        terms[:, 0] = np.einsum("md,md->m", padded, padded, dtype=np.int32)
        terms[: len(self.weights), 1] = np.rint(self.weights / self.unit / 2**KERNEL_BITS)
        return terms

    @cached_property
    def unit(self) -> float:
        """What one in the integer sum adds to the score: a power of two."""
        exponent = math.frexp(max(np.abs(self.weights).max(), 1e-9))[1]
        return 2.0 ** (exponent - WEIGHT_BITS - KERNEL_BITS)

    @cached_property
    def decay(self) -> tuple[int, int]:
        """The exponent's step, and a squared distance at which the kernel has fallen to 0."""
        halvings = self.gamma / math.log(2)
        reach = min((KERNEL_BITS + 1) / halvings + 1, 2**31 - 1)
        return round(halvings * 2**RATE_BITS), int(reach)
