"""Appearances from a frame on a card. Only the histograms come back."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpuped.devices.kernels import Kernels
from gpuped.devices.strided import Strided
from gpuped.stages.pixels.colour import MAP_BITS
from gpuped.stages.pixels.rasters import RASTER, Stack
from gpuped.tracking.appearance import layout

KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"), MAP_BITS=MAP_BITS, **RASTER, **layout.CONSTANTS
)


def describe(planes: Sequence[Strided], xyxy: np.ndarray) -> np.ndarray:
    if not len(xyxy):
        return np.empty((0, layout.APPEARANCE_BYTES), np.uint8)
    gpu, raster = planes[0].device, np.array(Stack(tuple(planes)).raster(), np.int64)
    both = gpu.upload(np.frombuffer(raster.tobytes() + xyxy.tobytes(), np.uint8))
    appearances = gpu.empty((len(xyxy), layout.APPEARANCE_BYTES), np.uint8)
    KERNELS.launch(
        "describe",
        (len(xyxy), 2),
        (layout.SAMPLES, layout.SAMPLES),
        both.part(0, raster.nbytes).view(np.int64),
        both.part(raster.nbytes, xyxy.nbytes).view(np.float32),
        appearances,
        indirect=True,
    )
    return gpu.download(appearances)
