"""Launches for the soft cascade."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import MAX_SHARED, Kernels
from gpuped.stages.cascade.trees import DEPTH, LEAVES, NODES, Trees, pack_splits
from gpuped.stages.pyramid.tiles import GEOMETRY, PITCH, Tiles
from gpuped.stages.rows import Rows

WARPS = 8
EARLY_TREES = 32  # which a thread evaluates for its window; a block shares the rest
LATE_THREADS = 128
LATE_BLOCKS = 8192  # several times what a card holds at once, as some survivors take far longer
MAX_COPY = MAX_SHARED - 128  # bytes of a window's integrals; a block's scan needs the rest
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    WARPS=WARPS,
    LATE_THREADS=LATE_THREADS,
    DEPTH=DEPTH,
    NODES=NODES,
    LEAVES=LEAVES,
    **GEOMETRY,
)


def scan_windows(
    integrals: Array, tiles: Tiles, trees: Trees, min_score: int, survivors: Rows, hits: Rows
) -> None:
    device = device_of(integrals)
    blocks = tiles.blocks((WARPS, 32), (trees.rows, trees.cols))
    early = min(EARLY_TREES, len(trees))
    scene = integrals, integrals.shape[1], tiles.on(device)
    model = device.resident(trees.leaves), device.resident(trees.floors), early, len(trees)
    queue = survivors.data, survivors.count, survivors.capacity
    KERNELS.launch(
        "early_trees",
        len(blocks),
        32 * WARPS,
        *(*scene, device.upload(blocks), trees.rows, trees.cols),
        *(device.resident(_nodes(trees, PITCH)), *model, *queue),
    )
    lines, words = (trees.rows + 1) * trees.channels, (trees.cols + 3) // 2
    if early == len(trees) or 4 * lines * words > MAX_COPY:
        words = 0
    KERNELS.launch(
        "late_trees",
        min(LATE_BLOCKS, 4 * len(blocks)),
        LATE_THREADS,
        *(*scene, *queue, lines, trees.cols, words),
        *(device.resident(_nodes(trees, 2 * words or PITCH)), *model, min_score),
        *(hits.data, hits.count, hits.capacity),
        shared=4 * lines * words,
    )


@lru_cache(16)
def _nodes(trees: Trees, pitch: int) -> np.ndarray:
    """Return (NODES, trees, 4), so that threads with successive trees read side by side."""
    return pack_splits(trees.splits, trees.channels, pitch).swapaxes(0, 1).copy()
