"""Boosted trees over rectangles of cells, and the list of windows that pass them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuped.devices.jit import inline
from gpuped.stages.pyramid.tiles import PITCH

# A split compares `sum(plus) − sum(minus)` with a threshold, and goes right if it is greater. The
# two are rectangles of one size, each a channel, row and column in the window. A minus channel of
# −1 stands for none, which leaves a plain sum. If UNSIGNED is 1, the size of the difference counts.
PLUS, MINUS, TALL, WIDE, THRESHOLD, UNSIGNED, SPLIT_COLUMNS = 0, 3, 6, 7, 8, 9, 10
MAX_AREA = 128  # cells; a feature then fits int16
MAX_TREES = 1 << 15
DEPTH = 2  # deeper trees were slower and no more accurate
NODES, LEAVES = 2**DEPTH - 1, 2**DEPTH

# A hit is an int32 row: a window's tile, the row and column of its corner, and its score.
HIT_TILE, HIT_ROW, HIT_COL, HIT_SCORE, HIT_COLUMNS = range(5)


@dataclass(frozen=True, eq=False)
class Trees:
    """A soft cascade of full trees, whose node `n` has the children `2n + 1` and `2n + 2`."""

    rows: int  # the window, in cells
    cols: int
    channels: int
    splits: np.ndarray  # (trees, NODES, SPLIT_COLUMNS) int16
    leaves: np.ndarray  # (trees, LEAVES) int16
    floors: np.ndarray  # (trees,) int32: a window is dropped once its running sum is below

    def __post_init__(self) -> None:
        count = len(self.floors)
        layout = [(array.shape, array.dtype) for array in (self.splits, self.leaves, self.floors)]
        expected = [
            ((count, NODES, SPLIT_COLUMNS), "i2"),
            ((count, LEAVES), "i2"),
            ((count,), "i4"),
        ]
        if layout != expected or not 1 <= count <= MAX_TREES:
            raise ValueError("its trees have the wrong shape or type")
        check_splits(self.splits, (self.rows, self.channels, self.cols))

    def __len__(self) -> int:
        return len(self.floors)

    @cached_property
    def nodes(self) -> np.ndarray:
        """The splits as (trees, NODES, 4) int32, for a buffer of integrals; see `pack_splits`."""
        return pack_splits(self.splits, self.channels, PITCH)


def check_splits(splits: np.ndarray, shape: tuple[int, int, int]) -> None:
    """Refuse splits that read outside a window of (rows, channels, cols)."""
    rows, channels, cols = shape
    splits = splits.reshape(-1, SPLIT_COLUMNS).astype(np.int64)
    corners, sizes = splits[:, :TALL].reshape(-1, 2, 3), splits[:, None, TALL:THRESHOLD]
    if not (
        (corners >= [[0, 0, 0], [-1, 0, 0]]).all()
        and (corners[..., 0] < channels).all()
        and (corners[..., 1:] + sizes <= (rows, cols)).all()
        and (sizes >= 1).all()
        and (splits[:, UNSIGNED] >> 1 == 0).all()
        and (sizes.prod(axis=-1) <= MAX_AREA).all()
    ):
        raise ValueError("one of its trees reads outside the window")


def pack_splits(splits: np.ndarray, channels: int, pitch: int) -> np.ndarray:
    """Turn splits into offsets from a window's corner in `(rows, channels, pitch)` integrals.

    The four values are the plus corner, the minus corner or −1, the steps to the other corners
    as `down << 8 | unsigned << 7 | across`, and the threshold.
    """
    splits = splits.astype(np.int32)
    plus, minus = (
        (splits[..., at + 1] * channels + splits[..., at]) * pitch + splits[..., at + 2]
        for at in (PLUS, MINUS)
    )
    steps = (
        splits[..., TALL] * channels * pitch << 8 | splits[..., UNSIGNED] << 7 | splits[..., WIDE]
    )
    minus = np.where(splits[..., MINUS] < 0, -1, minus)
    return np.stack([plus, minus, steps, splits[..., THRESHOLD]], axis=-1)


@inline
def unpack_steps(steps: int) -> tuple[int, int, bool]:
    """Return a packed split's steps down and across, and whether it is unsigned."""
    return steps >> 8, steps & 127, steps & 128 != 0
