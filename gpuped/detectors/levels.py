"""Which levels of the pyramid the first stage searches, cut into tiles and grouped in sheets."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpuped.detectors.model import Search
from gpuped.errors import InputError
from gpuped.stages.batch import Size
from gpuped.stages.pyramid import MIN_SCALE
from gpuped.stages.pyramid.tiles import CELL, COLS, ROWS, TILE_COLS, TILE_ROWS, Tiles
from gpuped.stages.window import Window

MAX_LEVEL_PIXELS = 10**9
TALLEST = 1.1  # of the image's height: a person may be cut off a little


@dataclass(frozen=True)
class Sweep:
    """The tiles of one sheet, and the part of them over which each window slides."""

    tiles: Tiles
    reaches: tuple[Tiles, ...]  # in the buffer of `tiles`; each place is in just one sheet's


@dataclass(frozen=True)
class Levels:
    """A pyramid that some windows share. Each takes the levels where it has a wanted height."""

    windows: tuple[Window, ...]
    per_octave: int
    lead: float  # how many levels above the least height the first lies

    def check_size(self, size: Size, search: Search) -> None:
        """Refuse a search that would enlarge the image too much."""
        least_scale = max(MIN_SCALE, math.sqrt(size[0] * size[1] / MAX_LEVEL_PIXELS))
        needed = self._person * CELL * least_scale
        if (min_height := search.heights(size)[0]) < needed:
            raise InputError(
                f"min_height={min_height:g} makes too large a pyramid for a "
                f"{size[1]}×{size[0]} image; use {math.ceil(needed)} or more"
            )

    def rows(self, size: Size, search: Search) -> int:
        """Return how many rows of sheets one image fills."""
        return int((self._pieces(size, search, TILE_ROWS)[:, 3] + 1).sum())

    @lru_cache(32)  # noqa: B019
    def sweeps(
        self, sizes: tuple[Size, ...], search: Search, most_rows: int, preferred_rows: int
    ) -> list[Sweep]:
        """Group a batch's tiles into sheets of about `preferred_rows`, and within `most_rows`."""
        tile_rows = min(max(most_rows, 2 * max(window.rows for window in self.windows)), TILE_ROWS)
        pieces = [self._pieces(size, search, tile_rows) for size in sizes]
        source = np.repeat(np.arange(len(sizes)), [len(piece) for piece in pieces])
        table = np.concatenate(pieces)
        scale, top, left, rows, cols = table[:, :5].T
        tiles = Tiles.cut(
            sizes, source=source, scale=scale, top=top, left=left, rows=rows, cols=cols
        )
        extents = table[:, 5:].reshape(len(table), len(self.windows), 2).swapaxes(0, 1)
        ends = (tiles.table[:, ROWS] + 1).cumsum()
        sweeps, start, limit = [], 0, min(most_rows, preferred_rows)
        while start < len(tiles):
            used = ends[start - 1] if start else 0
            stop = max(int(np.searchsorted(ends, used + limit, "right")), start + 1)
            sheet = tiles[start:stop]
            sweeps.append(Sweep(sheet, tuple(_reach(sheet, one[start:stop]) for one in extents)))
            start = stop
        return sweeps

    @property
    def _person(self) -> int:
        return max(window.person for window in self.windows)

    @lru_cache(256)  # noqa: B019
    def _pieces(self, size: Size, search: Search, tile_rows: int) -> np.ndarray:
        """Cut one image's levels into tiles.

        A row holds the scale, top, left, rows and columns, and then the rows and columns that
        each window covers, which are 0 if it has no place there.
        """
        least, greatest = search.heights(size)
        tallest = min(greatest, TALLEST * size[0])
        steps = math.log2(tallest / least) * self.per_octave
        wanted = []
        for window in self.windows:  # a shorter one reaches each height some levels later
            late = math.log2(self._person / window.person) * self.per_octave - self.lead
            wanted.append(range(max(math.ceil(late - 0.5), 0), math.floor(late + steps + 1.5)))
        # Windows overhang the image, so that a person who touches its edge can be in the middle.
        over_y = max((window.rows - window.person) // 2 + 1 for window in self.windows)
        over_x = max(window.cols // 2 - 2 for window in self.windows)
        talls, wides = zip(*((window.rows, window.cols) for window in self.windows), strict=True)
        pieces = []
        for level in range(max(levels.stop for levels in wanted)):
            scale = least / (self._person * CELL) * 2 ** ((level + self.lead) / self.per_octave)
            rows, cols = (round(side / (scale * CELL)) for side in size)
            for top, downs in _spans(-over_y, rows + over_y, talls, tile_rows):
                for left, acrosses in _spans(-over_x, cols + over_x, wides, TILE_COLS):
                    extents = np.array([downs, acrosses]).T
                    extents *= extents.all(axis=1, keepdims=True)
                    extents[[level not in levels for levels in wanted]] = 0
                    if extents.any():
                        pieces.append((scale, top, left, *extents.max(axis=0), *extents.ravel()))
        return np.array(pieces).reshape(-1, 5 + 2 * len(self.windows))


def _spans(
    start: int, stop: int, windows: tuple[int, ...], longest: int
) -> list[tuple[int, list[int]]]:
    """Cover a range with overlapping spans, so that each place of each window is in exactly one.

    Return where each span starts, and its length for each window: 0 if the window does not fit.
    """
    step = longest - max(windows) + 1
    return [
        (at, [min(step + side - 1, stop - at) if side <= stop - at else 0 for side in windows])
        for at in range(start, stop - min(windows) + 1, step)
    ]


def _reach(tiles: Tiles, extents: np.ndarray) -> Tiles:
    table = tiles.table.copy()
    table[:, [ROWS, COLS]] = extents
    return Tiles(table[extents.all(axis=1)])
