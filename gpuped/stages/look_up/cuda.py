"""Launches for look-ups."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages import planes as plane_layout
from gpuped.stages import regions as frame_layout
from gpuped.stages import rows
from gpuped.stages.look_up import layout
from gpuped.stages.part_scores import filters
from gpuped.stages.planes import Planes
from gpuped.stages.poses import body as body_layout
from gpuped.stages.poses.body import Body, Margins
from gpuped.stages.region_kernels import THREADS, blocks, constants
from gpuped.stages.regions import Regions
from gpuped.stages.rows import Rows

MAX_MARKERS = 1024  # blocks; a list of boxes has far more room than rows
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    **constants(layout, body_layout, filters, plane_layout, frame_layout, rows),
)


def find_sites(
    planes: Planes, heights: np.ndarray, extent: Margins, boxes: Rows, sites: Array
) -> None:
    upload = boxes.device.upload
    KERNELS.launch(
        "find_sites",
        blocks(boxes.capacity),
        THREADS,
        *(upload(planes.table), len(planes), planes.shrink, upload(heights), *extent),
        *(boxes.data, boxes.count, boxes.capacity, sites),
    )


def mark_wanted(
    regions: Regions, planes: Planes, margins: Margins, sites: Array, cells: Array, slots: Array
) -> None:
    upload = regions.device.upload
    KERNELS.launch(
        "mark_wanted",
        min(len(sites), MAX_MARKERS),
        THREADS,
        *(upload(planes.table), upload(regions.frames), regions.labels, regions.ancestors),
        *(regions.slots, regions.levels, *margins, sites, len(sites), cells, slots),
    )


def best_poses(planes: Planes, maps: Array, body: Body, sites: Array, evidence: Array) -> None:
    device = device_of(maps)
    KERNELS.launch(
        "best_poses",
        blocks(32 * len(sites)),
        THREADS,
        *(device.upload(planes.table), planes.shrink, maps),
        *(device.resident(body.filters.weights), body.filters.scale, body.bias, body.parts),
        *(device.resident(body.offsets), device.resident(body.stiffness), body.travel),
        *(sites, len(sites), evidence),
    )
