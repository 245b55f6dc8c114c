"""The features that boosting chooses from: sums of channel rectangles, and their differences."""

import numpy as np

from gpuped.stages.cascade.trees import MINUS, PLUS, SPLIT_COLUMNS, TALL, THRESHOLD, UNSIGNED

SUM, EDGE, NEARBY, MIRROR, CROSS = range(5)
KIND_SHARES = (0.3, 0.3, 0.15, 0.1, 0.15)
SIZE_ODDS = (0.47, 0.57)  # that a rectangle stops growing at each cell, down and across
MAX_SIZE = (12, 8)
UNSIGNED_SHARE = 0.4  # of differences


def draw_features(
    shape: tuple[int, int, int],
    count: int,
    rng: np.random.Generator,
    shares: tuple[float, ...] = KIND_SHARES,
) -> np.ndarray:
    """Draw splits, without thresholds, for a window of (rows, channels, cols).

    A feature is a rectangle's sum, alone or less that of: its neighbour (a Haar edge), a rectangle
    nearby, its mirror image across the window, or itself in another channel.
    """
    rows, channels, cols = shape
    window = np.array([rows, cols])
    kind = rng.choice(len(shares), (count, 1), p=shares)
    size = np.minimum(rng.geometric(SIZE_ODDS, (count, 2)), np.minimum(MAX_SIZE, window // 2))
    room = window - size
    # Across the window, favour the middle, where the person is.
    place = np.stack([rng.random(count), rng.beta(1.6, 1.6, count)], axis=1)
    plus = np.minimum(place * (room + 1), room).astype(np.int64)
    step = size * np.eye(2, dtype=np.int64)[rng.integers(2, size=count)]
    step *= rng.choice((-1, 1), (count, 1))
    minus = np.select(
        [kind == EDGE, kind == NEARBY, kind == MIRROR],
        [plus + step, plus + rng.integers(-6, 7, (count, 2)), plus * (1, -1) + room * (0, 1)],
        plus,
    ).clip(0, room)

    splits = np.zeros((count, SPLIT_COLUMNS), np.int16)
    channel, other = rng.integers(channels, size=(2, count))
    splits[:, PLUS], splits[:, PLUS + 1 : MINUS] = channel, plus
    splits[:, MINUS] = np.where(kind[:, 0] == CROSS, other, channel)
    splits[:, MINUS + 1 : TALL], splits[:, TALL:THRESHOLD] = minus, size
    splits[(splits[:, PLUS:MINUS] == splits[:, MINUS:TALL]).all(axis=1), MINUS] = -1
    splits[:, UNSIGNED] = rng.random(count) < UNSIGNED_SHARE
    return splits
