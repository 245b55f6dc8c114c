"""Launches for tiles about boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuped.devices import Array, Device
from gpuped.devices.kernels import Kernels
from gpuped.stages.batch import Size
from gpuped.stages.pyramid.tiles import (
    COLS,
    GEOMETRY,
    ROWS,
    TILE_COLUMNS,
    Tiles,
    octave_layout,
    window_pitch,
)
from gpuped.stages.rows import COLUMNS, Rows
from gpuped.stages.window import WIDTH_ONE, Window

THREADS = 128
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"), WIDTH_ONE=WIDTH_ONE, **COLUMNS, **GEOMETRY
)


@dataclass(frozen=True, eq=False, kw_only=True)
class PlacedTiles(Tiles):
    """Tiles whose places only the device knows; the host's table holds just their sizes."""

    placed: Array

    def on(self, device: Device) -> Array:
        return self.placed


def cut_out(boxes: Rows, sizes: Sequence[Size], window: Window, most: int) -> list[Tiles]:
    device, groups = boxes.device, list[Tiles]()
    octaves = device.upload(octave_layout(tuple(sizes)).table)
    for first in range(0, boxes.capacity, most):
        count = min(most, boxes.capacity - first)
        table, placed = (
            np.zeros((count, TILE_COLUMNS), np.int64),
            device.empty((count, TILE_COLUMNS), np.int64),
        )
        table[:, [ROWS, COLS]] = window.rows, window.cols
        KERNELS.launch(
            "cut_out",
            -(-count // THREADS),
            THREADS,
            *(boxes.data, boxes.count, first, count, octaves),
            *(window.rows, window.cols, window.person, window.fixed_per_width, placed),
        )
        groups.append(PlacedTiles(Tiles(table)[:].table, window_pitch(window.cols), placed=placed))
    return groups
