"""The buckets that keep suppression near linear: only boxes that share one can overlap."""

from collections.abc import Sequence

import numpy as np

from gpuped.stages.batch import Size
from gpuped.stages.rows import SUBPIXEL

BUCKETS = 64  # along each side of an image
LEAST_SIDE = 32  # pixels
RATIO_ONE = 1024


def bucket_sides(sizes: Sequence[Size]) -> np.ndarray:
    """Return the log₂ of the side of each image's buckets, in the units of a candidate's box."""
    sides = [max(LEAST_SIDE, -(-max(size) // BUCKETS)) * SUBPIXEL for size in sizes]
    return np.array([(side - 1).bit_length() for side in sides], np.int32)
