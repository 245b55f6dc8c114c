"""What a person looks like: histograms of the brightness and colour of their top and their legs."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock

from gpuped.devices.jit import inline, jit

BRIGHTNESSES, TINTS = 7, 5  # bins; a colour has two tints, red and blue
BAND_BYTES = BRIGHTNESSES + TINTS * TINTS
BAND_EDGES = (0.125, 0.5, 0.92)  # down the box, leaving out the head and the feet
LOOK_BYTES = 2 * BAND_BYTES
SAMPLES = 8  # each way in a band, over the middle half of the box's width

EVEN_DISTANCE = 0.09  # at which two looks are as likely to be of one person as of two
SAME_DISTANCE = 0.03  # nearer than this proves no more


def describe_rgb(pixels: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """Return the (N, LOOK_BYTES) uint8 looks of boxes in (H, W, 3) uint8 RGB pixels."""
    red, green, blue = pixels.transpose(2, 0, 1)
    return _compiled()(red, green, blue, True, np.asarray(xyxy, np.float32))


def describe_yuv(planes: Sequence[np.ndarray], xyxy: np.ndarray) -> np.ndarray:
    """Return the same from a video's Y, U and V, of which the last two are half size."""
    return _compiled()(*planes, False, np.asarray(xyxy, np.float32))


@cache
def _compiled() -> Any:
    """Return `_describe` compiled once for any strides, so that no camera has to wait for more."""
    plane, boxes = (types.Array(kind, 2, "A", readonly=True) for kind in (types.u1, types.f4))
    with global_compiler_lock:
        if not _describe.signatures:
            _describe.compile((plane, plane, plane, types.boolean, boxes))
            _describe.disable_compile()
    return _describe


@jit
def _describe(
    first: np.ndarray, second: np.ndarray, third: np.ndarray, is_rgb: bool, xyxy: np.ndarray
) -> np.ndarray:
    looks, bins = np.empty((len(xyxy), LOOK_BYTES), np.uint8), np.empty(BAND_BYTES)
    height, width = first.shape
    halved = 0 if is_rgb else 1
    for box in range(len(xyxy)):
        left, top, right, bottom = xyxy[box, 0], xyxy[box, 1], xyxy[box, 2], xyxy[box, 3]
        for band in range(2):
            bins.fill(0.0)
            start, end = BAND_EDGES[band], BAND_EDGES[band + 1]
            for row in range(SAMPLES):
                down = start + (end - start) * (row + 0.5) / SAMPLES
                y = min(max(int(top + down * (bottom - top)), 0), height - 1)
                for column in range(SAMPLES):
                    across = 0.25 + 0.5 * (column + 0.5) / SAMPLES
                    x = min(max(int(left + across * (right - left)), 0), width - 1)
                    at = y >> halved, x >> halved
                    _vote(bins, *_colour(first[y, x], second[at], third[at], is_rgb))
            for index in range(BAND_BYTES):  # roots, so that the distance is Hellinger's
                looks[box, band * BAND_BYTES + index] = 255 * math.sqrt(bins[index]) / SAMPLES + 0.5
    return looks


@inline
def _colour(first: int, second: int, third: int, is_rgb: bool) -> tuple[float, float, float]:
    """Return a pixel's grey, blue less grey, and red less grey."""
    if is_rgb:
        grey = 0.299 * first + 0.587 * second + 0.114 * third
        return grey, third - grey, first - grey
    return max(1.164 * (first - 16.0), 0.0), 2.017 * (second - 128.0), 1.596 * (third - 128.0)


@inline
def _vote(bins: np.ndarray, grey: float, blue: float, red: float) -> None:
    """Share a pixel between the nearest bins, so that a slight change moves a look slightly."""
    light, lighter = _between((math.sqrt(grey) - 3) / 12, BRIGHTNESSES)
    bins[light] += 1 - lighter
    bins[light + 1] += lighter
    scale = 1.6 / (grey + 30)  # a tint is the same in shade, and the dark has little
    row, redder = _between(0.5 + red * scale, TINTS)
    column, bluer = _between(0.5 + blue * scale, TINTS)
    at = BRIGHTNESSES + row * TINTS + column
    bins[at] += (1 - redder) * (1 - bluer)
    bins[at + 1] += (1 - redder) * bluer
    bins[at + TINTS] += redder * (1 - bluer)
    bins[at + TINTS + 1] += redder * bluer


@inline
def _between(value: float, bins: int) -> tuple[int, float]:
    """Return the bin below a value from 0 to 1, and the share of the bin above."""
    place = min(max(value, 0.0), 0.9999) * (bins - 1)
    return int(place), place - int(place)


@inline
def likeness(look: np.ndarray, other: np.ndarray) -> float:
    """Return how much two looks speak for being of one person; below 0, against."""
    total = np.int32(0)
    for index in range(LOOK_BYTES):
        step = np.int32(look[index]) - np.int32(other[index])
        total = np.int32(total + step * step)
    distance = total / (8 * 255**2)  # from 0 to 1, since each of the four histograms has length 255
    return math.log(EVEN_DISTANCE / max(distance, SAME_DISTANCE))
