"""Launches for box fitting."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.boxes.fit import CELL_UNITS, EDGE_UNITS, BoxFit
from gpuped.stages.pyramid.tiles import GEOMETRY, Tiles
from gpuped.stages.rows import COLUMNS, Rows

WARPS = 4
MAX_BLOCKS = 2048  # about what a large card holds at once
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    WARPS=WARPS,
    CELL_UNITS=CELL_UNITS,
    EDGE_UNITS=EDGE_UNITS,
    **COLUMNS,
    **GEOMETRY,
)


def fit_boxes(cells: Array, tiles: Tiles, hits: Rows, fit: BoxFit, candidates: Rows) -> None:
    device = device_of(cells)
    _, rows, channels, cols = fit.weights.shape
    KERNELS.launch(
        "fit_boxes",
        min(MAX_BLOCKS, -(-hits.capacity // WARPS)),
        (32, WARPS),
        *(cells, channels, tiles.on(device), hits.data, hits.count, hits.capacity),
        *(device.resident(_by_cell(fit)), device.resident(fit.limits), rows * channels, cols),
        *(candidates.data, candidates.count, candidates.capacity),
    )


@lru_cache(16)
def _by_cell(fit: BoxFit) -> np.ndarray:
    """Return the weights with each cell's four side by side."""
    return np.moveaxis(fit.weights, 0, -1).copy()
