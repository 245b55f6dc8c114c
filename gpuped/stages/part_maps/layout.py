"""The channels of a part map, and the tables that fill them."""

from functools import cache

import numpy as np

from gpuped.stages.planes import CELLS_PER_HEIGHT, band_height

# Body parts; outlines by orientation; likely people's outlines by the way they face; all outlines.
PART_CHANNELS = 3
BINS = 6
FIRST_FACING = PART_CHANNELS + BINS
TOTAL = FIRST_FACING + BINS  # while cells are being summed, this channel counts their pixels
CHANNELS = TOTAL + 1
MIRRORED = [  # the channel that each becomes when the picture is flipped left to right
    *range(PART_CHANNELS),
    *(PART_CHANNELS + -turn % BINS for turn in range(BINS)),
    *(FIRST_FACING + (BINS // 2 - turn) % BINS for turn in range(BINS)),
    TOTAL,
]

GAINS = PART_CHANNELS + 1  # bytes of a region's verdict: on each part, and on the whole person

LINK_SIZE = 1024  # entries of the table from a forest's score to a byte, with 0 in the middle
LINK_SHIFT = 4

# An outline code is 0, or 1 + (rank · 9 + gy + 4) · 9 + gx + 4: the Sobel response to "is in
# another region", at the coarsest level where it is not zero. Ranks count levels about the middle.
RANKS = 8
MIDDLE_RANK = 3
CODES = 1 + RANKS * 81

WEIGHT_BITS = 5  # of the triangular window, which spans two cells
LONGEST = 1023  # outline in one channel of a cell; one straight crossing is about 512
ROOTS = np.rint(127 * np.sqrt(np.linspace(0, 1, LONGEST + 1))).astype(np.int8)


def first_rank(levels: int) -> int:
    """Return the rank of the finest level, so that a single level counts as a middling one."""
    return MIDDLE_RANK - (levels - 1) // 2


@cache
def outline_table(bands: range) -> np.ndarray:
    """Return (bands, CODES, CHANNELS) uint8: what a pixel with each code adds to each channel."""
    gy, gx = np.mgrid[-4:5, -4:5].reshape(2, -1, 1)
    angle, magnitude = np.arctan2(gy, gx), np.minimum(np.hypot(gx, gy) / 4, 1)
    shares = []
    for period in (np.pi, 2 * np.pi):
        offset = (angle / period * BINS - np.arange(BINS) + BINS / 2) % BINS - BINS / 2
        shares.append(np.maximum(1 - np.abs(offset), 0) * magnitude)
    # The outlines of regions far smaller than a person are texture, and count for less.
    cells = np.array([band_height(band) for band in bands]) / CELLS_PER_HEIGHT
    sides = 32 * np.sqrt(3.0) ** (np.arange(RANKS) - MIDDLE_RANK)
    strength = np.clip((np.log2(sides / cells[:, None]) + 1.5) / 5, 0, 1)
    table = np.full((len(bands), CODES, CHANNELS), 255, np.uint8)
    table[:, 0, PART_CHANNELS:TOTAL] = 0
    outlines = np.rint(255 * strength[:, :, None, None] * np.hstack(shares) + 1e-6)
    table[:, 1:, PART_CHANNELS:TOTAL] = outlines.reshape(len(bands), CODES - 1, 2 * BINS)
    return table
