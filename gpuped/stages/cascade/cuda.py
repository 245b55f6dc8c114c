"""Launches for the soft cascade."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.cascade.trees import DEPTH, LEAVES, NODES, Trees
from gpuped.stages.pyramid.tiles import GEOMETRY, Tiles
from gpuped.stages.rows import Rows

WARPS = 8
EARLY_TREES = 64  # which a thread evaluates for its window; a warp shares the rest
LATE_BLOCKS = 1056  # eight for each multiprocessor of an H100
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    WARPS=WARPS,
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
    model = [device.resident(array) for array in (trees.nodes, trees.leaves, trees.floors)]
    queue = survivors.data, survivors.count, survivors.capacity
    KERNELS.launch(
        "early_trees",
        len(blocks),
        32 * WARPS,
        *(*scene, device.upload(blocks), trees.rows, trees.cols, *model, early, *queue),
    )
    KERNELS.launch(
        "late_trees",
        min(LATE_BLOCKS, len(blocks)),
        32 * WARPS,
        *(*scene, *queue, *model, early, len(trees), min_score),
        *(hits.data, hits.count, hits.capacity),
    )
