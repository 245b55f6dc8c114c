"""Launches for the colour and gradient channels."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.channels.formulas import FORMULAS
from gpuped.stages.pyramid.patches import MAX_SIDE, fit_patches
from gpuped.stages.pyramid.tiles import GEOMETRY, Tiles

MAX_THREADS = 512
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    MAX_THREADS=MAX_THREADS,
    MAX_SIDE=MAX_SIDE,
    **FORMULAS,
    **GEOMETRY,
)


def gradient_cells(octaves: Array, tiles: Tiles, cells: Array, first: int) -> None:
    device = device_of(octaves)
    patches, threads = fit_patches(tiles, MAX_THREADS, margin=1)
    KERNELS.launch(
        "gradient_cells",
        len(patches),
        threads,
        *(octaves, tiles.on(device), device.upload(patches), *cells.shape[1:], first, cells),
    )
