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
STEPS = 64  # from one bin to the next

# For each grey: its place among the bins, and the steps for 256 of colour. A tint is the same in
# shade, and the dark has little.
_BRIGHTNESS = ((np.sqrt(np.arange(256)) - 3) / 12 * (BRIGHTNESSES - 1) * STEPS).astype(np.int32)
_TINT_SCALE = (256 * 1.6 * (TINTS - 1) * STEPS / (np.arange(256) + 30)).astype(np.int32)

EVEN_DISTANCE = 0.09  # at which two looks are as likely to be of one person as of two
SAME_DISTANCE = 0.03  # nearer than this proves no more
TRUST = 5.0  # the score for each factor of e in the distance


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
    looks, bins = np.empty((len(xyxy), LOOK_BYTES), np.uint8), np.empty(BAND_BYTES, np.int32)
    columns = np.empty(SAMPLES, np.uint32)
    height, width = first.shape
    halved = np.uint32(0 if is_rgb else 1)
    for box in range(len(xyxy)):
        left, top, right, bottom = xyxy[box, 0], xyxy[box, 1], xyxy[box, 2], xyxy[box, 3]
        for sample in range(SAMPLES):
            columns[sample] = _sampled(left, right, 0.25, 0.75, sample, width)
        for band in range(2):
            bins.fill(0)
            for sample in range(SAMPLES):
                y = _sampled(top, bottom, BAND_EDGES[band], BAND_EDGES[band + 1], sample, height)
                for x in columns:
                    at = y >> halved, x >> halved
                    _vote(bins, *_colour(first[y, x], second[at], third[at], is_rgb))
            for index in range(BAND_BYTES):  # roots, so that the distance is Hellinger's
                root = math.sqrt(np.float32(bins[index])) * (255 / (SAMPLES * STEPS))
                looks[box, band * BAND_BYTES + index] = root + 0.5
    return looks


@inline
def _sampled(low: float, high: float, start: float, end: float, sample: int, limit: int) -> Any:
    """Return a pixel between two edges of a box, within the share from `start` to `end`."""
    share = start + (end - start) * (sample + 0.5) / SAMPLES
    return np.uint32(min(max(int(low + share * (high - low)), 0), limit - 1))


@inline
def _colour(first: int, second: int, third: int, is_rgb: bool) -> tuple[Any, Any, Any]:
    """Return a pixel's grey, blue less grey, and red less grey, by BT.601 in 256ths."""
    one, two, three = np.int64(first), np.int64(second), np.int64(third)
    if is_rgb:
        grey = (77 * one + 150 * two + 29 * three) >> 8
        return grey, three - grey, one - grey
    light: Any = 298 * (one - 16) >> 8
    return min(max(light, 0), 255), 516 * (two - 128) >> 8, 409 * (three - 128) >> 8


@inline
def _vote(bins: np.ndarray, grey: int, blue: int, red: int) -> None:
    """Share a pixel between the nearest bins, so that a slight change moves a look slightly."""
    light, lighter = _between(_BRIGHTNESS[np.uint8(grey)], BRIGHTNESSES)
    bins[np.uint8(light)] += STEPS * (STEPS - lighter)
    bins[np.uint8(light + 1)] += STEPS * lighter
    scale, no_tint = _TINT_SCALE[np.uint8(grey)], (TINTS - 1) * STEPS // 2
    row, redder = _between(no_tint + (red * scale >> 8), TINTS)
    column, bluer = _between(no_tint + (blue * scale >> 8), TINTS)
    at = BRIGHTNESSES + row * TINTS + column  # unsigned below, or each index is tested for < 0
    bins[np.uint8(at)] += (STEPS - redder) * (STEPS - bluer)
    bins[np.uint8(at + 1)] += (STEPS - redder) * bluer
    bins[np.uint8(at + TINTS)] += redder * (STEPS - bluer)
    bins[np.uint8(at + TINTS + 1)] += redder * bluer


@inline
def _between(steps: int, bins: int) -> tuple[int, int]:
    """Return the bin below a place, and the steps from there."""
    return divmod(min(max(steps, 0), (bins - 1) * STEPS - 1), STEPS)


@inline
def likeness(look: np.ndarray, other: np.ndarray) -> float:
    """Return how much two looks speak for being of one person; below 0, against."""
    total = np.int32(0)
    for index in range(LOOK_BYTES):
        step = np.int32(look[index]) - np.int32(other[index])
        total = np.int32(total + step * step)
    distance = total / (8 * 255**2)  # from 0 to 1, since each of the four histograms has length 255
    return TRUST * math.log(EVEN_DISTANCE / max(distance, SAME_DISTANCE))
