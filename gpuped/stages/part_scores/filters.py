"""Linear filters over a window of a part map."""

from dataclasses import dataclass

import numpy as np

from gpuped.stages.part_maps.layout import CHANNELS

WINDOW = 10  # cells along a side. The window at (y, x) is centred on that cell's top left corner.
MAX_PARTS = 3
SCALE_BITS = 16


@dataclass(frozen=True, eq=False)
class Filters:
    """A filter's answer is `dot(weights, window) · scale >> 16`; outside the map is 0."""

    weights: np.ndarray  # (..., parts, WINDOW, WINDOW, CHANNELS) int8
    scale: int

    def __post_init__(self) -> None:
        shape = self.weights.shape
        if self.weights.dtype != np.int8 or shape[-3:] != (WINDOW, WINDOW, CHANNELS):
            raise ValueError(f"filters must be int8, {WINDOW} × {WINDOW} × {CHANNELS}")
        if len(shape) < 4 or not 1 <= shape[-4] <= MAX_PARTS:
            raise ValueError(f"there must be filters for 1 to {MAX_PARTS} parts")
        largest = np.abs(self.weights, dtype=np.int64).sum(axis=(-4, -3, -2, -1)).max(initial=0)
        if not 0 < self.scale < 2**31 or 127 * int(largest) * self.scale >> SCALE_BITS >= 2**28:
            raise ValueError("the filters' answers could overflow")

    @classmethod
    def rounded(cls, weights: np.ndarray) -> "Filters":
        """Quantise real weights."""
        scale = max(int(np.ceil(np.abs(weights).max() / 127 * 2**SCALE_BITS)), 1)
        return cls(np.rint(weights * 2**SCALE_BITS / scale).astype(np.int8, order="C"), scale)
