"""Launches for stirred windows."""

from pathlib import Path

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages.changes.grid import CHANGE_COLUMNS, GRID, SIDE
from gpuped.stages.pyramid.tiles import GEOMETRY, Tiles
from gpuped.stages.rows import Rows

THREADS = 128
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    GRID=GRID,
    SIDE=SIDE,
    CHANGE_COLUMNS=CHANGE_COLUMNS,
    **GEOMETRY,
)


def stirred_hits(
    hits: Rows, tiles: Tiles, core: tuple[int, ...], changes: Array, out: Rows
) -> None:
    KERNELS.launch(
        "stirred_hits",
        -(-hits.capacity // THREADS),
        THREADS,
        *(hits.data, hits.count, hits.capacity, tiles.on(hits.device), changes, *core),
        *(out.data, out.count, out.capacity),
    )
