"""Which features describe a window."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from gpuped.stages.haar.kinds import GRIDS, KINDS, SUM
from gpuped.stages.hot.templates import BINS, BRIGHTNESS, CONTRAST
from gpuped.stages.rbf.matrix import MAX_FEATURES

# A feature is a Haar kind on one channel, from a row and column, in rectangles of TALL × WIDE
# cells. Its byte is `min(255, ⌊√(|value| · GAIN / divisor)⌋)`. The divisor of a plain sum is
# SUM_DIVISOR. That of the others is the window's mean gradient magnitude, plus CONTRAST_FLOOR.
KIND, CHANNEL, ROW, COL, TALL, WIDE, GAIN, FEATURE_COLUMNS = range(8)
SUM_DIVISOR, CONTRAST_FLOOR = 16, 2
MAX_AREA = 64  # cells in a rectangle; a feature then fits int16

HOT_BLOCK, HOT_STRIDE = 4, 2  # cells
HAAR_SIZES = ((2, 2), (4, 2), (2, 4), (4, 4))  # of rectangles, which also step by their size
# Gains for the mean over a rectangle. They set each group's say in a distance: over street scenes
# the variances of HOT, Haar and the gradient channels add up to about 7 : 1 : 5.
HOT_GAIN, HAAR_GAIN, OTHER_GAIN = 65536, 4480, 6144


@dataclass(frozen=True, eq=False)
class Descriptor:
    """The features of a window of cells whose first channels are those of `hot_cells`."""

    rows: int
    channels: int
    cols: int
    features: np.ndarray  # (D, FEATURE_COLUMNS) int16

    def __post_init__(self) -> None:
        table = self.features
        if (table.shape[1:], table.dtype) != ((FEATURE_COLUMNS,), np.int16) or not (
            1 <= len(table) <= MAX_FEATURES and self.channels > CONTRAST and self.cols <= 128
        ):
            raise ValueError("its descriptor has the wrong shape or type")
        corners, sizes = table[:, ROW:TALL], table[:, TALL:GAIN].astype(np.int64)
        if not (
            (table >= 0).all()
            and (table[:, :ROW] < (len(KINDS), self.channels)).all()
            and (sizes >= 1).all()
            and (sizes.prod(axis=1) <= MAX_AREA).all()
            and (corners + sizes * np.array(GRIDS)[table[:, KIND]] <= (self.rows, self.cols)).all()
        ):
            raise ValueError("its descriptor reads outside the window")

    def __len__(self) -> int:
        return len(self.features)

    @classmethod
    def of(
        cls,
        shape: tuple[int, int, int],
        *,
        hot: bool = True,
        haar: bool = True,
        others: Iterable[int] = (),
    ) -> "Descriptor":
        """Lay out the descriptor of a window of (rows, channels, cols).

        First come the HOT histograms of overlapping blocks, and then the basic Haar set on
        brightness. Any `others` among the channels add their sums over 2×2 cells.
        """
        rows, _, cols = shape

        def grid(
            kind: int, planes: Iterable[int], size: tuple[int, int], stride: int, gain: int
        ) -> list[tuple[int, ...]]:
            down, across = (
                range(0, side - count * part + 1, stride or part)
                for side, count, part in zip((rows, cols), GRIDS[kind], size, strict=True)
            )
            rectangles = 2 if sum(GRIDS[kind]) > 3 else 1  # on the positive side
            gain //= rectangles * size[0] * size[1]
            return [
                (kind, plane, y, x, *size, gain) for y, x, plane in product(down, across, planes)
            ]

        table = grid(SUM, range(BINS), (HOT_BLOCK, HOT_BLOCK), HOT_STRIDE, HOT_GAIN) if hot else []
        for size, kind in product(HAAR_SIZES if haar else (), range(SUM + 1, len(KINDS))):
            table += grid(kind, [BRIGHTNESS], size, 0, HAAR_GAIN)
        table += grid(SUM, others, (2, 2), 0, OTHER_GAIN)
        return cls(*shape, np.array(table, np.int16).reshape(-1, FEATURE_COLUMNS))


@lru_cache(16)
def pack_features(descriptor: Descriptor, pitch: int) -> np.ndarray:
    """Return (D, 4) int32 for integrals of this pitch: a first corner's offset, the step down,
    the step across shifted left by 8 with the kind below it, and the gain."""
    kind, channel, row, col, tall, wide, gain = descriptor.features.T.astype(np.int32)
    below = descriptor.channels * pitch
    return np.stack([row * below + channel * pitch + col, tall * below, wide << 8 | kind, gain], 1)
