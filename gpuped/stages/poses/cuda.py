"""Launches for responses and their peaks."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages import planes as plane_layout
from gpuped.stages import rows
from gpuped.stages.distance_transform import Transform
from gpuped.stages.part_scores import filters
from gpuped.stages.planes import Planes
from gpuped.stages.poses import body as body_layout
from gpuped.stages.poses.body import Body
from gpuped.stages.region_kernels import THREADS, blocks, constants
from gpuped.stages.rows import Rows

KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"), **constants(body_layout, filters, plane_layout, rows)
)


def respond(planes: Planes, body: Body, scores: Array, limbs: Transform, totals: Array) -> None:
    device = device_of(totals)
    KERNELS.launch(
        "respond",
        blocks(planes.cells),
        THREADS,
        *(device.upload(planes.table), len(planes), device.resident(body.offsets), body.parts),
        *(body.bias, planes.cells, scores, limbs.best, totals),
    )


def find_peaks(
    planes: Planes, body: Body, maps: Array, totals: Array, argmax: Array, least: int, found: Rows
) -> None:
    resident = found.device.resident
    KERNELS.launch(
        "find_peaks",
        blocks(planes.cells),
        THREADS,
        *(found.device.upload(planes.table), len(planes), planes.shrink),
        *(resident(body.offsets), body.parts, argmax, planes.cells, totals),
        *(resident(body.edges), resident(body.nudges.weights), body.nudges.scale, maps, least),
        *(found.data, found.count, found.capacity),
    )
