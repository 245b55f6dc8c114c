"""The constants and tables that both twins of the segmenter follow."""

from dataclasses import dataclass

import numpy as np

SHRINK = 2
TILE = 32  # label-map pixels along the side of a tile
TILE_REGIONS = 128  # a tile merges until it has no more than these
TILE_INNER_EDGES = 3 * TILE_REGIONS  # a planar graph has no more
TILE_EDGES = TILE_INNER_EDGES + 2 * TILE  # with those to the tiles on the right and below
TILE_THRESHOLD = 1 << 16

SPARE_SLOTS = 8  # at each level, so that a tiny image may still have several regions

CHROMA_ZERO = 1020  # a colour difference of two sums of four bytes, made positive
MAX_WEIGHT = 16383  # larger regions weigh no more, so that Ward's factor is a 32-bit quotient
MAX_COST = 2**31 - 1
ABSORPTION = 2  # a region joins, unasked, a neighbour this many times its size
STALLED = 12  # too many regions, and less than one in this many moved: raise the threshold
SETTLED = 32  # few enough regions, and less than one in this many moved: stop
HASH = 0x9E3779B1
UNHASH = pow(HASH, -1, 2**32)
SALT = 0x3C6F

# A row of the tile table describes one image. A last row holds the totals.
IMAGE_HEIGHT, IMAGE_WIDTH, FIRST_BYTE, FIRST_TILE, SHRUNK_BY = range(5)
TILING_COLUMNS = 5


@dataclass(frozen=True)
class Hierarchy:
    """How far each level merges, finest first.

    A level merges every pair that costs less than its threshold, and then raises the threshold
    until the regions are at least `area` label-map pixels on average. So a faint picture is cut
    about as finely as a crisp one, and the number of regions is bounded whatever the pixels.
    """

    areas: tuple[int, ...] = (32, 96, 288, 864, 2592)
    thresholds: tuple[int, ...] = (1 << 17, 1 << 18, 1 << 19, 1 << 20, 1 << 21)
    shrink: int = SHRINK  # or twice that. A label-map pixel is the sum of four of the image's

    def __post_init__(self) -> None:
        values = (*self.areas, *self.thresholds)
        if not (
            1 <= len(self.areas) == len(self.thresholds) <= 8
            and all(isinstance(value, int) and 1 <= value <= MAX_COST for value in values)
        ):
            raise ValueError("a hierarchy needs 1 to 8 levels, with positive areas and thresholds")
        if self.shrink not in (SHRINK, 2 * SHRINK):
            raise ValueError(f"a hierarchy shrinks by {SHRINK} or by {2 * SHRINK}")

    def starts(self, pixels: np.ndarray) -> np.ndarray:
        """Return (images, levels + 1) slots: where each level starts, and then the end."""
        capacities = pixels[:, None] // np.array(self.areas) + SPARE_SLOTS
        ends = capacities.cumsum().reshape(capacities.shape)
        return np.concatenate([ends[:, :1] - capacities[:, :1], ends], axis=1)
