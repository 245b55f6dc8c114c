"""The part model: what each part looks like, where it sits, and the box round them all."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuped.stages.part_scores.filters import SCALE_BITS, Filters

SCORE_ONE = 4096  # scores are log odds, in these parts
NO_SCORE = -(2**30)  # where a part's resting place is outside the map
MAX_OFFSET = 6  # cells; so that the smallest plane has room for a whole body
EDGE_ONE = 256  # box edges are in these parts of a cell
MAX_NUDGE = 3 * EDGE_ONE // 2  # the furthest that the evidence moves an edge
NO_LEASH = 2**15

Margins = tuple[int, int, int, int]
"""Cells above, below, before and after."""


@dataclass(frozen=True, eq=False)
class Body:
    """Limbs on Gaussian springs about a root, the middle part. In each array the root is last."""

    filters: Filters  # (parts, ...)
    offsets: np.ndarray  # (parts, 2) int32: each part's mean (y, x) from the root, in cells
    stiffness: np.ndarray  # (parts − 1, 2) int32: SCORE_ONE / 2σ² along y and x
    bias: int
    floor: int  # no lower score is ever reported
    edges: np.ndarray  # (2, 4) int32: the mean box about the mean of the parts; the nudges' biases
    nudges: Filters  # (4, parts, ...): how far x0, y0, x1 and y1 are from the mean box's
    leash: int = NO_LEASH  # cells that a limb may travel in a look-up, whose work grows with it

    def __post_init__(self) -> None:
        parts = self.parts
        shapes = (parts, 2), (parts - 1, 2), (2, 4)
        for array, shape in zip((self.offsets, self.stiffness, self.edges), shapes, strict=True):
            if array.dtype != np.int32 or array.shape != shape:
                raise ValueError(f"the body needs an int32 array of shape {shape}")
        if self.filters.weights.ndim != 4 or self.nudges.weights.shape[:-3] != (4, parts):
            raise ValueError("the body needs a filter for each part, and four for its box")
        if (np.abs(self.offsets, dtype=np.int64) > (MAX_OFFSET, 1)).any() or self.offsets[-1].any():
            raise ValueError("a part lies too far from the root")
        if not ((self.stiffness > 0) & (self.stiffness < 2**20)).all():
            raise ValueError("a spring's stiffness is out of range")
        if not (abs(self.bias) < 2**28 and NO_SCORE < self.floor < -NO_SCORE):
            raise ValueError("the body's bias or floor is out of range")
        reach = self.edges[0].astype(np.int64) * (-1, -1, 1, 1)
        if not ((reach > MAX_NUDGE) & (reach < 16 * EDGE_ONE)).all():
            raise ValueError("the body's box is out of range")
        if not 0 <= self.leash <= NO_LEASH:
            raise ValueError("the limbs' leash is out of range")

    @property
    def parts(self) -> int:
        return len(self.filters.weights)

    @cached_property
    def travel(self) -> int:
        """The leash, or less if a spring would then cost more than any filter can gain."""
        weights = np.abs(self.filters.weights[:-1], dtype=np.int64).sum(axis=(1, 2, 3))
        gains = (127 * weights * self.filters.scale >> SCALE_BITS) + 1
        return min(math.isqrt((gains[:, None] // self.stiffness).max(initial=0)), self.leash)

    @cached_property
    def extent(self) -> Margins:
        """How far from the root the parts rest."""
        (above, before), (below, after) = (-self.offsets).max(axis=0), self.offsets.max(axis=0)
        return int(above), int(below), int(before), int(after)

    @cached_property
    def roaming(self) -> Margins:
        """How far from a site they can be in a look-up."""
        above, below, before, after = (cells + self.travel for cells in self.extent)
        return above, below, before, after


def root_last(parts: int) -> list[int]:
    """Return the top-down number of each part, in the order that a `Body` holds them."""
    return [*range(parts // 2), *range(parts // 2 + 1, parts), parts // 2]
