"""Launches for HOT."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.hot.templates import CONSTANTS
from gpuped.stages.pyramid.patches import MAX_SIDE, fit_patches
from gpuped.stages.pyramid.tiles import GEOMETRY, Tiles

MAX_THREADS = 320  # for cells: enough for a judge's window. With more, NVRTC 13.0 spills on sm_120
WARPS = 8  # for whole images
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    MAX_THREADS=MAX_THREADS,
    MAX_SIDE=MAX_SIDE,
    WARPS=WARPS,
    **CONSTANTS,
    **GEOMETRY,
)


def hot_cells(octaves: Array, tiles: Tiles, cells: Array, first: int) -> None:
    device = device_of(octaves)
    patches, threads = fit_patches(tiles, MAX_THREADS, margin=0)
    tables = tiles.on(device), device.upload(patches)
    KERNELS.launch(
        "hot_cells", len(patches), threads, octaves, *tables, *cells.shape[1:], first, cells
    )


def gradient_magnitude(image: Array, magnitudes: Array) -> None:
    grid = -(-image.size // (32 * WARPS))
    KERNELS.launch("gradient_magnitude", grid, (32, WARPS), image, *image.shape, magnitudes)


def hot_histograms(image: Array, block: int, counts: Array) -> None:
    grid = -(-counts.shape[0] * counts.shape[1] // WARPS)
    KERNELS.launch("hot_histograms", grid, (32, WARPS), image, *image.shape, block, counts)
