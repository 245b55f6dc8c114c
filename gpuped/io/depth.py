"""The one rule that turns deeper pixels into bytes.

Pixels become 16-bit *levels*: integers as they are, and floats in 0 to 1 times 65535. The
histogram of an image's levels then picks a table from levels to bytes. A GPU needs only to count
levels and look them up, so both sides share `check_range` and `byte_table`.
"""

import numpy as np

from gpuped.errors import InputError

LEVELS = 1 << 16
STEP = 257  # levels from one byte value to the next
OUTLIERS = 1000  # one value in this many, at each end, may be a dead or hot pixel
FLOAT_SLACK = 1e-3  # arithmetic on floats in 0 to 1 may end a little outside
STRIP_PIXELS = 1 << 21  # large images are converted in strips, to need no second full copy


def check_range(dtype: np.dtype, low: float, high: float) -> None:
    """Refuse pixels whose least and greatest values leave their meaning in doubt."""
    if not (np.isfinite(low) and np.isfinite(high)):
        raise InputError("the image holds NaN or infinite values")
    if dtype.kind == "f" and not (low >= -FLOAT_SLACK and high <= 1 + FLOAT_SLACK):
        raise InputError(
            f"the range of this float image, {low:g} to {high:g}, is ambiguous; "
            "scale it to 0 to 1, or convert it to uint8"
        )
    if dtype.kind != "f" and not (low >= 0 and high < LEVELS):
        raise InputError(f"integer pixels must lie in 0 to 65535, not {low} to {high}")


def to_levels(values: np.ndarray) -> np.ndarray:
    """Return checked pixels as uint16 levels."""
    if values.dtype.kind in "iu":
        return values.astype(np.uint16, copy=False)
    unit = values.astype(np.float32).clip(0, 1)
    if values.dtype == np.float16:  # too coarse to hit the levels of the bytes that it came from
        return np.rint(unit * 255).astype(np.uint16) * STEP
    return np.rint(unit * (LEVELS - 1)).astype(np.uint16)


def byte_table(histogram: np.ndarray) -> np.ndarray:
    """Return the byte for each of the 65,536 levels, given how often each occurs.

    The full range maps to 0 to 255, so an 8-bit picture in a wider type comes back exactly.
    Finer data that fills under half of the range is stretched to fill it, outliers aside.
    """
    used = np.flatnonzero(histogram)
    low, high = 0, LEVELS - 1
    if used[-1] <= 255:
        high = 255
    elif (used % STEP).any():
        counts = np.cumsum(histogram, dtype=np.int64)
        spare = counts[-1] // OUTLIERS
        first, last = np.searchsorted(counts, [spare + 1, counts[-1] - spare])
        if first == last:
            first, last = used[0], used[-1]
        if 0 < last - first < LEVELS // 2:
            low, high = first, last
    span = high - low
    return (((np.arange(LEVELS) - low) * 255 + span // 2) // span).clip(0, 255).astype(np.uint8)


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    """Apply the rule to a host array of any real type."""
    if pixels.dtype == np.uint8:
        return pixels
    check_range(pixels.dtype, pixels.min(), pixels.max())
    rows = strips(*pixels.shape[:2])
    histogram = np.zeros(LEVELS, np.int64)
    for strip in rows:
        histogram += np.bincount(to_levels(pixels[strip]).ravel(), minlength=LEVELS)
    table = byte_table(histogram)
    result = np.empty(pixels.shape, np.uint8)
    for strip in rows:
        result[strip] = table[to_levels(pixels[strip])]
    return result


def strips(height: int, width: int) -> list[slice]:
    """Split an image's rows into runs of about `STRIP_PIXELS` pixels."""
    step = max(STRIP_PIXELS // width, 1)
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]
