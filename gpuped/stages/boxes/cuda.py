"""Launches for box fitting."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.boxes.fit import CELL_UNITS, EDGE_UNITS, MAX_COLS, BoxFit
from gpuped.stages.pyramid.tiles import GEOMETRY, Tiles
from gpuped.stages.rows import COLUMNS, Rows

THREADS = 128
MAX_BLOCKS = 2048
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    THREADS=THREADS,
    CELL_UNITS=CELL_UNITS,
    EDGE_UNITS=EDGE_UNITS,
    MAX_COLS=MAX_COLS,
    **COLUMNS,
    **GEOMETRY,
)


def fit_boxes(cells: Array, tiles: Tiles, hits: Rows, fit: BoxFit, candidates: Rows) -> None:
    device = device_of(cells)
    _, rows, channels, cols = fit.weights.shape
    KERNELS.launch(
        "fit_boxes",
        min(MAX_BLOCKS, -(-hits.capacity // 4)),
        THREADS,
        *(cells, channels, tiles.on(device), hits.data, hits.count, hits.capacity),
        *(device.resident(fit.padded), device.resident(fit.limits), rows * channels, cols),
        *(candidates.data, candidates.count, candidates.capacity),
    )
