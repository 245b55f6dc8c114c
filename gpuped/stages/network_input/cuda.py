"""Launches for the network's input."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.convolution.maps import MAP
from gpuped.stages.network_input.formulas import NO_CHROMA, TONE_LINES, TONE_SHIFT
from gpuped.stages.network_input.views import VIEW, Views
from gpuped.stages.pyramid.tiles import HEIGHT, OCTAVES, OFFSET, WIDTH

THREADS = 256
TONES = [min(slope * y + offset for slope, offset in TONE_LINES) >> TONE_SHIFT for y in range(256)]
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    THREADS=THREADS,
    NO_CHROMA=NO_CHROMA,
    TONES=TONES,
    OCTAVES=OCTAVES,
    OFFSET=OFFSET,
    WIDTH=WIDTH,
    HEIGHT=HEIGHT,
    **MAP,
    **VIEW,
)


def network_input(octaves: Array, layout: np.ndarray, views: Views, out: Array) -> None:
    device, maps = device_of(octaves), views.maps
    KERNELS.launch(
        "network_input",
        -(-maps.cells // THREADS),
        THREADS,
        *(octaves, *map(device.upload, (layout, views.table, maps.table))),
        *(len(maps), maps.cells, out),
    )
