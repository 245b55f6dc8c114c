"""Launches for the pyramid."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.batch import Batch
from gpuped.stages.pixels.colour import BLUE, GREEN, MAP_BITS, RED, TO_OWN
from gpuped.stages.pixels.rasters import RASTER
from gpuped.stages.pyramid.tiles import GEOMETRY, HEIGHT, WIDTH, OctaveLayout

PATCH_ROWS, PATCH_COLS = 16, 32  # of the second octave, which one block makes
PATCH_OCTAVES = 5  # the last octave that a patch has whole pixels of
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    RED=RED,
    GREEN=GREEN,
    BLUE=BLUE,
    MAP_BITS=MAP_BITS,
    TO_OWN=TO_OWN.tolist(),
    PATCH_ROWS=PATCH_ROWS,
    PATCH_COLS=PATCH_COLS,
    PATCH_OCTAVES=PATCH_OCTAVES,
    **GEOMETRY,
    **RASTER,
)


def build_octaves(batch: Batch, layout: OctaveLayout, octaves: Array) -> None:
    table = batch.device.upload(layout.table)
    patches = (-(-layout.table[:, 1, [HEIGHT, WIDTH]] // (PATCH_ROWS, PATCH_COLS))).prod(axis=1)
    KERNELS.launch(
        "fine_octaves",
        (int(patches.max()), len(patches)),
        (PATCH_COLS, PATCH_ROWS),
        *(batch.memory, batch.rasters, table, octaves),
        indirect=batch.memory is None,
    )
    KERNELS.launch("coarse_octaves", len(patches), 256, table, octaves)


def render(octaves: Array, sampling: np.ndarray, level: Array) -> None:
    height, width = level.shape
    sampling = device_of(level).upload(sampling)
    grid = -(-width // 32), -(-height // 8)
    KERNELS.launch("render", grid, (32, 8), octaves, sampling, height, width, level)
