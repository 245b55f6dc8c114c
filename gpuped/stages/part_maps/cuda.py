"""Launches for outlines and part maps."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages import planes as plane_layout
from gpuped.stages import regions as frame_layout
from gpuped.stages.forest import trees
from gpuped.stages.part_maps import layout
from gpuped.stages.planes import Planes
from gpuped.stages.region_kernels import THREADS, blocks, constants, first_blocks
from gpuped.stages.regions import Regions

SPAN = 64
POOL_THREADS = 128
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    SPAN=SPAN,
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
    regions: Regions, planes: Planes, codes: Array, table: np.ndarray, gains: Array, maps: Array
) -> None:
    device, (rows, columns) = regions.device, planes.shapes.T
    starts = first_blocks(rows * -(-columns // SPAN))
    KERNELS.launch(
        "pool",
        starts[-1],
        POOL_THREADS,
        *(device.upload(planes.table), device.upload(starts), len(planes)),
        *(device.upload(regions.frames), regions.labels, codes, device.upload(table)),
        *(gains, regions.slots, device.resident(layout.ROOTS), maps),
    )
