"""Feature maps of any sizes in one buffer, so that they share a layer's launch."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuped.devices import Array

# A map's row in a table. FIRST counts the cells of the maps before it.
FIRST, ROWS, COLS, MAP_COLUMNS = range(4)
MAP = {"FIRST": FIRST, "ROWS": ROWS, "COLS": COLS, "MAP_COLUMNS": MAP_COLUMNS}  # for kernels
MAX_CELLS = 1 << 28  # of all maps together


class Used(NamedTuple):
    """Says that maps of one size go row for row with a list, from its row `first` on."""

    length: Array  # of the list; see `Rows`
    first: int


@dataclass(frozen=True, eq=False)
class Maps:
    """Each map is (rows, cols, channels) uint8 in C order, straight after the one before."""

    sizes: np.ndarray  # (maps, 2): rows, columns

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def table(self) -> np.ndarray:
        counts = self.sizes.prod(axis=1)
        return np.column_stack([counts.cumsum() - counts, self.sizes]).astype(np.int32)

    @cached_property
    def cells(self) -> int:
        return int(self.sizes.prod(axis=1).sum())

    @cached_property
    def halved(self) -> "Maps":
        return Maps((self.sizes + 1) // 2)

    @cached_property
    def doubled(self) -> "Maps":
        return Maps(2 * self.sizes)
