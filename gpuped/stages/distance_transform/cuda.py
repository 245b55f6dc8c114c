"""The launch for one pass of the distance transform."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.distance_transform import layout
from gpuped.stages.region_kernels import constants, first_blocks

KERNELS = Kernels(Path(__file__).with_name("kernels.cu"), **constants(layout))


def sweep(
    table: np.ndarray, values: Array, sources: Array, first_pass: bool, best: Array, argmax: Array
) -> None:
    device = device_of(values)
    starts = first_blocks(-(-table[:-1, layout.LINES] // 32))
    KERNELS.launch(
        "sweep",
        starts[-1],
        32,
        *(device.upload(table), device.upload(starts), len(table) - 1),
        *(values, sources, first_pass, device.empty(best.shape, np.int32), best, argmax),
    )
