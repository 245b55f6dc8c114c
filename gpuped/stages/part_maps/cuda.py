"""Launches for outlines and part maps."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages import planes as plane_layout
from gpuped.stages import regions as frame_layout
from gpuped.stages.forest import trees
from gpuped.stages.part_maps import layout
from gpuped.stages.planes import (
    CELL_ONE,
    CELL_SIDE,
    CELLS_PER_HEIGHT,
    COLUMNS,
    LAST_STEP,
    Planes,
    step_height,
)
from gpuped.stages.region_kernels import THREADS, blocks, constants, first_blocks
from gpuped.stages.regions import Regions

POOL_ROWS = 12
POOL_THREADS = 256
# Rows of pixels under a tile of the widest cells that share a block, or under the tallest cell.
MAX_TILE_HEIGHT = 1 + max(
    (POOL_ROWS + 1) * POOL_THREADS // 2, 2 * int(step_height(LAST_STEP)) // CELLS_PER_HEIGHT
)
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    MAX_TILE_HEIGHT=MAX_TILE_HEIGHT,
    POOL_THREADS=POOL_THREADS,
    **constants(layout, trees, plane_layout, frame_layout),
)


def trace_outlines(regions: Regions, codes: Array) -> None:
    KERNELS.launch(
        "trace_outlines",
        blocks(codes.size),
        THREADS,
        *(regions.labels, regions.ancestors, regions.device.upload(regions.frames)),
        *(len(regions.starts), regions.levels, layout.first_rank(regions.levels), codes),
    )


def mix_levels(regions: Regions, scores: Array, link: np.ndarray, parts: int, gains: Array) -> None:
    KERNELS.launch(
        "mix_levels",
        (blocks(regions.slots), gains.shape[0]),
        THREADS,
        *(regions.ancestors, regions.slots, regions.levels),
        *(scores, regions.device.resident(link), parts, gains),
    )


def pool(
    regions: Regions,
    planes: Planes,
    codes: Array,
    table: np.ndarray,
    gains: Array,
    wanted: Array | None,
    maps: Array,
) -> None:
    device, tiles = regions.device, _tile_shapes(planes)
    starts = first_blocks((-(-planes.shapes // tiles)).prod(axis=1))
    KERNELS.launch(
        "pool",
        starts[-1],
        POOL_THREADS,
        *(device.upload(planes.table), device.upload(starts), device.upload(tiles), len(planes)),
        *(device.upload(regions.frames), regions.labels, codes, device.upload(table)),
        *(gains, regions.slots, device.resident(layout.ROOTS), wanted, maps),
    )


def _tile_shapes(planes: Planes) -> np.ndarray:
    """Return the rows and columns of cells that a block takes in each plane.

    It takes as many columns as leave a thread for each column of their pixels. A cell too wide
    for that has a block to itself.
    """
    columns, side = planes.table[:-1, COLUMNS], planes.table[:-1, CELL_SIDE]
    fitting = np.minimum(POOL_THREADS * CELL_ONE // side - 1, POOL_THREADS)
    spans = -(-columns // fitting.clip(1))
    return np.stack([np.where(fitting > 0, POOL_ROWS, 1), -(-columns // spans)], axis=1)
