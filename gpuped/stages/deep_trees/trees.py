"""Oblivious trees over the window of one candidate.

Every node at one depth of an oblivious tree has the same split, so a leaf's index is just the
splits' answers as bits. No read waits for another, and many candidates can share each one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuped.stages.cascade.trees import (
    MAX_TREES,
    MINUS,
    PLUS,
    SPLIT_COLUMNS,
    TALL,
    THRESHOLD,
    UNSIGNED,
    WIDE,
    check_splits,
)

MAX_DEPTH = 8
CELL_PITCH = 16  # of a candidate's cells, so a window has at most 15 columns
MAX_CORNERS = 23_000  # of a window's integrals, which then fit a block's shared memory
STRIDE = 32  # trees between two looks at the floor; there is a whole number of strides
REJECTED = -(2**31)  # the score of a candidate that fell below the floor
SHIFT_BITS = 14  # an edge moves in 1/2^SHIFT_BITS of the frame's height
MAX_SHIFT = 1 << SHIFT_BITS

# A test is a split as ten uint16. Its feature is the integrals at the first four corners, less
# those at the next four. It answers 1 if `feature − LOW`, wrapped to 16 bits, is above SPAN.
LOW, SPAN, TEST_COLUMNS = 8, 9, 10


@dataclass(frozen=True, eq=False)
class Ensemble:
    splits: np.ndarray  # (trees, depth, SPLIT_COLUMNS) int16; the first gives the highest bit
    leaves: np.ndarray  # (trees, 2^depth, outputs) int16

    def __post_init__(self) -> None:
        splits, leaves = self.splits, self.leaves
        if not (
            (splits.dtype, splits.ndim, leaves.dtype, leaves.ndim) == (np.int16, 3, np.int16, 3)
            and 1 <= self.depth <= MAX_DEPTH
            and splits.shape == (len(leaves), self.depth, SPLIT_COLUMNS)
            and leaves.shape[1] == 1 << self.depth
            and len(leaves) in range(STRIDE, MAX_TREES + 1, STRIDE)
        ):
            raise ValueError("its trees have the wrong shape or type")

    def __len__(self) -> int:
        return len(self.leaves)

    @property
    def depth(self) -> int:
        return self.splits.shape[1]


@dataclass(frozen=True, eq=False)
class DeepTrees:
    """One ensemble that scores a window, and one whose leaves shift the four edges of its box."""

    rows: int  # the window, in cells
    channels: int
    cols: int
    scoring: Ensemble
    refining: Ensemble
    floor: int = REJECTED  # for the running score

    def __post_init__(self) -> None:
        if not (self.cols < CELL_PITCH and self.corners <= MAX_CORNERS):
            raise ValueError("a judge's window is too large for trees")
        outputs = self.scoring.leaves.shape[2], self.refining.leaves.shape[2]
        if outputs != (1, 4) or not REJECTED <= self.floor <= 0:
            raise ValueError("a judge's leaves have the wrong shape, or its floor is out of range")
        check_splits(self.scoring.splits, self.shape)
        check_splits(self.refining.splits, self.shape)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.rows, self.channels, self.cols

    @property
    def corners(self) -> int:
        return (self.rows + 1) * self.channels * (self.cols + 1)

    @cached_property
    def tests(self) -> tuple[np.ndarray, np.ndarray]:
        """The two ensembles' splits, packed."""
        scoring, refining = (
            pack_tests(one.splits, self.shape) for one in (self.scoring, self.refining)
        )
        return scoring, refining


def pack_tests(splits: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """Turn splits into tests on the (rows + 1, channels, cols + 1) integrals of one window."""
    _, channels, cols = shape
    splits = splits.astype(np.int32)
    down, across = splits[..., TALL] * channels * (cols + 1), splits[..., WIDE]
    plus, minus = (
        (splits[..., at + 1] * channels + splits[..., at]) * (cols + 1) + splits[..., at + 2]
        for at in (PLUS, MINUS)
    )
    has_minus = splits[..., MINUS] >= 0  # if not, its corners are all the first, which is 0
    added = plus, plus + down + across, has_minus * (minus + down), has_minus * (minus + across)
    taken = plus + down, plus + across, has_minus * minus, has_minus * (minus + down + across)
    threshold, lowest = splits[..., THRESHOLD], -(2**15)  # no feature is as low as that
    is_unsigned = splits[..., UNSIGNED] == 1
    low = np.where(is_unsigned & (threshold >= 0), -threshold, lowest)
    span = np.where(is_unsigned, 2 * threshold.clip(0), threshold - lowest)
    return np.stack([*added, *taken, low, span], axis=-1).astype(np.uint16)
