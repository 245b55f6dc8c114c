"""Launches for descriptors."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.descriptor.layout import CONTRAST_FLOOR, SUM_DIVISOR, Descriptor
from gpuped.stages.haar.kinds import STENCILS, SUM
from gpuped.stages.hot.templates import CONTRAST

THREADS = 256
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    STENCILS=STENCILS,
    SUM=SUM,
    SUM_DIVISOR=SUM_DIVISOR,
    CONTRAST=CONTRAST,
    CONTRAST_FLOOR=CONTRAST_FLOOR,
)


def describe(
    integrals: Array,
    corners: np.ndarray,
    descriptor: Descriptor,
    packed: np.ndarray,
    first: int,
    count: Array,
    features: Array,
) -> None:
    device = device_of(integrals)
    KERNELS.launch(
        "describe",
        len(corners),
        THREADS,
        *(
            integrals,
            *integrals.shape[1:],
            device.upload(corners),
            descriptor.rows,
            descriptor.cols,
        ),
        *(device.resident(packed), len(packed), first, count, features),
    )
