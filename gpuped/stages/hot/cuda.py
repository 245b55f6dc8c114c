"""Launches for HOT."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.hot.templates import CONSTANTS
from gpuped.stages.pyramid.tiles import GEOMETRY, Tiles

BLOCK_ROWS, BLOCK_COLS = 8, 32  # cells
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    BLOCK_ROWS=BLOCK_ROWS,
    BLOCK_COLS=BLOCK_COLS,
    **CONSTANTS,
    **GEOMETRY,
)
THREADS = BLOCK_COLS, BLOCK_ROWS


def hot_cells(octaves: Array, tiles: Tiles, cells: Array, first: int) -> None:
    device = device_of(octaves)
    blocks = tiles.blocks((BLOCK_ROWS, BLOCK_COLS))
    tables = tiles.on(device), device.upload(blocks)
    KERNELS.launch(
        "hot_cells", len(blocks), THREADS, octaves, *tables, *cells.shape[1:], first, cells
    )


def gradient_magnitude(image: Array, magnitudes: Array) -> None:
    grid = -(-image.size // (BLOCK_ROWS * BLOCK_COLS))
    KERNELS.launch("gradient_magnitude", grid, THREADS, image, *image.shape, magnitudes)


def hot_histograms(image: Array, block: int, counts: Array) -> None:
    grid = -(-counts.shape[0] * counts.shape[1] // BLOCK_ROWS)
    KERNELS.launch("hot_histograms", grid, THREADS, image, *image.shape, block, counts)
