"""Real boosting under the logistic loss, on features that are drawn afresh for every tree.

A window has some 10^8 pairs of rectangles. No table of them would fit a boosting library, so
samples are kept as integrals, and each tree computes and chooses from its own random few hundred.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gpuped.devices.threads import parallel_range
from gpuped.stages.cascade.trees import LEAVES, NODES, SPLIT_COLUMNS, THRESHOLD, pack_splits
from gpuped.training.boosting import split_search
from gpuped.training.boosting.haar_pool import KIND_SHARES, draw_features

SCORE_ONE = 1024  # a score counts half log-odds in 1/SCORE_ONE
RESAMPLE_EVERY = 32  # trees, at the most


@dataclass(frozen=True)
class Boosting:
    trees: int
    rate: float = 0.5
    features: int = 512  # tried for each tree
    samples: int = 6144  # that splits are chosen on; leaves are fitted on all
    kinds: tuple[float, ...] = KIND_SHARES  # of features, as `draw_features` takes them
    shrink: float = 1.0  # of the leaves, once all trees are fitted


def boost(
    integrals: np.ndarray,
    is_person: np.ndarray,
    margins: np.ndarray,
    settings: Boosting,
    rng: np.random.Generator,
    progress: Callable[[int, int], None],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `splits` and `leaves` of new `Trees`.

    `integrals` is (rows + 1, channels, cols + 1, samples), and `margins` holds the half log-odds
    to start from. The two classes start with equal weight.
    """
    corners, channels, pitch, _ = integrals.shape
    table = integrals.reshape(-1, len(is_person))
    signs = np.where(is_person, 1.0, -1.0)
    losses = expit(-2 * signs * margins)
    priors = 1 / np.bincount(is_person, losses)[is_person.astype(np.intp)]
    splits = np.empty((settings.trees, NODES, SPLIT_COLUMNS), np.int16)
    leaves = np.empty((settings.trees, LEAVES), np.int16)
    due = 0
    for tree in range(settings.trees):
        weights = priors * expit(-2 * signs * margins)
        if tree == due:
            due += min(tree // 2 + 2, RESAMPLE_EVERY)  # weights move fastest at first
            chosen, chances = _priority_sample(weights, settings.samples, rng)
            subset = np.empty((len(table), len(chosen)), np.int16)
            parallel_range(split_search.gather, len(table), table, chosen, subset)
        pool = draw_features(
            (corners - 1, channels, pitch - 1), settings.features, rng, settings.kinds
        )
        packed = pack_splits(pool, channels, pitch)
        picks, thresholds = split_search.grow(
            subset, packed, is_person[chosen], weights[chosen] / chances
        )
        splits[tree] = pool[picks]
        splits[tree, :, THRESHOLD] = thresholds
        reached = split_search.leaf_indices(table, pack_splits(splits[tree], channels, pitch))
        mass = np.bincount(2 * reached + is_person, weights, 2 * LEAVES)
        mass += split_search.SMOOTHING * mass.sum()
        leaves[tree] = np.rint(SCORE_ONE * settings.rate * np.log(mass[1::2] / mass[::2]) / 2)
        margins = margins + leaves[tree, reached] / SCORE_ONE
        progress(tree + 1, settings.trees)
    return splits, np.rint(leaves * settings.shrink).astype(np.int16)


def _priority_sample(
    weights: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw about in proportion to weight; return the indices, and the chance that each had."""
    if len(weights) <= count:
        return np.arange(len(weights)), np.ones(len(weights))
    priorities = (weights + 1e-300) / (1 - rng.random(len(weights)))
    bar = np.partition(priorities, -count - 1)[-count - 1]
    chosen = np.flatnonzero(priorities > bar)
    return chosen, np.minimum((weights[chosen] + 1e-300) / bar, 1)
