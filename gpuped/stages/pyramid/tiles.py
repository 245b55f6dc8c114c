"""The geometry of the pyramid: halved copies of each image, and tiles resampled from them.

A tile is a rectangle of cells, cut from one image at one scale. Stages that work on cells keep
all tiles in one `(rows, channels, pitch)` buffer, one below the other. As they share the pitch, a
feature is the same offset from its window in every tile, at every level, in every image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from gpuped.devices import Array, Device
from gpuped.devices.jit import jit
from gpuped.stages.batch import Size

CELL = 4  # pixels along a cell's side
TILE_ROWS, TILE_COLS = 320, 192  # the most cells in a tile
PITCH = TILE_COLS + 16  # room for an integral's extra column, written 16 lanes at a time
OCTAVES = 16
ONE = 1 << 16  # positions and scales are in 1/ONE of a pixel
SLACK = 64  # bytes after the last octave, which vector loads may touch

# An octave's row in its table. The first octave has a luma plane; the others have Y, U and V.
OFFSET, WIDTH, HEIGHT = range(3)
# A view is an octave and the sampling of it: sample (y, x) lies at (Y + y·STEP, X + x·STEP).
X, Y, STEP, VIEW_COLUMNS = range(3, 7)
# A tile's row. FIRST is its first row in the buffer; SCALE is image pixels per tile pixel; LEFT
# and TOP place its corner in the image. LUMA starts a view per pixel, and CHROMA one per cell.
SOURCE, FIRST, ROWS, COLS, SCALE, LEFT, TOP, LUMA = range(8)
CHROMA = LUMA + VIEW_COLUMNS
TILE_COLUMNS = CHROMA + VIEW_COLUMNS

GEOMETRY = {name: value for name, value in globals().items() if name.isupper()}
"""The constants above, for kernels."""


@dataclass(frozen=True, eq=False)
class OctaveLayout:
    """Where the octaves of a batch lie in their buffer."""

    table: np.ndarray  # (images, OCTAVES, 3) int64
    length: int  # bytes, without SLACK


@lru_cache(64)
def octave_layout(sizes: tuple[Size, ...]) -> OctaveLayout:
    heights, widths = -(-np.array(sizes, np.int64).T[..., None] >> np.arange(OCTAVES))
    lengths = heights * widths * np.where(np.arange(OCTAVES), 3, 1)
    offsets = lengths.cumsum().reshape(lengths.shape) - lengths
    table = np.stack([offsets, widths, heights], axis=-1)
    return OctaveLayout(table, int(lengths.sum()))


def fixed_scale(scale: ArrayLike) -> np.ndarray:
    """Round scales to the nearest that tiles can have, in 1/ONE."""
    octave = np.maximum(np.frexp(scale)[1] - 1, 0).astype(np.int64)
    step = np.rint(np.multiply(scale, ONE) / 2.0**octave).astype(np.int64)
    return np.minimum(step, 2 * ONE - 1) << octave


def window_pitch(cols: int) -> int:
    """Return the pitch for tiles that are one window wide: as `PITCH` is for the widest."""
    return (cols // 16 + 1) * 16


@jit
def aim_views(table: np.ndarray, octaves: np.ndarray) -> None:
    """Fill in the views of tiles whose source, scale and corner are set."""
    for index in range(len(table)):
        tile = table[index]
        for view, pixels, finest in ((LUMA, 1, 0), (CHROMA, CELL, 1)):
            # The octave that needs a step under 2, so that no pixel of it is skipped.
            spacing, octave = pixels * tile[SCALE], finest
            while spacing >> octave >= 2 * ONE and octave < OCTAVES - 1:
                octave += 1
            step = spacing >> octave
            for column in range(X):
                tile[view + column] = octaves[tile[SOURCE], octave, column]
            tile[view + X] = (tile[LEFT] >> octave) + (step - ONE) // 2
            tile[view + Y] = (tile[TOP] >> octave) + (step - ONE) // 2
            tile[view + STEP] = step


@dataclass(frozen=True, eq=False)
class Tiles:
    """A table of tiles, (N, TILE_COLUMNS) int64, that share one buffer."""

    table: np.ndarray
    pitch: int = PITCH

    @classmethod
    def cut(
        cls,
        sizes: Sequence[Size],
        *,
        source: ArrayLike,
        scale: ArrayLike,
        top: ArrayLike,
        left: ArrayLike,
        rows: ArrayLike,
        cols: ArrayLike,
    ) -> "Tiles":
        """Describe tiles; the arguments broadcast. All but `source` and `scale` are in cells.

        `top` and `left` may be fractional or outside the image, whose edge pixels repeat.
        """
        source, scale, top, left, rows, cols = np.broadcast_arrays(
            np.atleast_1d(source), fixed_scale(scale), top, left, rows, cols
        )
        table = np.zeros((len(source), TILE_COLUMNS), np.int64)
        table[:, SOURCE], table[:, ROWS], table[:, COLS] = source, rows, cols
        table[:, SCALE] = scale
        table[:, LEFT], table[:, TOP] = np.rint(left * CELL * scale), np.rint(top * CELL * scale)
        aim_views(table, octave_layout(tuple(sizes)).table)
        return cls(table)[:]

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: slice | np.ndarray) -> "Tiles":
        """Select tiles, and stack them in a buffer of their own."""
        table = self.table[index].copy()
        heights = table[:, ROWS] + 1  # an integral has one more row than its cells
        table[:, FIRST] = heights.cumsum() - heights
        return Tiles(table, self.pitch)

    def on(self, device: Device) -> Array:
        """Return the table, for kernels."""
        return device.upload(self.table)

    def buffer_shape(self, channels: int) -> tuple[int, int, int]:
        """Return the shape of a buffer of cells or integrals; vector loads need its spare row."""
        return int(self.table[-1, FIRST] + self.table[-1, ROWS]) + 2, channels, self.pitch

    def places(self, window: Size) -> int:
        """Count the places where a window of this many cells fits."""
        return sum(
            (rows - window[0] + 1) * (cols - window[1] + 1)
            for rows, cols in self.table[:, ROWS : COLS + 1].tolist()
        )

    def split(self, buffer: np.ndarray, extra: int = 0) -> list[np.ndarray]:
        """Return each tile's (rows, channels, cols) part of a host buffer; integrals add 1."""
        places = self.table[:, [FIRST, ROWS, COLS]]
        return [buffer[at : at + rows + extra, :, : cols + extra] for at, rows, cols in places]

    def defined(self, buffer: np.ndarray, extra: int = 0) -> np.ndarray:
        """Return just the values of a host buffer that belong to tiles."""
        return np.concatenate([part.ravel() for part in self.split(buffer, extra)])
