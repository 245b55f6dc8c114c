"""What a person looks like: histograms of the brightness and colour of their top and their legs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuped.devices.jit import inline
from gpuped.tracking.appearance import cpu, cuda
from gpuped.tracking.appearance.layout import APPEARANCE_BYTES

__all__ = ["APPEARANCE_BYTES", "describe_rgb", "describe_yuv", "likeness"]

EVEN_DISTANCE = 0.09  # at which two appearances are as likely to be of one person as of two
SAME_DISTANCE = 0.03  # nearer than this proves no more
TRUST = 5.0  # the score for each factor of e in the distance


def describe_rgb(pixels: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """Return the (N, APPEARANCE_BYTES) uint8 appearances of boxes in (H, W, 3) uint8 RGB pixels."""
    red, green, blue = pixels.transpose(2, 0, 1)
    return cpu.compiled()(red, green, blue, True, np.asarray(xyxy, np.float32))


def describe_yuv(planes: Sequence[Any], xyxy: np.ndarray) -> np.ndarray:
    """Return the same from a `Frame`'s planes, on the host or on a card."""
    boxes = np.asarray(xyxy, np.float32)
    if isinstance(planes[0], np.ndarray):
        return cpu.compiled()(*planes, False, boxes)
    return cuda.describe(planes, boxes)


@inline
def likeness(appearance: np.ndarray, other: np.ndarray) -> float:
    """Return how much two appearances speak for being of one person; below 0, against."""
    total = np.int32(0)
    for index in range(APPEARANCE_BYTES):
        step = np.int32(appearance[index]) - np.int32(other[index])
        total = np.int32(total + step * step)
    distance = total / (8 * 255**2)  # from 0 to 1, since each of the four histograms has length 255
    return TRUST * math.log(EVEN_DISTANCE / max(distance, SAME_DISTANCE))
