"""A linear model of where a person's four edges lie in a window."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MAX_COLS = 16
CELL_UNITS = 1 << 18  # of a weighted sum, in one cell
EDGE_UNITS = 1 << 8  # of an edge, in one cell


@dataclass(frozen=True, eq=False)
class BoxFit:
    """Left, top, right and bottom are `(biases + Σ weights · cells) / CELL_UNITS` cells from the
    window's corner, each held inside the window and a cell clear of its middle."""

    weights: np.ndarray  # (4, rows, channels, cols) int16
    biases: np.ndarray  # (4,) int32

    def __post_init__(self) -> None:
        weights, biases = self.weights, self.biases
        if (weights.ndim, weights.dtype, biases.shape, biases.dtype) != (4, "i2", (4,), "i4") or (
            len(weights) != 4 or weights.shape[3] > MAX_COLS
        ):
            raise ValueError("its box fit has the wrong shape or type")
        reach = 255 * np.abs(weights, dtype=np.int64).sum((1, 2, 3)) + np.abs(
            biases, dtype=np.int64
        )
        if reach.max() >= 2**31:
            raise ValueError("its box fit overflows")

    @classmethod
    def fixed(cls, shape: tuple[int, int, int], edges: np.ndarray) -> "BoxFit":
        """Always give the same edges, in cells, in a window of (rows, channels, cols)."""
        return cls(np.zeros((4, *shape), np.int16), np.rint(edges * CELL_UNITS).astype(np.int32))

    @cached_property
    def padded(self) -> np.ndarray:
        """The weights as (rows · channels, 4, MAX_COLS), with zeros past the window."""
        _, rows, channels, cols = self.weights.shape
        padded = np.zeros((rows * channels, 4, MAX_COLS), np.int16)
        padded[..., :cols] = self.weights.reshape(4, -1, cols).swapaxes(0, 1)
        return padded

    @cached_property
    def limits(self) -> np.ndarray:
        """Each edge's bias, least and greatest value: (4, 3) int32, the last two in EDGE_UNITS."""
        _, rows, _, cols = self.weights.shape
        least = np.array([0, 0, cols // 2 + 1, rows // 2 + 1]) * EDGE_UNITS
        greatest = np.array([cols // 2 - 1, rows // 2 - 1, cols, rows]) * EDGE_UNITS
        return np.stack([self.biases, least, greatest], axis=1, dtype=np.int32)
