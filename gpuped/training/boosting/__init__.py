"""Gradient boosting on features that are drawn afresh as it goes.

A window has some 10^8 pairs of rectangles, and no table of them would fit a boosting library. So
trees are grown a block at a time. A block draws a pool of features, half of them small changes to
those that the block before chose, and picks its splits on the cutouts that now matter most. Its
leaves are then fitted on all the cutouts.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuped.stages.cascade.trees import SPLIT_COLUMNS, THRESHOLD
from gpuped.training.boosting.growing import grow
from gpuped.training.boosting.haar_pool import draw_features, mutate
from gpuped.training.boosting.losses import Loss
from gpuped.training.boosting.sampling import priority_sample
from gpuped.training.boosting.windows import Cutouts

MAX_STEP = 3.0  # of one leaf, before the rate
BRANCHING = np.array([0, 0, 1, 1, 2, 3, 2, 3], np.uint8)  # from the root's, left and right answers


@dataclass(frozen=True)
class Boosting:
    trees: int
    rate: float = 0.2
    depth: int = 6
    pool: int = 6144  # features drawn for a block
    tried: int = 640  # of those, for each tree
    subsample: int = 20_000  # windows that splits are chosen on
    block: int = 64  # trees, at the most
    smoothing: float = 0.001  # of all curvature, granted to each leaf: no pure sliver can win


@dataclass(frozen=True)
class TrainingSet:
    """What to learn: row for row, cutouts of a bank, their targets and their weights."""

    cutouts: Cutouts
    targets: np.ndarray  # (cutouts, outputs)
    weights: np.ndarray
    loss: Loss
    is_oblivious: bool = True  # else its trees are the soft cascade's, of depth 2


def boost(
    training_set: TrainingSet,
    predictions: np.ndarray,
    settings: Boosting,
    rng: np.random.Generator,
    progress: Callable[[int, int], None],
    earlier: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the splits and leaves of new trees, and add their sums to `predictions` in place.

    `earlier` holds the splits of the trees that these follow.
    """
    splits, leaves, done = list[np.ndarray](), [], 0
    while done < settings.trees:
        count = min(settings.trees - done, settings.block, done + 2)  # pulls move fastest at first
        if earlier is not None and len(earlier) >= 2 * settings.block:
            count = min(settings.trees - done, settings.block)
        parents = splits[-1] if splits else earlier
        splits.append(_choose_splits(training_set, predictions, count, settings, parents, rng))
        for reached in leaves_reached(training_set.cutouts, splits[-1], training_set.is_oblivious):
            reached = reached.astype(np.intp)
            values = _newton_step(
                training_set.loss,
                predictions,
                training_set.targets,
                training_set.weights,
                reached,
                settings,
            )
            leaves.append(np.rint(values * training_set.loss.unit).astype(np.int16))
            predictions += (leaves[-1] / training_set.loss.unit)[reached]
        done += count
        progress(done, settings.trees)
    return np.concatenate(splits), np.stack(leaves)


def leaves_reached(cutouts: Cutouts, splits: np.ndarray, is_oblivious: bool) -> np.ndarray:
    """Return, as (trees, cutouts), the leaf that each cutout reaches in each tree."""
    answers = cutouts.answers(splits)
    return answers if is_oblivious else BRANCHING[answers]


def _choose_splits(
    training_set: TrainingSet,
    predictions: np.ndarray,
    count: int,
    settings: Boosting,
    parents: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    loss, shape = training_set.loss, training_set.cutouts.shape
    pulls, curvatures = loss.derivatives(predictions, training_set.targets)
    worth = np.abs(pulls).sum(axis=1)
    worth += curvatures * (worth.sum() / curvatures.sum() / 2)
    chosen, chances = priority_sample(training_set.weights * worth, settings.subsample, rng)
    weights = training_set.weights[chosen] / chances
    targets, predictions = training_set.targets[chosen], predictions[chosen]

    pool = draw_features(shape, settings.pool, rng)
    if parents is not None:
        recent = parents[-settings.block :].reshape(-1, SPLIT_COLUMNS)
        pool[::2] = mutate(recent[rng.integers(len(recent), size=len(pool[::2]))], shape, rng)
    bins, tops = training_set.cutouts[chosen].binned(pool)
    nodes = settings.depth if training_set.is_oblivious else 2**settings.depth - 1
    splits = np.empty((count, nodes, SPLIT_COLUMNS), np.int16)
    for tree, turn in enumerate(rng.integers(len(loss.views)) + np.arange(count)):
        pulls, curvatures = loss.derivatives(predictions, targets)
        pulls = (pulls * loss.views[turn % len(loss.views)]).sum(axis=1)
        tried = rng.permutation(len(pool))[: settings.tried]
        picks, cuts, reached = grow(
            bins,
            tried,
            pulls * weights,
            curvatures * weights,
            settings.depth,
            settings.smoothing,
            training_set.is_oblivious,
        )
        splits[tree] = pool[picks]
        splits[tree, :, THRESHOLD] = tops[picks, cuts]
        predictions += _newton_step(loss, predictions, targets, weights, reached, settings)[reached]
    return splits


def _newton_step(
    loss: Loss,
    predictions: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    reached: np.ndarray,
    settings: Boosting,
) -> np.ndarray:
    """Return a tree's (leaves, outputs) values."""
    pulls, curvatures = loss.derivatives(predictions, targets)
    leaves = 2**settings.depth
    mass = np.bincount(reached, curvatures * weights, leaves)
    sums = np.column_stack([np.bincount(reached, pull * weights, leaves) for pull in pulls.T])
    steps = sums / (mass + settings.smoothing * mass.sum())[:, None]
    return settings.rate * steps.clip(-MAX_STEP, MAX_STEP)
