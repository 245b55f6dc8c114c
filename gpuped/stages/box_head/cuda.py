"""Launches for boxes from features."""

from pathlib import Path

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages.box_head.head import HEAD_SHIFT, MAX_REACH, BoxHead
from gpuped.stages.convolution.maps import MAP, Maps
from gpuped.stages.network_input.views import HEIGHT, VIEW, WIDTH, Views
from gpuped.stages.rows import COLUMNS, Rows

THREADS = 256
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    THREADS=THREADS,
    HEAD_SHIFT=HEAD_SHIFT,
    MAX_REACH=MAX_REACH,
    **COLUMNS,
    **MAP,
    **VIEW,
)


def propose_boxes(
    features: Array, views: Views, stride: int, head: BoxHead, least: int, out: Rows
) -> None:
    device, maps = out.device, Maps(views.table[:, [HEIGHT, WIDTH]] // stride)
    KERNELS.launch(
        "propose_boxes",
        -(-maps.cells // THREADS),
        THREADS,
        *(features, head.features, device.upload(views.table), device.upload(maps.table)),
        *(len(maps), maps.cells, stride, device.resident(head.weights), least),
        *(out.data, out.count, out.capacity),
    )
