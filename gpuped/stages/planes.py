"""The grids of cells on which people of each height are sought among regions."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

CELLS_PER_HEIGHT = 16
STEPS_PER_OCTAVE = 6
STEPS_PER_BAND = 3  # neighbouring heights that share one pass of the forest
SHORTEST = 32  # pixels, at step 0: a cell is then one pixel of a half-size label map
LAST_STEP = 9 * STEPS_PER_OCTAVE  # 16,384 pixels: taller cells would overflow their sums
MIN_ROWS, MIN_COLUMNS = 14, 3  # of cells; a person may stick out of the image a little
CELL_ONE = 256  # a cell's side is in these parts of a label-map pixel

# A row of `Planes.table` is one image at one height. A last row holds the totals.
FRAME, STEP, CELL_SIDE, ROWS, COLUMNS, BAND, FIRST_ROW, FIRST_CELL = range(8)
PLANE_COLUMNS = 8


def step_height(step: float) -> float:
    """Return the height, in image pixels, of the people sought at a step of the ladder."""
    return SHORTEST * 2 ** (step / STEPS_PER_OCTAVE)


def band_height(band: int) -> float:
    """Return the height in the middle of a band of steps."""
    return step_height(band * STEPS_PER_BAND + (STEPS_PER_BAND - 1) / 2)


def nearest_step(height: float) -> int:
    """Return the step of the ladder that is closest to a height."""
    height = min(max(height, SHORTEST), step_height(LAST_STEP))
    return round(STEPS_PER_OCTAVE * math.log2(height / SHORTEST))


@dataclass(frozen=True)
class Planes:
    """Grids for several images and heights, whose cells are packed in row-major order."""

    table: np.ndarray  # (planes + 1, PLANE_COLUMNS) int64, by image and then by height
    bands: range  # the column BAND counts from the first of these
    shrink: int

    def __len__(self) -> int:
        return len(self.table) - 1

    @property
    def cells(self) -> int:
        return int(self.table[-1, FIRST_CELL])

    @cached_property
    def shapes(self) -> np.ndarray:
        """The rows and columns of each plane."""
        return self.table[:-1, ROWS : COLUMNS + 1]

    @classmethod
    def over(
        cls, sizes: np.ndarray, steps: Iterable[int], shrink: int, overhang: int = 0
    ) -> "Planes":
        """Lay grids over label maps of (N, 2) `sizes`, at each step at which a person fits.

        Each goes on for `overhang` empty rows below its map.
        """
        ladder = np.array(list(steps), np.int64)
        heights = np.array([step_height(step) for step in ladder.tolist()])
        sides = np.rint(heights * CELL_ONE / (CELLS_PER_HEIGHT * shrink)).astype(np.int64)
        shapes = (sizes[:, None] * CELL_ONE + sides[:, None] // 2) // sides[:, None]
        shapes[..., 0] += overhang
        frame, rung = np.nonzero((shapes >= (MIN_ROWS, MIN_COLUMNS)).all(axis=2))
        return cls._pack(frame, ladder[rung], sides[rung], *shapes[frame, rung].T, shrink=shrink)

    @classmethod
    def _pack(cls, *columns: np.ndarray, shrink: int) -> "Planes":
        _, step, _, rows, across = columns
        band = step // STEPS_PER_BAND
        bands = range(band.min(), band.max() + 1) if len(band) else range(0)
        table = np.zeros((len(step) + 1, PLANE_COLUMNS), np.int64)
        table[:-1, :BAND].T[:] = columns
        table[:-1, BAND] = band - bands.start
        table[1:, FIRST_ROW:].T[:] = rows.cumsum(), (rows * across).cumsum()
        return cls(table, bands, shrink)

    def groups(self, cells: int, bands: int) -> Iterator["Planes"]:
        """Split into runs with at most this many cells and bands, but at least one plane each."""
        start, firsts = 0, self.table[:, FIRST_CELL]
        while start < len(self):
            band = self.table[start:-1, BAND]
            spread = np.maximum.accumulate(band) - np.minimum.accumulate(band)
            fitting = (firsts[start + 1 :] - firsts[start] <= cells) & (spread < bands)
            stop = start + max(int(fitting.sum()), 1)
            yield self._pack(*self.table[start:stop, :BAND].T, shrink=self.shrink)
            start = stop

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut a host array of cells into one (rows, columns, ...) view for each plane."""
        pieces = np.split(values, self.table[1:, FIRST_CELL])
        return [
            piece.reshape(*shape, *values.shape[1:])
            for piece, shape in zip(pieces, self.shapes, strict=False)
        ]
