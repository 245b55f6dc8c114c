"""Which channels a stage of a detector reads, and their cells and integrals for some tiles."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.stages import channels, hot
from gpuped.stages.integral import cell_integrals
from gpuped.stages.pyramid.tiles import Tiles

GROUPS: dict[str, tuple[int, Callable[[Array, Tiles, Array, int], None]]] = {
    "gradient": (channels.CHANNELS, channels.gradient_cells),
    "hot": (hot.CHANNELS, hot.hot_cells),
}
CELL_BYTES = 3  # for each channel: one of the cell, and two of its integral


@dataclass(frozen=True)
class Atlas:
    """Tiles with their cells and integrals, each a (rows, channels, pitch) buffer."""

    tiles: Tiles
    cells: Array
    integrals: Array


@dataclass(frozen=True)
class Channels:
    groups: tuple[str, ...] = ("gradient",)  # in order

    def __post_init__(self) -> None:
        if not (0 < len(self.groups) <= len(GROUPS) and set(self.groups) <= set(GROUPS)):
            raise ValueError(f"its channel groups must be among {', '.join(GROUPS)}")

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        return sum(GROUPS[group][0] for group in self.groups)

    def row_bytes(self, pitch: int) -> int:
        """Return the bytes of one row of an atlas's two buffers."""
        return CELL_BYTES * len(self) * pitch

    def cells(self, octaves: Array, tiles: Tiles) -> Array:
        cells = device_of(octaves).empty(tiles.buffer_shape(len(self)), np.uint8)
        first = 0
        for count, compute in map(GROUPS.__getitem__, self.groups):
            compute(octaves, tiles, cells, first)
            first += count
        return cells

    def atlas(self, octaves: Array, tiles: Tiles) -> Atlas:
        cells = self.cells(octaves, tiles)
        return Atlas(tiles, cells, cell_integrals(cells, tiles))
