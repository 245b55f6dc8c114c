"""The one rule that turns deeper pixels into bytes.

Pixels become 16-bit *levels*: integers as they are, and floats in 0 to 1 times 65535. The
histogram of an image's levels then picks the *band* of them that is stretched over the bytes.
`stages/pixels/kernels.cu` does the same for images on a GPU.
"""

import numpy as np

from gpuped.errors import InputError

LEVELS = 1 << 16
STEP = 257  # levels from one byte value to the next
OUTLIERS = 1000  # one value in this many, at each end, may be a dead or hot pixel
CORE = 10  # the core of an image's values leaves out one in this many at each end
LEAST_REACH = 256  # levels; distances from the core are in *reaches*: its width, or this
APART = 8  # an extreme level stands apart if no other is within one part in this many of a reach
FAR = 8  # reaches from the core, past which values are no part of the scene
TAIL = 2  # reaches from the core, past which a warm object does not dim the rest any further
RULE = {name: value for name, value in globals().items() if name.isupper()}
"""The constants above, for kernels."""

FLOAT_SLACK = 1e-3  # arithmetic on floats in 0 to 1 may end a little outside
STRIP_PIXELS = 1 << 21  # large images are converted in strips, to need no second full copy

Band = tuple[int, int]
"""The lowest and the highest level."""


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


def choose_band(histogram: np.ndarray) -> Band:
    """Return the levels that become 0 and 255, given how often each of the 65,536 occurs.

    The full range is kept, so that an 8-bit picture in a wider type comes back exactly, unless
    the data is finer than that and its scene fills under half of the range.
    """
    used = np.flatnonzero(histogram)
    if used[-1] <= 255:
        return 0, 255
    if (used % STEP).any():
        low, high = _scene(histogram.cumsum(), (int(used[0]), int(used[-1])))
        if 0 < high - low < LEVELS // 2:
            return low, high
    return 0, LEVELS - 1


def _scene(counts: np.ndarray, used: Band) -> Band:
    """Return the band of the scene itself, given the running sums of the histogram.

    A fill of zeros and a saturated patch each stand apart on one extreme level, at any size.
    Rows of telemetry, a fire or the sun are small, and lie far from the core of the values.
    """
    lowest, highest = used
    if highest - lowest < 2 or counts[highest - 1] == counts[lowest]:
        return used
    core_low, core_high = _trimmed(counts, (lowest + 1, highest - 1), CORE)
    reach = max(core_high - core_low, LEAST_REACH)
    next_low, next_high = np.searchsorted(
        counts, [counts[lowest] + 1, counts[highest - 1]]
    ).tolist()
    has_fill = lowest < max(core_low - reach, next_low - reach // APART)
    has_glare = highest > min(core_high + reach, next_high + reach // APART)
    near = (
        max(lowest + has_fill, core_low - FAR * reach),
        min(highest - has_glare, core_high + FAR * reach),
    )
    low, high = _trimmed(counts, near, OUTLIERS)
    if low == high:
        return used
    return max(low, core_low - TAIL * reach), min(high, core_high + TAIL * reach)


def _trimmed(counts: np.ndarray, band: Band, share: int) -> Band:
    """Narrow a band by one in `share` of its values at each end."""
    below, above = counts[band[0] - 1] if band[0] else 0, counts[band[1]]
    spare = (above - below) // share
    low, high = np.searchsorted(counts, [below + spare + 1, above - spare]).tolist()
    return low, high


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    """Apply the rule to a host array of any real type."""
    if pixels.dtype == np.uint8:
        return pixels
    check_range(pixels.dtype, pixels.min(), pixels.max())
    rows = strips(*pixels.shape[:2])
    histogram = np.zeros(LEVELS, np.int64)
    for strip in rows:
        histogram += np.bincount(to_levels(pixels[strip]).ravel(), minlength=LEVELS)
    low, high = choose_band(histogram)
    span = high - low
    table = (((np.arange(LEVELS) - low).clip(0, span) * 255 + span // 2) // span).astype(np.uint8)
    result = np.empty(pixels.shape, np.uint8)
    for strip in rows:
        result[strip] = table[to_levels(pixels[strip])]
    return result


def strips(height: int, width: int) -> list[slice]:
    """Split an image's rows into runs of about `STRIP_PIXELS` pixels."""
    step = max(STRIP_PIXELS // width, 1)
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]
