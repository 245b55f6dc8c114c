"""Which levels of the pyramid the first stage searches, cut into tiles and grouped in atlases."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpuped.detectors.model import Search
from gpuped.detectors.scene import Scene
from gpuped.detectors.scene_windows import bounds, cover, wanted_places
from gpuped.errors import InputError
from gpuped.stages.batch import Size
from gpuped.stages.pyramid import MIN_SCALE
from gpuped.stages.pyramid.tiles import CELL, COLS, ROWS, TILE_COLS, TILE_ROWS, Tiles
from gpuped.stages.window import Window

MAX_LEVEL_PIXELS = 10**9
TALLEST = 1.1  # of the image's height: a person may be cut off a little


@dataclass(frozen=True)
class Sweep:
    """The tiles of one atlas, and the part of them over which each window slides."""

    tiles: Tiles
    reaches: tuple[Tiles, ...]  # in the buffer of `tiles`; each place is in just one atlas's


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
        """Return how many rows of atlases one image fills."""
        return int((self._pieces(size, search, TILE_ROWS)[:, 3] + 1).sum())

    @lru_cache(32)  # noqa: B019
    def sweeps(
        self, sizes: tuple[Size, ...], search: Search, most_rows: int, preferred_rows: int
    ) -> list[Sweep]:
        """Group a batch's tiles into atlases of about `preferred_rows`, and within `most_rows`."""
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
            atlas = tiles[start:stop]
            sweeps.append(Sweep(atlas, tuple(_reach(atlas, one[start:stop]) for one in extents)))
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
        sides = np.array([(window.rows, window.cols) for window in self.windows])
        pieces = []
        for level in range(max(levels.stop for levels in wanted)):
            scale = least / (self._person * CELL) * 2 ** ((level + self.lead) / self.per_octave)
            slides = [level in levels for levels in wanted]
            for start, stops in self._areas(size, scale * CELL, slides, search.scene):
                for top, downs in _spans(start[0], stops[:, 0], sides[:, 0], tile_rows):
                    for left, acrosses in _spans(start[1], stops[:, 1], sides[:, 1], TILE_COLS):
                        extents = np.column_stack([downs, acrosses])
                        extents *= extents.all(axis=1, keepdims=True)
                        if extents.any():
                            pieces.append((scale, top, left, *extents.max(axis=0), *extents.flat))
        return np.array(pieces).reshape(-1, 5 + 2 * len(self.windows))

    def _areas(
        self, size: Size, cell: float, slides: list[bool], scene: Scene | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the parts of a level to search, in cells of `cell` pixels.

        Each has its first row and column, and for each window those before which its places stop.
        Only the windows that `slides` marks have any. The parts do not depend on the memory
        budget, so neither do the boxes.
        """
        # Windows overhang the image, so that a person who touches its edge can be in the middle.
        over_y = max((window.rows - window.person) // 2 + 1 for window in self.windows)
        over_x = max(window.cols // 2 - 2 for window in self.windows)
        first = np.array([-over_y, -over_x])
        sides = np.array([(window.rows, window.cols) for window in self.windows])
        cells = np.array([round(side / cell) for side in size]) - 2 * first
        places = (cells - sides + 1).clip(0) * np.array(slides)[:, None]
        if scene is None:
            yield first, first + places
            return
        masks = np.zeros((len(self.windows), *places.max(axis=0)), bool)
        shortest = min(window.person for window in self.windows)
        for window, mask, (rows, cols) in zip(self.windows, masks, places.tolist(), strict=True):
            mask[:rows, :cols] = wanted_places(
                scene,
                size,
                window,
                cell,
                (-over_y, -over_x),
                (rows, cols),
                shortest / window.person,
            )
        for area in cover(masks.max(axis=0), tuple(sides.max(axis=0) - 1)):
            stops = [[span.stop for span in bounds(mask, area)] for mask in masks]
            yield first + [span.start for span in area], first + stops


def _spans(
    start: int, stops: np.ndarray, windows: np.ndarray, longest: int
) -> list[tuple[int, np.ndarray]]:
    """Cover places with overlapping spans, so that each place of each window is in exactly one.

    Return where each span starts, and its length for each window: 0 if that has no place in it.
    """
    step = longest - windows.max() + 1
    return [
        (at, np.where(at < stops, np.minimum(step, stops - at) + windows - 1, 0))
        for at in range(start, stops.max(), step)
    ]


def _reach(tiles: Tiles, extents: np.ndarray) -> Tiles:
    table = tiles.table.copy()
    table[:, [ROWS, COLS]] = extents
    return Tiles(table[extents.all(axis=1)])
