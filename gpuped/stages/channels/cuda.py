"""Launches for the colour and gradient channels."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.channels.formulas import FORMULAS
from gpuped.stages.pyramid.tiles import GEOMETRY, Tiles

BLOCK_ROWS, BLOCK_COLS = 16, 32  # cells, of which the outer ring only lends its contrast
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    BLOCK_ROWS=BLOCK_ROWS,
    BLOCK_COLS=BLOCK_COLS,
    **FORMULAS,
    **GEOMETRY,
)


def gradient_cells(octaves: Array, tiles: Tiles, cells: Array, first: int) -> None:
    device = device_of(octaves)
    blocks = tiles.blocks((BLOCK_ROWS - 2, BLOCK_COLS - 2))
    KERNELS.launch(
        "gradient_cells",
        len(blocks),
        (BLOCK_COLS, BLOCK_ROWS),
        *(octaves, tiles.on(device), device.upload(blocks), *cells.shape[1:], first, cells),
    )
