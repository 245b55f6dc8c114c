"""Train a judge's trees on the very candidates that the stages before it pass on.

The refining trees learn first. The scoring trees then learn to tell refined boxes that hug a person
from those that miss: pieces of one, boxes beside one, and background. The loose boxes in between
are left out; trees cannot ignore a shift, and would waste themselves on those. Each round brings
new samples, of which the windows that the trees so far get wrong are kept.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from gpuped.detectors.channels import Channels
from gpuped.detectors.judge import Judge
from gpuped.detectors.two_stage import TwoStage
from gpuped.stages.deep_trees import DeepTrees, Ensemble
from gpuped.stages.fusion import Blend
from gpuped.stages.suppression import Overlap
from gpuped.stages.window import Window
from gpuped.training.boosting import Boosting, TrainingSet, boost
from gpuped.training.boosting.losses import EDGES, LOGISTIC, SCORE_ONE, Loss
from gpuped.training.boosting.windows import Cutouts
from gpuped.training.samples.augmenter import Augmenter
from gpuped.training.samples.bank import Bank
from gpuped.training.samples.sample import fit_between
from gpuped.training.samples.windows import Cutter, jittered

# A cutout's notes: its box, the nearest person's, its target, and its log-odds so far.
BOX, PERSON, TARGET, MARGIN, NOTES = slice(0, 4), slice(4, 8), 8, 9, 10
REFINABLE = 0.45  # the least fit of a box that the refiner should move onto its person
UNCLEAR = -1  # the target of a box that neither hugs nor misses
CROWD_WEIGHTS = 0.4, 1.6  # of a person in a crowd, and alone: a few crowds hold most people
SURE_PULL, LEAST_CHANCE = 0.1, 0.05  # a new cutout with less pull is kept in proportion


@dataclass(frozen=True)
class JudgeRecipe:
    channels: Channels
    window: Window
    refining: Boosting
    rounds: tuple[Boosting, ...]
    samples: int  # in each round
    capacity: int  # cutouts
    blend: Blend
    overlap: Overlap
    floor: float  # log-odds, for the running score
    bar: float  # log-odds, for the blended score
    sure: float | None = None  # log-odds, from which a box is not judged
    most: int = 56  # candidates of each sample
    people: int = 10  # of each sample, whose own boxes are candidates too, moved a little
    fits: tuple[float, float] = (0.45, 0.72)  # the most of a miss, and the least of a hug


def fit_judge(
    augmenter: Augmenter,
    before: TwoStage,
    recipe: JudgeRecipe,
    seed: Sequence[int],
    base: Judge | None = None,
) -> Judge:
    """Train a judge for the boxes that `before` finds, or add trees to `base`."""
    judge = base or Judge(
        channels=recipe.channels,
        window=recipe.window,
        blend=recipe.blend,
        overlap=recipe.overlap,
        bar=round(recipe.bar * SCORE_ONE),
        sure=None if recipe.sure is None else round(recipe.sure * SCORE_ONE),
    )
    bank, rng = Bank(recipe.capacity, NOTES), np.random.default_rng(seed)
    scoring, refining = (
        (base.trees.scoring, base.trees.refining) if base and base.trees else (None, None)
    )
    report = partial(augmenter.progress, "fitting a judge")
    for number, boosting in enumerate(recipe.rounds):
        if number:
            bank.thin(_worth(bank.notes), recipe.capacity // 2, rng)
        work = partial(_cut, before, judge, recipe, number > 0)
        for found in augmenter.map_samples(
            recipe.samples, work, (*seed, number), "judging candidates"
        ):
            bank.add(*found)
            if bank.is_full:
                break
        cutouts, notes = Cutouts.all(bank.cells, judge.window.cols), bank.notes
        if not number:
            training_set = _refining_training_set(cutouts, notes, judge.window)
            shifts = _predict(refining, training_set.cutouts, EDGES)
            refining = _extend(refining, training_set, shifts, recipe.refining, rng, report)
            notes[:, TARGET] = _targets(refining, cutouts, notes, judge.window, recipe)
            bank.keep(np.flatnonzero(notes[:, TARGET] != UNCLEAR))
            cutouts, notes = Cutouts.all(bank.cells, judge.window.cols), bank.notes
        training_set = TrainingSet(cutouts, notes[:, TARGET, None].copy(), bank.weights, LOGISTIC)
        margins = notes[:, MARGIN, None].copy()
        scoring = _extend(scoring, training_set, margins, boosting, rng, report)
        notes[:, MARGIN] = margins[:, 0]
        assert refining is not None
        floor = round(recipe.floor * SCORE_ONE)
        judge = replace(judge, trees=DeepTrees(*judge.shape, scoring, refining, floor))
    return judge


def _refining_training_set(cutouts: Cutouts, notes: np.ndarray, window: Window) -> TrainingSet:
    near = np.flatnonzero(fit_between(notes[:, BOX], notes[:, PERSON]) >= REFINABLE)
    boxes, people = notes[near, BOX], notes[near, PERSON]
    return TrainingSet(
        cutouts[near], (people - boxes) / _frames(boxes, window), np.ones(len(near)), EDGES
    )


def _extend(
    earlier: Ensemble | None,
    training_set: TrainingSet,
    predictions: np.ndarray,
    boosting: Boosting,
    rng: np.random.Generator,
    report: Callable[[int, int], None],
) -> Ensemble:
    if earlier is None:
        return Ensemble(*boost(training_set, predictions, boosting, rng, report))
    boosting = replace(boosting, depth=earlier.depth)
    splits, leaves = boost(training_set, predictions, boosting, rng, report, earlier.splits)
    return Ensemble(
        np.concatenate([earlier.splits, splits]), np.concatenate([earlier.leaves, leaves])
    )


def _cut(
    before: TwoStage,
    judge: Judge,
    recipe: JudgeRecipe,
    is_choosy: bool,
    cutter: Cutter,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the cells, notes and weights of one sample's cutouts."""
    sample = cutter.sample
    found = rng.permutation(cutter.found_by(before))[: 2 * recipe.most]
    own = jittered(
        rng.permutation(sample.people)[: recipe.people].repeat(2, axis=0), 0.03, 0.07, rng, 0.03
    )
    boxes = np.concatenate([own, found])
    people, fits = sample.nearest(boxes)
    taken = np.flatnonzero(sample.is_known(boxes, fits))[: len(own) + recipe.most]
    fewest, most = CROWD_WEIGHTS
    weights = np.where(
        fits[taken] >= 0.5, max(most / max(len(sample.people) / 2, 1) ** 0.6, fewest), 1.0
    )
    cells = np.ascontiguousarray(cutter.cells(judge.channels, judge.window, boxes[taken]))
    notes = np.zeros((len(taken), NOTES))
    notes[:, BOX], notes[:, PERSON] = boxes[taken], people[taken]
    if judge.trees:
        cutouts = Cutouts.all(cells, judge.window.cols)
        notes[:, TARGET] = _targets(judge.trees.refining, cutouts, notes, judge.window, recipe)
        notes[:, MARGIN] = _predict(judge.trees.scoring, cutouts, LOGISTIC)[:, 0]
    if not is_choosy:
        return cells, notes, weights
    chances = np.clip(_worth(notes) / SURE_PULL, LEAST_CHANCE, 1)
    kept = (rng.random(len(chances)) < chances) & (notes[:, TARGET] != UNCLEAR)
    return cells[kept], notes[kept], (weights / chances)[kept]


def _targets(
    refining: Ensemble, cutouts: Cutouts, notes: np.ndarray, window: Window, recipe: JudgeRecipe
) -> np.ndarray:
    boxes, (low, high) = notes[:, BOX], recipe.fits
    refined = boxes + _predict(refining, cutouts, EDGES) * _frames(boxes, window)
    fits = fit_between(refined, notes[:, PERSON])
    return np.select([fits <= low, fits >= high], [0, 1], UNCLEAR)


def _worth(notes: np.ndarray) -> np.ndarray:
    """Return how much cutouts can still teach: their pull, and their curvature."""
    chances = expit(notes[:, MARGIN])
    return np.abs(notes[:, TARGET] - chances) + chances * (1 - chances)


def _predict(trees: Ensemble | None, cutouts: Cutouts, loss: Loss) -> np.ndarray:
    if trees is None:
        return np.zeros((len(cutouts), len(loss.views[0])))
    return cutouts.sums(trees.splits, trees.leaves) / loss.unit


def _frames(boxes: np.ndarray, window: Window) -> np.ndarray:
    """Return (N, 1): the height of each box's frame."""
    return ((boxes[:, 2:] - boxes[:, :2]) * (window.per_width, 1)).max(axis=1, keepdims=True)
