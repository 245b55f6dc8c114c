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


def mutate(splits: np.ndarray, shape: tuple[int, int, int], rng: np.random.Generator) -> np.ndarray:
    """Return splits that differ a little from these: in place, in size, or in their channels."""
    rows, channels, cols = shape
    splits, count, window = splits.copy(), len(splits), np.array([rows, cols])

    def nudges(share: float) -> np.ndarray:
        return rng.choice((-1, 0, 1), (count, 2), p=(share / 2, 1 - share, share / 2))

    size = np.clip(splits[:, TALL:THRESHOLD] + nudges(0.3), 1, np.minimum(MAX_SIZE, window // 2))
    splits[:, TALL:THRESHOLD], together = size, nudges(0.4)
    for corner in (slice(PLUS + 1, MINUS), slice(MINUS + 1, TALL)):
        splits[:, corner] = np.clip(splits[:, corner] + together + nudges(0.2), 0, window - size)
    is_recast = rng.random(count) < 0.2
    is_paired = splits[:, PLUS] == splits[:, MINUS]
    splits[is_recast, PLUS] = rng.integers(channels, size=is_recast.sum())
    splits[is_paired, MINUS] = splits[is_paired, PLUS]
    splits[(splits[:, PLUS:MINUS] == splits[:, MINUS:TALL]).all(axis=1), MINUS] = -1
    return splits
