"""The launch for the part filters."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages import planes as plane_layout
from gpuped.stages.part_scores import filters as filter_layout
from gpuped.stages.part_scores.filters import Filters
from gpuped.stages.planes import Planes
from gpuped.stages.region_kernels import constants, first_blocks

SIDE = 16
STACK = 4
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    SIDE=SIDE,
    STACK=STACK,
    **constants(filter_layout, plane_layout),
)


def correlate(planes: Planes, maps: Array, filters: Filters, scores: Array) -> None:
    device = device_of(maps)
    starts = first_blocks((-(-planes.shapes // SIDE)).prod(axis=1))
    KERNELS.launch(
        "correlate",
        starts[-1],
        SIDE * SIDE // STACK,
        *(device.upload(planes.table), device.upload(starts), len(planes), maps),
        *(device.resident(filters.weights), len(filters.weights), filters.scale),
        *(planes.cells, scores),
    )
