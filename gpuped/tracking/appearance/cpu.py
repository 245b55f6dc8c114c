"""Appearances from pixels on the host."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock

from gpuped.devices.jit import inline, jit
from gpuped.tracking.appearance.layout import (
    APPEARANCE_BYTES,
    BAND_BYTES,
    BRIGHTNESS_STEPS,
    BRIGHTNESSES,
    SAMPLES,
    SHARE_UNIT,
    SHARES,
    STEPS,
    TINT_SCALE,
    TINTS,
)


@cache
def compiled() -> Any:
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
    appearances, bins = (
        np.empty((len(xyxy), APPEARANCE_BYTES), np.uint8),
        np.empty(BAND_BYTES, np.int32),
    )
    columns = np.empty(SAMPLES, np.uint32)
    height, width = first.shape
    halved = np.uint32(0 if is_rgb else 1)
    for box in range(len(xyxy)):
        left, top, right, bottom = xyxy[box, 0], xyxy[box, 1], xyxy[box, 2], xyxy[box, 3]
        for sample in range(SAMPLES):
            columns[sample] = _sampled(left, right, SHARES[0, sample], width)
        for band in range(2):
            bins.fill(0)
            for sample in range(SAMPLES):
                y = _sampled(top, bottom, SHARES[1 + band, sample], height)
                for x in columns:
                    at = y >> halved, x >> halved
                    _vote(bins, *_colour(first[y, x], second[at], third[at], is_rgb))
            for index in range(BAND_BYTES):  # roots, so that the distance is Hellinger's
                root = math.sqrt(np.float32(bins[index])) * np.float32(255 / (SAMPLES * STEPS))
                appearances[box, band * BAND_BYTES + index] = root + np.float32(0.5)
    return appearances


@inline
def _sampled(low: Any, high: Any, share: int, limit: int) -> Any:
    """Return the pixel that lies a share of the way between two edges of a box."""
    place = low + np.float32(share / SHARE_UNIT) * (high - low)
    return np.uint32(min(max(int(place), 0), limit - 1))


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
    """Share a pixel between the nearest bins, so that a slight change moves the counts slightly."""
    light, lighter = _between(BRIGHTNESS_STEPS[np.uint8(grey)], BRIGHTNESSES)
    bins[np.uint8(light)] += STEPS * (STEPS - lighter)
    bins[np.uint8(light + 1)] += STEPS * lighter
    scale, no_tint = TINT_SCALE[np.uint8(grey)], (TINTS - 1) * STEPS // 2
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
