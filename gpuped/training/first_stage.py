"""Train the first stage. Each round of trees faces the windows that the rounds before let pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpuped.detectors.channels import Channels
from gpuped.detectors.first_stage import FirstStage, Proposer
from gpuped.detectors.model import LOWEST_SCORE
from gpuped.errors import InputError
from gpuped.stages.cascade.trees import DEPTH, Trees
from gpuped.stages.suppression import Overlap
from gpuped.stages.window import Window
from gpuped.training.boosting import Boosting, TrainingSet, boost, leaves_reached
from gpuped.training.boosting.losses import LOGISTIC, SCORE_ONE
from gpuped.training.boosting.windows import Cutouts
from gpuped.training.box_regression import centred_boxes, regress_boxes
from gpuped.training.samples.augmenter import Augmenter
from gpuped.training.samples.bank import Bank
from gpuped.training.samples.sample import LEAST_HEIGHT
from gpuped.training.samples.windows import Cutter, boxes_of, jittered

MINING_OVERLAP = Overlap(union=0.5, smaller=1.0)
MINING_LOSS = 0.02  # see `FirstRecipe.lost`
MAX_FIT = 0.3  # of a window with any person, for it to count as empty
IS_PERSON, EDGES, NOTES = 0, slice(1, 5), 5  # a cutout's notes; edges are in cells
LEAST_PEOPLE = 8  # cutouts, for a window to be trained


@dataclass(frozen=True)
class WindowRole:
    """A window, and the people that it is to find, by the aspect of their boxes."""

    window: Window
    aspects: tuple[float, float]
    usual: float


WHOLE = WindowRole(Window(rows=16, cols=8, person=12), (0, 0.62), 0.41)
UPPER = WindowRole(Window(rows=12, cols=10, person=8), (0.55, 1.1), 0.7)


def _round(trees: int, rate: float, tried: int = 512) -> Boosting:
    return Boosting(trees, rate, DEPTH, tried=tried, subsample=45_000, block=8)


@dataclass(frozen=True)
class FirstRecipe:
    roles: tuple[WindowRole, ...] = (WHOLE, UPPER)
    levels_per_octave: int = 3
    lead: float = 0.4
    samples: int = 3200  # in each round
    people: int = 2  # copies of each
    most: int = 8  # people of each sample, so that crowds do not drown all else
    empty: int = 32  # windows of each sample
    capacity: int = 250_000  # cutouts for each window
    rounds: tuple[Boosting, ...] = (
        _round(8, 0.8, 6144),
        _round(20, 0.7, 6144),
        _round(32, 0.6, 4096),
        _round(44, 0.5, 4096),
    )
    lost: float = 0.06  # after each tree, the floor stops this share of the training people
    slack: float = 0.0  # log-odds by which the floors of trees added to a base lie lower still
    overlap: Overlap = Overlap(union=0.5, smaller=1.0, span=2 * SCORE_ONE)


def fit_first_stage(
    augmenter: Augmenter, recipe: FirstRecipe, seed: Sequence[int], base: FirstStage | None = None
) -> FirstStage:
    """Train a first stage, or add trees to `base`."""
    trainers = _trainers(recipe, base)
    for number, boosting in enumerate(recipe.rounds):
        for trainer in trainers:
            trainer.forget_empty_windows()
        work = partial(_cut, [(trainer, trainer.miner()) for trainer in trainers], recipe)
        for found in augmenter.map_samples(recipe.samples, work, (*seed, number), "mining windows"):
            for trainer, (cells, notes) in zip(trainers, found, strict=True):
                trainer.bank.add(cells, notes)
        for trainer in trainers:
            trainer.learn(boosting, np.random.default_rng([*seed, number]), augmenter)
    proposers = [
        one for trainer in trainers if (one := trainer.proposer(recipe.lost, recipe.slack))
    ]
    if not proposers:
        raise InputError(
            f"training needs people of {LEAST_HEIGHT} px or more, and some background without them"
        )
    return trainers[0].stage(proposers, base.overlap if base else recipe.overlap)


class _WindowTrainer:
    """One window in training."""

    def __init__(
        self,
        role: WindowRole,
        channels: Channels,
        levels_per_octave: int,
        lead: float,
        capacity: int,
        base: Proposer | None,
    ) -> None:
        self.role, self.channels, self.base = role, channels, base
        self.levels_per_octave, self.lead = levels_per_octave, lead
        self.bank = Bank(capacity, NOTES)
        self.trees = base.trees if base else None  # with floors for mining

    def stage(self, proposers: Sequence[Proposer], overlap: Overlap) -> FirstStage:
        return FirstStage(
            self.channels, tuple(proposers), self.levels_per_octave, overlap, self.lead
        )

    def miner(self) -> FirstStage | None:
        """Return a stage of this window alone, whose boxes are its windows' own."""
        if self.trees is None:
            return None
        boxes = centred_boxes(self.role.window, len(self.channels), self.role.usual)
        return self.stage([Proposer(self.role.window, self.trees, boxes)], MINING_OVERLAP)

    def forget_empty_windows(self) -> None:
        """Keep every person that leaves room for new cutouts, and a quarter of the rest."""
        is_person = self.bank.notes[:, IS_PERSON] == 1
        people = np.flatnonzero(is_person)[: self.bank.capacity * 2 // 5]
        self.bank.keep(np.union1d(people, np.flatnonzero(~is_person)[::4]))

    def learn(self, boosting: Boosting, rng: np.random.Generator, augmenter: Augmenter) -> None:
        bank, window = self.bank, self.role.window
        is_person = bank.notes[:, IS_PERSON] == 1
        if min(is_person.sum(), (~is_person).sum()) < LEAST_PEOPLE:
            return
        cutouts = Cutouts.all(bank.cells, window.cols)
        margins, earlier, offset = np.zeros((bank.count, 1)), self.trees, 0.0
        if earlier:
            margins[:, 0] = _leaves(cutouts, earlier.splits, earlier.leaves).sum(axis=0) / SCORE_ONE
            offset = -(np.median(margins[is_person]) + np.median(margins[~is_person])) / 2
        weights = 1 / np.bincount(is_person)[is_person.astype(np.intp)]
        training_set = TrainingSet(
            cutouts, is_person[:, None], weights, LOGISTIC, is_oblivious=False
        )
        report = partial(augmenter.progress, "fitting windows")
        before = earlier.splits if earlier else None
        splits, leaves = boost(training_set, margins + offset, boosting, rng, report, before)
        leaves = leaves[..., 0]
        leaves[0] = (leaves[0] + offset * SCORE_ONE).clip(-(2**15), 2**15 - 1)
        if earlier:
            splits = np.concatenate([earlier.splits, splits])
            leaves = np.concatenate([earlier.leaves, leaves])
        floors = self._floors(splits, leaves, MINING_LOSS)
        self.trees = Trees(window.rows, window.cols, len(self.channels), splits, leaves, floors)

    def proposer(self, lost: float, slack: float) -> Proposer | None:
        if self.trees is None or (self.base and self.trees is self.base.trees):
            return self.base
        trees = replace(self.trees, floors=self._floors(self.trees.splits, self.trees.leaves, lost))
        if self.base:
            is_added = np.arange(len(trees.floors)) >= len(self.base.trees.floors)
            floors = trees.floors - np.int32(slack * SCORE_ONE) * is_added
            return replace(self.base, trees=replace(trees, floors=floors))
        people = np.flatnonzero(self.bank.notes[:, IS_PERSON])
        cells = self.bank.cells[people, :, :, : trees.cols]
        return Proposer(
            self.role.window, trees, regress_boxes(cells, self.bank.notes[people, EDGES])
        )

    def _floors(self, splits: np.ndarray, leaves: np.ndarray, lost: float) -> np.ndarray:
        people = np.flatnonzero(self.bank.notes[:, IS_PERSON])[-8000:]
        cutouts = Cutouts(self.bank.cells, self.role.window.cols, people)
        running = _leaves(cutouts, splits, leaves).cumsum(axis=0, dtype=np.int32)
        floors = np.quantile(running, lost, axis=1, method="lower").astype(np.int32)
        if self.base:  # whoever passed its trees before still does
            old = self.base.trees.floors
            floors[: len(old)] = np.minimum(floors[: len(old)], old)
        return floors


def _leaves(cutouts: Cutouts, splits: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Return what each tree adds to each cutout's score."""
    return np.take_along_axis(leaves, leaves_reached(cutouts, splits, is_oblivious=False), axis=1)


def _trainers(recipe: FirstRecipe, base: FirstStage | None) -> list[_WindowTrainer]:
    if not base:
        settings = Channels(), recipe.levels_per_octave, recipe.lead
        return [_WindowTrainer(role, *settings, recipe.capacity, None) for role in recipe.roles]
    known = {role.window: role for role in recipe.roles}
    settings = base.channels, base.levels_per_octave, base.lead
    return [
        _WindowTrainer(
            known.get(one.window, replace(WHOLE, window=one.window)),
            *settings,
            recipe.capacity,
            one,
        )
        for one in base.proposers
    ]


def _cut(
    miners: Sequence[tuple[_WindowTrainer, FirstStage | None]],
    recipe: FirstRecipe,
    cutter: Cutter,
    rng: np.random.Generator,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for each window, the cells and notes of some people and some empty places."""
    sample, found = cutter.sample, []
    sides = sample.people[:, 2:] - sample.people[:, :2]
    aspects = sides[:, 0] / sides[:, 1]
    for trainer, miner in miners:
        role = trainer.role
        window, (least, greatest) = role.window, role.aspects
        people = sample.people[(least <= aspects) & (aspects <= greatest)]
        people = rng.permutation(people)[: recipe.most].repeat(recipe.people, axis=0)
        # As far off as the nearest window of the search may be, and a little more.
        places = jittered(people, 0.5 / window.person, 0.33 / trainer.levels_per_octave, rng)
        cell = (places[:, 3:] - places[:, 1:2]) / window.person
        centres = np.tile(places[:, :2] + places[:, 2:], 2) / 2
        edges = (people - centres) / cell + np.tile([window.cols / 2, window.rows / 2], 2)

        if miner:
            empty = boxes_of(
                miner.propose(cutter.octaves, cutter.batch.sizes, cutter.run, LOWEST_SCORE)
            )
        else:
            empty = _random_boxes(cutter, role.usual, recipe.empty, rng)
        empty = rng.permutation(empty)[: 3 * recipe.empty]
        fits = sample.nearest(empty)[1]
        empty = empty[(fits < MAX_FIT) & sample.is_known(empty, fits)][: recipe.empty]
        notes = np.zeros((len(places) + len(empty), NOTES))
        notes[: len(places), IS_PERSON], notes[: len(places), EDGES] = 1, edges
        found.append(
            (cutter.cells(trainer.channels, window, np.concatenate([places, empty])), notes)
        )
    return found


def _random_boxes(
    cutter: Cutter, aspect: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw boxes as the search meets them: small ones most often, and some over the edges."""
    size = np.array(cutter.sample.pixels.shape[1::-1])
    heights = np.minimum(cutter.sample.least / np.sqrt(1 - rng.random((count, 1))), size[1])
    sides = heights * (aspect, 1)
    corners = rng.random((count, 2)) * (size - 0.8 * sides) - 0.1 * sides
    return np.hstack([corners, corners + sides])
