"""Launches for the pyramid."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.pyramid.colour import BLUE, GREEN, RED
from gpuped.stages.pyramid.tiles import GEOMETRY, HEIGHT, WIDTH, OctaveLayout

PATCH_ROWS, PATCH_COLS = 16, 32  # of the second octave, which one block makes
PATCH_OCTAVES = 5  # the last octave that a patch has whole pixels of
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    RED=RED,
    GREEN=GREEN,
    BLUE=BLUE,
    PATCH_ROWS=PATCH_ROWS,
    PATCH_COLS=PATCH_COLS,
    PATCH_OCTAVES=PATCH_OCTAVES,
    **GEOMETRY,
)


def build_octaves(pixels: Array, layout: OctaveLayout, octaves: Array) -> None:
    device = device_of(pixels)
    table = device.upload(layout.table)
    patches = (-(-layout.table[:, 1, [HEIGHT, WIDTH]] // (PATCH_ROWS, PATCH_COLS))).prod(axis=1)
    KERNELS.launch(
        "fine_octaves",
        (int(patches.max()), len(patches)),
        (PATCH_COLS, PATCH_ROWS),
        *(pixels, device.upload(layout.sources), table, octaves),
    )
    KERNELS.launch("coarse_octaves", len(patches), 256, table, octaves)


def render(octaves: Array, sampling: np.ndarray, level: Array) -> None:
    height, width = level.shape
    sampling = device_of(level).upload(sampling)
    grid = -(-width // 32), -(-height // 8)
    KERNELS.launch("render", grid, (32, 8), octaves, sampling, height, width, level)
