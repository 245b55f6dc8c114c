"""The bins of an appearance, and the pixels that vote in them."""

from typing import Any

import numpy as np

BRIGHTNESSES, TINTS = 7, 5  # bins; a colour has two tints, red and blue
BAND_BYTES = BRIGHTNESSES + TINTS * TINTS
BAND_EDGES = (0.125, 0.5, 0.92)  # down the box, leaving out the head and the feet
APPEARANCE_BYTES = 2 * BAND_BYTES
SAMPLES = 8  # each way in a band, over the middle half of the box's width
STEPS = 64  # from one bin to the next

# Where in a box its samples lie, in SHARE_UNITs of its side: across, and down each band.
SHARE_UNIT = 4096
_STARTS, _ENDS = np.array([(0.25, 0.75), BAND_EDGES[:2], BAND_EDGES[1:]]).T[..., None]
_SHARES = _STARTS + (_ENDS - _STARTS) * (np.arange(SAMPLES) + 0.5) / SAMPLES
SHARES = np.rint(SHARE_UNIT * _SHARES).astype(np.int32)

# For each grey: its place among the bins, and the steps for 256 of colour. A tint is the same in
# shade, and the dark has little.
BRIGHTNESS_STEPS = ((np.sqrt(np.arange(256)) - 3) / 12 * (BRIGHTNESSES - 1) * STEPS).astype(
    np.int32
)
TINT_SCALE = (256 * 1.6 * (TINTS - 1) * STEPS / (np.arange(256) + 30)).astype(np.int32)

CONSTANTS: dict[str, Any] = {
    name: value
    for name, value in globals().items()
    if name[0].isupper() and isinstance(value, int | np.ndarray)
}
"""Those above, for the kernel."""
