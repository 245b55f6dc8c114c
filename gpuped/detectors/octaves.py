"""Which octaves the network searches, cut into views and grouped to fit the memory budget."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpuped.detectors.model import Search
from gpuped.detectors.scene_areas import Area, areas_above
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
FILLED = 0.92  # of the greatest size: no coarser octave is needed once everyone is so small
BUST = 1.4  # someone's head and shoulders may be so many times as wide as the image is tall
# A scene's shortest boxes are round parts of people. Its shortest whole person, a toddler, is about
# so many times taller.
WHOLE = 1.5
RARE = 1.2  # few of its people are under so many times its least height; they get no finer octave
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
        for octave, (down, across), least, greatest in self._wanted(size, search):
            height, width = (_rounded_up(side / 2.0**octave) for side in size)
            limits = round(SUBPIXEL * least), round(SUBPIXEL * min(greatest, 2 * MAX_REACH))
            for top, tall, own_top, own_bottom in self._spans(down, height, tile):
                for left, wide, own_left, own_right in self._spans(across, width, tile):
                    own = own_top, own_left, own_bottom, own_right
                    rows.append((0, octave, top, left, tall, wide, *own, *limits, *size))
        return np.array(rows, np.int32).reshape(-1, COLUMNS)

    def _wanted(self, size: Size, search: Search) -> Iterator[tuple[int, Area, float, float]]:
        """Yield each area to search: its octave, and the least and greatest size of its boxes."""
        least, greatest = search.heights(size)
        if least > SLACK * size[0]:
            return
        # The heights at each place. With no scene, the whole frame is one place.
        whole, tallest = np.array([[[least]], [[math.inf]]])
        if search.scene and search.scene.heights:
            shortest, tallest = search.scene.heights.grids(size)
            whole = np.maximum(WHOLE * shortest, RARE * least)
        tallest = tallest.clip(1, min(greatest, max(size[0], min(size[1], BUST * size[0]))))
        finest = np.floor(np.log2(whole / self.smallest))
        coarsest = np.maximum(np.ceil(np.log2(tallest / (FILLED * self.sizes[1]))), finest)
        finest, coarsest = np.minimum([finest, coarsest], OCTAVES - 1).astype(int)
        for octave in range(finest.min(), coarsest.max() + 1):
            zoom = 0.5**octave
            is_needed = (
                (finest <= octave)
                & (octave <= coarsest)
                & (SLACK * size[0] >= least)
                & (SLACK * tallest >= least)
            )
            low = max(least * zoom / SLACK, 0 if (finest == octave).any() else self.sizes[0])
            high = math.inf if octave == coarsest.max() else self.sizes[1]
            heights = np.minimum(tallest * zoom, self.sizes[1]) * is_needed
            for area in areas_above(heights, (size[0] * zoom, size[1] * zoom), STEP):
                yield octave, area, low, min(greatest * zoom * SLACK, high)

    def _spans(self, wanted: range, length: int, tile: int) -> Iterator[tuple[int, int, int, int]]:
        """Cut part of a side: yield each span's start and length, and its own part's ends.

        Half the largest person is shown beyond that part, or those whom its edge cuts would be
        taken for short ones.
        """
        context = _rounded_up(self.sizes[1] / 2)
        first, last = max(wanted.start - context, 0), min(wanted.stop + context, length)
        step = len(wanted) if last - first <= tile + 2 * self._margin else tile
        for own in wanted[::step]:
            start, stop = max(own - self._margin, first), min(own + step + self._margin, last)
            yield start, stop - start, own - start, min(own + step, wanted.stop) - start


def _rounded_up(pixels: float) -> int:
    return math.ceil(pixels / STEP) * STEP


def _pixels(table: np.ndarray) -> np.ndarray:
    return table[:, HEIGHT].astype(np.int64) * table[:, WIDTH]
