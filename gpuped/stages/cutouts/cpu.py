"""Tiles about boxes, on the CPU."""

from collections.abc import Sequence

import numpy as np

from gpuped.devices.jit import jit
from gpuped.stages.batch import Size
from gpuped.stages.pyramid.tiles import (
    CELL,
    COLS,
    FIRST,
    LEFT,
    ONE,
    ROWS,
    SCALE,
    SOURCE,
    TILE_COLUMNS,
    TOP,
    Tiles,
    aim_views,
    octave_layout,
    window_pitch,
)
from gpuped.stages.rows import IMAGE, SUBPIXEL, X0, X1, Y0, Y1, Rows
from gpuped.stages.window import WIDTH_ONE, Window

UNIT = ONE // SUBPIXEL  # of a tile's position, in one of a box's


def cut_out(boxes: Rows, sizes: Sequence[Size], window: Window, most: int) -> list[Tiles]:
    table = np.empty((len(boxes.data), TILE_COLUMNS), np.int64)
    _place(boxes.data, window.rows, window.cols, window.person, window.fixed_per_width, most, table)
    aim_views(table, octave_layout(tuple(sizes)).table)
    pitch = window_pitch(window.cols)
    return [Tiles(table[first : first + most], pitch) for first in range(0, len(table), most)]


@jit
def _place(
    boxes: np.ndarray, rows: int, cols: int, person: int, per_width: int, most: int, out: np.ndarray
) -> None:
    for index in range(len(boxes)):
        box, tile = boxes[index], out[index]
        frame = max(box[Y1] - box[Y0], (box[X1] - box[X0]) * per_width // WIDTH_ONE)
        scale, octave = max(frame * UNIT // (CELL * person), 1), 0
        while scale >> octave >= 2 * ONE:
            octave += 1
        scale = scale >> octave << octave  # one that a tile can have
        tile[SOURCE], tile[SCALE], tile[FIRST] = box[IMAGE], scale, index % most * (rows + 1)
        tile[ROWS], tile[COLS] = rows, cols
        tile[LEFT] = ((box[X0] + box[X1]) * UNIT - cols * CELL * scale) // 2
        tile[TOP] = ((2 * box[Y0] + frame) * UNIT - rows * CELL * scale) // 2
