"""Which octaves the network searches, cut into views and grouped to fit the memory budget."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpuped.detectors.model import Search
from gpuped.errors import InputError
from gpuped.stages.batch import Size
from gpuped.stages.box_head.head import MAX_REACH
from gpuped.stages.convolution.layers import MAX_STRIDE
from gpuped.stages.convolution.maps import MAX_CELLS
from gpuped.stages.network_input.formulas import BLOCK
from gpuped.stages.network_input.views import COLUMNS, HEIGHT, WIDTH, Views
from gpuped.stages.pyramid.tiles import OCTAVES
from gpuped.stages.rows import SUBPIXEL

STEP = BLOCK * MAX_STRIDE  # pixels; a view's corner and sides are multiples of it
FINEST, MAX_OCTAVE_PIXELS = -2, 10**9
SLACK = 1.3  # boxes may be so many times shorter or taller than the heights that are searched for
FILLED = 0.92  # of the greatest size: no coarser octave is needed once the image is so short
LEAST_TILE, MOST_TILE = 256, 4096  # a view's own pixels along a side, if an octave must be cut


@dataclass(frozen=True)
class Octaves:
    sizes: tuple[float, float]  # see `NetworkStage`
    smallest: float  # likewise
    reach: int  # pixels beyond its own that a cell's features depend on
    bytes_per_pixel: float

    def check_size(self, size: Size, search: Search) -> None:
        """Refuse a search that would enlarge the image too much."""
        fitting = math.ceil(math.log2(size[0] * size[1] / MAX_OCTAVE_PIXELS) / 2)
        needed = self.smallest * 2.0 ** max(fitting, FINEST)
        if (min_height := search.heights(size)[0]) < needed:
            raise InputError(
                f"min_height={min_height:g} makes too large a pyramid for a "
                f"{size[1]}×{size[0]} image; use {math.ceil(needed)} or more"
            )

    def working_bytes(self, size: Size, search: Search) -> int:
        return round(self.bytes_per_pixel * _pixels(self._table(size, search, MOST_TILE)).sum())

    @lru_cache(32)  # noqa: B019
    def views(self, sizes: tuple[Size, ...], search: Search, memory_budget: int) -> list[Views]:
        """Group a batch's views within a budget, on which the boxes do not depend."""
        most = min(memory_budget / self.bytes_per_pixel, MAX_CELLS)
        tile = np.clip((math.sqrt(most) - 2 * self._margin) // STEP * STEP, LEAST_TILE, MOST_TILE)
        tables = [self._table(size, search, int(tile)) for size in sizes]
        table = np.concatenate(tables)
        table[:, 0] = np.repeat(np.arange(len(sizes)), [len(one) for one in tables])
        ends, groups, start = _pixels(table).cumsum(), [], 0
        while start < len(table):
            used = ends[start - 1] if start else 0
            stop = max(int(np.searchsorted(ends, used + most, "right")), start + 1)
            groups.append(Views(table[start:stop]))
            start = stop
        return groups

    @property
    def _margin(self) -> int:
        return _rounded_up(self.reach)

    @lru_cache(256)  # noqa: B019
    def _table(self, size: Size, search: Search, tile: int) -> np.ndarray:
        """Return one image's views."""
        rows = []
        for octave, least, greatest in self._wanted(size, search):
            height, width = (_rounded_up(side / 2.0**octave) for side in size)
            limits = round(SUBPIXEL * least), round(SUBPIXEL * min(greatest, 2 * MAX_REACH))
            for top, tall, own_top, own_bottom in self._spans(height, tile):
                for left, wide, own_left, own_right in self._spans(width, tile):
                    own = own_top, own_left, own_bottom, own_right
                    rows.append((0, octave, top, left, tall, wide, *own, *limits, *size))
        return np.array(rows, np.int32).reshape(-1, COLUMNS)

    def _wanted(self, size: Size, search: Search) -> Iterator[tuple[int, float, float]]:
        """Yield each octave to search, with the least and the greatest size of its boxes."""
        least, greatest = search.heights(size)
        if least > SLACK * size[0]:
            return
        finest = min(math.floor(math.log2(least / self.smallest)), OCTAVES - 1)
        for octave in range(finest, OCTAVES):
            zoom = 0.5**octave
            is_last = min(greatest, size[0]) * zoom <= FILLED * self.sizes[1]
            yield (
                octave,
                max(least * zoom / SLACK, 0 if octave == finest else self.sizes[0]),
                min(greatest * zoom * SLACK, math.inf if is_last else self.sizes[1]),
            )
            if is_last:
                return

    def _spans(self, length: int, tile: int) -> Iterator[tuple[int, int, int, int]]:
        """Cut a side: yield each span's start and length, and its own part's start and end."""
        step = length if length <= tile + 2 * self._margin else tile
        for own in range(0, length, step):
            start, stop = max(own - self._margin, 0), min(own + step + self._margin, length)
            yield start, stop - start, own - start, min(own + step, length) - start


def _rounded_up(pixels: float) -> int:
    return math.ceil(pixels / STEP) * STEP


def _pixels(table: np.ndarray) -> np.ndarray:
    return table[:, HEIGHT].astype(np.int64) * table[:, WIDTH]
