"""Tiles about boxes, on the CPU."""

from collections.abc import Sequence

import numpy as np

from gpuped.stages.batch import Size
from gpuped.stages.pyramid.tiles import CELL, ONE, Tiles
from gpuped.stages.rows import IMAGE, PARTS, SUBPIXEL, X0, Rows


def cut_out(
    boxes: Rows, sizes: Sequence[Size], window: Size, person: int, most: int
) -> list[Tiles]:
    x0, y0, x1, y1 = boxes.data[:, X0:PARTS].T.astype(np.int64) * (ONE // SUBPIXEL)
    scale = np.maximum((y1 - y0) // (CELL * person), 1)
    octave = np.maximum(np.frexp(scale / ONE)[1] - 1, 0)
    scale = scale >> octave << octave  # one that a tile can have
    rows, cols = window
    tiles = Tiles.cut(
        sizes,
        source=boxes.data[:, IMAGE],
        scale=scale / ONE,
        top=(y0 + y1) / (2 * CELL * scale) - rows / 2,
        left=(x0 + x1) / (2 * CELL * scale) - cols / 2,
        rows=rows,
        cols=cols,
    )
    return [tiles[first : first + most] for first in range(0, len(tiles), most)]
