"""Integral images on the CPU."""

import numpy as np

from gpuped.devices.jit import jit
from gpuped.devices.simd import cast, cumsum, fill, last, load, store
from gpuped.stages.pyramid.tiles import COLS, FIRST, ROWS, Tiles


def cell_integrals(cells: np.ndarray, tiles: Tiles, integrals: np.ndarray) -> None:
    _cell_integrals(cells, tiles.table, integrals)


@jit
def _cell_integrals(cells: np.ndarray, table: np.ndarray, integrals: np.ndarray) -> None:
    pitch, below = cells.shape[2], cells.shape[1] * cells.shape[2]
    zeros = fill(0, np.int16, 16)
    for tile in range(len(table)):
        first, rows, cols = table[tile, FIRST] * below, table[tile, ROWS], table[tile, COLS]
        for at in range(first, first + below, 16):
            store(integrals, at, zeros)
        for line in range(first, first + rows * below, pitch):
            carry = zeros
            for at in range(line, line + cols + 1, 16):
                own = cast(load(cells, at, 16), np.int16)
                sums = cumsum(own)
                store(integrals, at + below, load(integrals, at, 16) + carry + sums - own)
                carry += last(sums)


@jit
def integral_image(image: np.ndarray, sums: np.ndarray) -> None:
    for y in range(image.shape[0]):
        total = 0
        for x in range(image.shape[1]):
            total += image[y, x]
            sums[y, x] = total + (sums[y - 1, x] if y else 0)
