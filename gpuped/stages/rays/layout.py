"""The directions of the rays, and the logarithms that their lengths are given in."""

import numpy as np

RAYS = 32
RAY_FEATURES = RAYS + 1  # the rays, and then their mean
MAX_STEPS = 4095  # a longer ray stops here
OCTAVE = 256  # log lengths are in these parts of a doubling
SLOPE_BITS = 16
UNUSED = -(2**15)  # the mean ray of a slot that holds no region
MAX_DISTANCE = 2**31 - 2  # squared, from a centroid; so that it fits half of a 64-bit key
NO_CENTRE = 2**63 - 1

_angles = 2 * np.pi * np.arange(RAYS) / RAYS
DIRECTIONS = np.stack([np.sin(_angles), -np.cos(_angles)], axis=1)
"""Unit (x, y) vectors: the first points up, and the rest follow clockwise."""

_major = np.abs(DIRECTIONS).max(axis=1, keepdims=True)
# For each ray: a step's x and y, one of which is a whole pixel, and the log of its length.
STEPS = np.rint(
    np.hstack([DIRECTIONS / _major * (1 << SLOPE_BITS), -OCTAVE * np.log2(_major)])
).astype(np.int32)
LOGS = np.rint(OCTAVE * np.log2(np.arange(MAX_STEPS + 1).clip(1))).astype(np.int16)
