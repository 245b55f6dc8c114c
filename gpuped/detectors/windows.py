"""Sliding windows: which levels of the pyramid to search, in which tiles, with which channels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from gpuped.detectors.model import Run, Search
from gpuped.devices import Array, device_of
from gpuped.devices.threads import parallel_map
from gpuped.errors import InputError
from gpuped.stages import channels, hot
from gpuped.stages.batch import Batch, Size
from gpuped.stages.boxes.fit import MAX_COLS
from gpuped.stages.integral import cell_integrals
from gpuped.stages.pyramid import MIN_SCALE
from gpuped.stages.pyramid.tiles import CELL, PITCH, ROWS, SLACK, TILE_COLS, TILE_ROWS, Tiles

GROUPS: dict[str, tuple[int, Callable[[Array, Tiles, Array, int], None]]] = {
    "gradient": (channels.CHANNELS, channels.gradient_cells),
    "hot": (hot.CHANNELS, hot.hot_cells),
}
MAX_LEVEL_PIXELS = 10**9
TALLEST = 1.1  # of the image's height: a person may be cut off a little
CPU_SHEET_BYTES = 2 << 20  # so that a sheet stays in cache, and threads have several to share


@dataclass(frozen=True)
class Sheet:
    """Tiles with their cells and integrals, each a (rows, channels, PITCH) buffer."""

    tiles: Tiles
    cells: Array
    integrals: Array


@dataclass(frozen=True)
class Windows:
    """A window of `rows` × `cols` cells, with a person `person` cells tall in its middle."""

    groups: tuple[str, ...] = ("gradient",)  # of channels, in order
    rows: int = 30
    cols: int = 16
    person: int = 24
    levels_per_octave: int = 8

    def __post_init__(self) -> None:
        if not (
            self.groups and set(self.groups) <= set(GROUPS) and len(self.groups) <= len(GROUPS)
        ):
            raise ValueError(f"its channel groups must be among {', '.join(GROUPS)}")
        if not (8 <= self.person <= self.rows <= 48 and 6 <= self.cols <= MAX_COLS):
            raise ValueError("its window has an unusable size")
        if not 1 <= self.levels_per_octave <= 32:
            raise ValueError("it must have 1 to 32 levels an octave")

    @property
    def channels(self) -> int:
        return sum(GROUPS[group][0] for group in self.groups)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.rows, self.channels, self.cols

    @property
    def row_bytes(self) -> int:
        """The bytes of one row of a sheet's two buffers."""
        return 3 * self.channels * PITCH

    def sheet(self, octaves: Array, tiles: Tiles) -> Sheet:
        """Compute the cells of some tiles, and their integrals."""
        cells = device_of(octaves).empty(tiles.buffer_shape(self.channels), np.uint8)
        first = 0
        for count, compute in map(GROUPS.__getitem__, self.groups):
            compute(octaves, tiles, cells, first)
            first += count
        return Sheet(tiles, cells, cell_integrals(cells, tiles))

    def sweep(self, octaves: Array, batch: Batch, run: Run, visit: Callable[[Sheet], None]) -> None:
        """Call `visit` with sheets that hold each window of the search once.

        On the CPU, `visit` is called from several threads at once.
        """
        run.note("pyramid", octaves, lambda host: host[:-SLACK])

        def step(tiles: Tiles) -> None:
            sheet = self.sheet(octaves, tiles)
            run.note("channels", sheet.cells, tiles.defined)
            run.note("integrals", sheet.integrals, partial(tiles.defined, extra=1))
            visit(sheet)

        search = replace(run.search, min_score=0)  # so that thresholds share their sheets
        if run.device.is_gpu or run.trace is not None:
            for tiles in _sheets(self, batch.sizes, search, run.memory_budget, run.memory_budget):
                step(tiles)
        else:
            parallel_map(
                step, _sheets(self, batch.sizes, search, run.memory_budget, CPU_SHEET_BYTES)
            )

    def check_size(self, size: Size, search: Search) -> None:
        """Refuse a search that would enlarge the image too much."""
        least_scale = max(MIN_SCALE, math.sqrt(size[0] * size[1] / MAX_LEVEL_PIXELS))
        needed = self.person * CELL * least_scale
        if search.heights(size)[0] < needed:
            raise InputError(
                f"min_height={search.min_height:g} makes too large a pyramid for a "
                f"{size[1]}×{size[0]} image; use {math.ceil(needed)} or more"
            )

    def working_bytes(self, size: Size, search: Search) -> int:
        """Return the bytes of one image's octaves and sheets."""
        pieces = _pieces(self, size, search.heights(size), TILE_ROWS)
        return 2 * size[0] * size[1] + int((pieces[:, 3] + 1).sum()) * self.row_bytes


Heights = tuple[float, float]


@lru_cache(256)
def _pieces(windows: Windows, size: Size, heights: Heights, tile_rows: int) -> np.ndarray:
    """Cut one image's levels into tiles: rows of scale, top, left, rows and cols."""
    least, greatest = heights
    pixels = windows.person * CELL
    tallest = min(greatest, TALLEST * size[0])
    levels = math.floor(math.log2(tallest / least) * windows.levels_per_octave + 1.5)
    # Windows overhang the image, so that a person who touches its edge can be in the middle.
    over_y, over_x = (windows.rows - windows.person) // 2 + 1, windows.cols // 2 - 2
    pieces = []
    for level in range(levels):
        scale = least / pixels * 2 ** (level / windows.levels_per_octave)
        rows, cols = (round(side / (scale * CELL)) for side in size)
        for top, tall in _spans(-over_y, rows + over_y, windows.rows, tile_rows):
            for left, wide in _spans(-over_x, cols + over_x, windows.cols, TILE_COLS):
                pieces.append((scale, top, left, tall, wide))
    return np.array(pieces).reshape(-1, 5)


def _spans(start: int, stop: int, window: int, longest: int) -> list[tuple[int, int]]:
    """Cover a range with overlapping spans, so that each place of a window is in exactly one."""
    starts = range(start, stop - window + 1, longest - window + 1)
    return [(at, min(longest, stop - at)) for at in starts]


@lru_cache(32)
def _sheets(
    windows: Windows, sizes: tuple[Size, ...], search: Search, budget: int, preferred: int
) -> list[Tiles]:
    """Group a batch's tiles into sheets of about `preferred` bytes, within the budget."""
    tile_rows = min(max(budget // windows.row_bytes, 2 * windows.rows), TILE_ROWS)
    pieces = [_pieces(windows, size, search.heights(size), tile_rows) for size in sizes]
    source = np.repeat(np.arange(len(sizes)), [len(piece) for piece in pieces])
    scale, top, left, rows, cols = np.concatenate(pieces).T
    tiles = Tiles.cut(sizes, source=source, scale=scale, top=top, left=left, rows=rows, cols=cols)
    ends = (tiles.table[:, ROWS] + 1).cumsum() * windows.row_bytes
    sheets, start, limit = [], 0, min(budget, preferred)
    while start < len(tiles):
        used = ends[start - 1] if start else 0
        stop = max(int(np.searchsorted(ends, used + limit, "right")), start + 1)
        sheets.append(tiles[start:stop])
        start = stop
    return sheets
