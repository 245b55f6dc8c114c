"""The mirrored pyramid on the CPU."""

import numpy as np

from gpuped.devices.jit import jit
from gpuped.stages.mirror.layout import SPACING
from gpuped.stages.pyramid.resample import patch, resample
from gpuped.stages.pyramid.tiles import (
    HEIGHT,
    OFFSET,
    ONE,
    STEP,
    VIEW_COLUMNS,
    WIDTH,
    OctaveLayout,
    X,
    Y,
)
from gpuped.stages.rows import IMAGE, SUBPIXEL, X0, X1, Y0, Y1, Rows


def mirror_octaves(
    octaves: np.ndarray, old: OctaveLayout, new: OctaveLayout, out: np.ndarray
) -> None:
    for before, after in zip(old.table, new.table, strict=True):
        _mirror(octaves, before, after, out)


def unmirror_boxes(boxes: Rows, layout: OctaveLayout, out: Rows) -> None:
    rows = boxes.data.copy()
    sides = SUBPIXEL * layout.table[rows[:, IMAGE], 0]
    across, down = (rows[:, edges] * np.int64(SPACING) // ONE for edges in ([X1, X0], [Y0, Y1]))
    rows[:, [X0, X1]] = np.maximum(sides[:, WIDTH, None] - across, 0)
    rows[:, [Y0, Y1]] = np.minimum(down, sides[:, HEIGHT, None])
    out.extend([rows])


@jit
def _mirror(octaves: np.ndarray, old: np.ndarray, new: np.ndarray, out: np.ndarray) -> None:
    view = np.empty(VIEW_COLUMNS, np.int64)
    for octave in range(len(old)):
        at, rows, cols = new[octave, OFFSET], new[octave, HEIGHT], new[octave, WIDTH]
        for column in range(X):
            view[column] = old[octave, column]
        view[Y], view[STEP] = (SPACING - ONE) // 2, SPACING
        view[X] = view[Y] + (old[0, WIDTH] * ONE >> octave) - cols * SPACING
        for plane in range(3 if octave else 1):
            samples = resample(octaves, view, patch(plane, 0, 0, rows, cols))
            for y in range(rows):
                for x in range(cols):
                    out[np.uintp(at + x)] = samples[y, np.uintp(cols - 1 - x)]
                at += cols
