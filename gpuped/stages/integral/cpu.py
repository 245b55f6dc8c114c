"""Integral images on the CPU."""

import numpy as np

from gpuped.devices.jit import jit
from gpuped.devices.simd import cast, cumsum, fill, last, load, store
from gpuped.stages.pyramid.tiles import COLS, FIRST, PITCH, ROWS, Tiles


def cell_integrals(cells: np.ndarray, tiles: Tiles, integrals: np.ndarray) -> None:
    _cell_integrals(cells, tiles.table, integrals)


@jit
def _cell_integrals(cells: np.ndarray, table: np.ndarray, integrals: np.ndarray) -> None:
    channels = cells.shape[1]
    below = channels * PITCH
    for tile in range(len(table)):
        first, rows, cols = table[tile, FIRST], table[tile, ROWS], table[tile, COLS]
        integrals[first].fill(0)
        for at in range(first * below, (first + rows) * below, PITCH):
            carry = fill(0, np.int16, 16)
            store(integrals, at + below, carry)
            for x in range(at, at + cols, 16):
                sums = cumsum(cast(load(cells, x, 16), np.int16))
                store(integrals, x + 1 + below, load(integrals, x + 1, 16) + sums + carry)
                carry += last(sums)


@jit
def integral_image(image: np.ndarray, sums: np.ndarray) -> None:
    for y in range(image.shape[0]):
        total = 0
        for x in range(image.shape[1]):
            total += image[y, x]
            sums[y, x] = total + (sums[y - 1, x] if y else 0)
