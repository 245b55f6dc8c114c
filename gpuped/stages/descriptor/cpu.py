"""Descriptors on the CPU."""

import numpy as np

from gpuped.devices.jit import jit
from gpuped.devices.simd import item
from gpuped.devices.threads import parallel_range
from gpuped.stages.descriptor.layout import CONTRAST_FLOOR, SUM_DIVISOR, Descriptor
from gpuped.stages.haar.cpu import haar_value
from gpuped.stages.haar.kinds import SUM
from gpuped.stages.hot.templates import CONTRAST


def describe(
    integrals: np.ndarray,
    corners: np.ndarray,
    descriptor: Descriptor,
    packed: np.ndarray,
    first: int,
    count: np.ndarray,
    features: np.ndarray,
) -> None:
    window = descriptor.rows, descriptor.cols
    live = min(len(corners), int(count[0]) - first)
    parallel_range(_describe, live, integrals, corners, *window, packed, features[first:])


@jit
def _describe(
    start: int,
    stop: int,
    integrals: np.ndarray,
    corners: np.ndarray,
    rows: int,
    cols: int,
    packed: np.ndarray,
    features: np.ndarray,
) -> None:
    pitch, below = integrals.shape[2], integrals.shape[1] * integrals.shape[2]
    squares = np.empty(len(packed), np.float32)
    for window in range(start, stop):
        corner, contrast = corners[window], CONTRAST_FLOOR * rows * cols
        for row in range(corner + CONTRAST * pitch, corner + rows * below, below):
            contrast += int(np.int16(haar_value(integrals, np.int64(SUM), row, below, cols)))
        scale = np.float32(rows * cols) / np.float32(contrast)
        for index in range(len(packed)):
            at, down = corner + item(packed, 4 * index), np.int64(item(packed, 4 * index + 1))
            across, kind = item(packed, 4 * index + 2) >> 8, item(packed, 4 * index + 2) & 255
            if kind == SUM:  # most are, and a constant kind unrolls
                value = np.int16(haar_value(integrals, np.int64(SUM), at, down, across))
            else:
                value = np.int16(haar_value(integrals, kind, at, down, across))
            square = np.float32(abs(np.int32(value)) * item(packed, 4 * index + 3))
            squares[index] = square * (np.float32(1 / SUM_DIVISOR) if kind == SUM else scale)
        out = features[window]
        for index in range(len(out)):
            out[index] = min(np.int32(np.sqrt(squares[index])), np.int32(255))
