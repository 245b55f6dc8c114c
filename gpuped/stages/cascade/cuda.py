"""Launches for the soft cascade."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import MAX_SHARED, Kernels
from gpuped.stages.cascade.trees import DEPTH, LEAVES, NODES, Trees, pack_splits
from gpuped.stages.integral.cuda import RUN
from gpuped.stages.pyramid.patches import lay_patches
from gpuped.stages.pyramid.tiles import COLS, GEOMETRY, PITCH, ROWS, Tiles
from gpuped.stages.rows import Rows

PATCH_ROWS, PATCH_COLS = 16, 32  # windows; a warp starts with a row of them
THREADS = PATCH_ROWS * PATCH_COLS
MAX_COPY = MAX_SHARED - 8 * THREADS - 32  # bytes of a patch's integrals; its lists need the rest
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    PATCH_ROWS=PATCH_ROWS,
    RUN=RUN,
    DEPTH=DEPTH,
    NODES=NODES,
    LEAVES=LEAVES,
    **GEOMETRY,
)


def scan_windows(integrals: Array, tiles: Tiles, trees: Trees, min_score: int, hits: Rows) -> None:
    device, window = device_of(integrals), (trees.rows, trees.cols)
    patches = lay_patches(tiles.table[:, [ROWS, COLS]] - window + 1, (PATCH_ROWS, PATCH_COLS))
    lines = (PATCH_ROWS + trees.rows) * trees.channels
    copy_pitch = -(-(PATCH_COLS + trees.cols) // RUN) * RUN
    if 2 * lines * copy_pitch > MAX_COPY:
        copy_pitch = 0
    weights = _nodes(trees, copy_pitch or PITCH), trees.leaves, trees.floors
    KERNELS.launch(
        "scan_windows",
        len(patches),
        THREADS,
        *(integrals, trees.channels, tiles.on(device), device.upload(patches), *window, copy_pitch),
        *(*map(device.resident, weights), len(trees), min_score),
        *(hits.data, hits.count, hits.capacity),
        shared=2 * lines * copy_pitch,
    )


@lru_cache(16)
def _nodes(trees: Trees, pitch: int) -> np.ndarray:
    """Return (NODES, trees, 4), so that threads with successive trees read side by side."""
    return pack_splits(trees.splits, trees.channels, pitch).swapaxes(0, 1).copy()
