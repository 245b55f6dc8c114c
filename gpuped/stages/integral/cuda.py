"""Launches for integral images."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.pyramid.tiles import COLS, GEOMETRY, Tiles

WARPS = 8
RUN = 8  # cells that a lane holds
KERNELS = Kernels(Path(__file__).with_name("kernels.cu"), WARPS=WARPS, RUN=RUN, **GEOMETRY)


def cell_integrals(cells: Array, tiles: Tiles, integrals: Array) -> None:
    table, channels = tiles.on(device_of(cells)), cells.shape[1]
    abreast = 32 // (int(tiles.table[:, COLS].max()) // RUN + 1)  # channels of the widest tile
    grid = len(tiles), -(-channels // abreast)
    KERNELS.launch(
        "cell_integrals", grid, (32, WARPS), cells, table, channels, tiles.pitch, integrals
    )


def integral_image(image: Array, sums: Array) -> None:
    height, width = image.shape
    KERNELS.launch("sum_rows", -(-height // WARPS), (32, WARPS), image, height, width, sums)
    KERNELS.launch("sum_columns", -(-width // 32), (32, WARPS), height, width, sums)
