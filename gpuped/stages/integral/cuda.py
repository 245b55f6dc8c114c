"""Launches for integral images."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.pyramid.tiles import GEOMETRY, Tiles

WARPS = 8
KERNELS = Kernels(Path(__file__).with_name("kernels.cu"), WARPS=WARPS, **GEOMETRY)


def cell_integrals(cells: Array, tiles: Tiles, integrals: Array) -> None:
    table = tiles.on(device_of(cells))
    grid = len(tiles), cells.shape[1]
    KERNELS.launch("cell_integrals", grid, (32, WARPS), cells, table, tiles.pitch, integrals)


def integral_image(image: Array, sums: Array) -> None:
    height, width = image.shape
    KERNELS.launch("sum_rows", -(-height // WARPS), (32, WARPS), image, height, width, sums)
    KERNELS.launch("sum_columns", -(-width // 32), (32, WARPS), height, width, sums)
