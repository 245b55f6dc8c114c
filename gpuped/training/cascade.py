"""The recipe of the default detector: boost, mine its mistakes, and boost again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpuped.detectors.cascade import Cascade
from gpuped.detectors.windows import Windows
from gpuped.devices import Device
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.cascade.trees import Trees, pack_splits
from gpuped.stages.suppression import Overlap
from gpuped.training.boosting import SCORE_ONE, Boosting, boost
from gpuped.training.boosting.split_search import leaf_indices
from gpuped.training.box_regression import centred_boxes, regress_boxes
from gpuped.training.samples import LEAST_HEIGHT, Variation, people
from gpuped.training.samples.mining import MAX_IOU, Miner

MINING_OVERLAP = Overlap(union=0.4, smaller=1.0)  # keeps the pieces of a person
JUDGE_TREES = 250  # with this many, a model can tell a bystander from the background


@dataclass(frozen=True)
class Floors:
    """How soon windows drop out. After each tree, the floor stops `lost` of the training people,
    but stays `slack` below the score at which the later trees began undecided."""

    lost: float = 0.03
    slack: float = 1.0


@dataclass(frozen=True)
class CascadeRecipe:
    """The first trees face random windows, and stay: they make most windows drop out at once.
    Each later round mines with the model so far, and fits all the other trees anew."""

    windows: Windows = Windows()
    variation: Variation = Variation()
    people: int = 30_000
    random: int = 30_000
    mined: int = 10_000  # in each round
    first: Boosting = Boosting(24, rate=0.8, features=3072, samples=12_288)
    rounds: tuple[Boosting, ...] = (
        Boosting(96),
        Boosting(256),
        Boosting(512),
        Boosting(768, rate=0.35),
        Boosting(2024, rate=0.25),
    )
    trust: float = 0.5  # in the first trees' score, as the later ones' starting point
    floors: Floors = Floors(lost=0.05, slack=0.1)  # of the result; mining is more patient
    overlap: Overlap = Overlap(union=0.4, smaller=0.65, span=3 * SCORE_ONE // 2)
    mining_overlap: Overlap = MINING_OVERLAP
    max_iou: float = MAX_IOU  # of a mined window with any person


# A camera's frames show the same few people again and again. Half their copies are degraded, and
# the new trees get half their say, or their clothes would be learned. The labels are complete, so
# a box that sits beside a person, the commonest mistake in a crowd, can be mined as a negative.
ADAPTATION = CascadeRecipe(
    variation=Variation(heights=(48, 400), spoilt=0.5, at_edge=0.02),
    people=12_000,
    random=8000,
    mined=6000,
    rounds=(Boosting(96), Boosting(192), Boosting(512, rate=0.25, shrink=0.5)),
    trust=1.0,
    floors=Floors(lost=0.03, slack=1.5),
    mining_overlap=Overlap(union=0.65, smaller=1.0),
    max_iou=0.45,
)


def fit(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    *,
    seed: int,
    device: Device,
    progress: Progress,
    base: Cascade | None = None,
    recipe: CascadeRecipe | None = None,
) -> Cascade:
    """Train a cascade, or adapt `base` by adding trees to it."""
    recipe = recipe or (ADAPTATION if base else CascadeRecipe())
    windows = base.windows if base else recipe.windows
    spoilt = recipe.variation.spoilt
    miner = Miner(windows, examples, negatives, device, progress, spoilt, recipe.max_iou)
    cut = partial(people, windows, examples, device=device, progress=progress)
    positives, _ = cut(recipe.people, recipe.variation, seed=(seed, 0))
    if not len(positives):
        raise InputError(f"no labelled person is as much as {LEAST_HEIGHT} px tall")
    trees = fit_trees(miner, positives, recipe, seed, base.trees if base else None)
    loose = replace(recipe.variation, shift=1.0, zoom=0.09, stretch=0.2)
    samples = cut(recipe.people // 2, loose, seed=(seed, 1))
    boxes = regress_boxes(windows, *samples, base.boxes if base else None)
    return Cascade(windows=windows, trees=trees, boxes=boxes, overlap=recipe.overlap)


def fit_trees(
    miner: Miner,
    positives: np.ndarray,
    recipe: CascadeRecipe,
    seed: int,
    first: Trees | None = None,
) -> Trees:
    """Return a soft cascade."""
    extend = partial(_extend, miner, positives, np.random.default_rng([seed, 2]))
    background = miner.random(recipe.random, (seed, 3))
    if not len(background):
        raise InputError("people fill the labelled images; give some images without people too")
    if first is None:
        first, _ = extend(None, [background], recipe.first, Floors())
    background = background[::4].copy()
    trees, first = first, _weaken(first, recipe.trust)
    hard, convincing = [], None
    for index, boosting in enumerate(recipe.rounds, 1):
        model = Cascade(
            windows=miner.windows,
            trees=trees,
            boxes=centred_boxes(miner.windows),
            overlap=recipe.mining_overlap,
        )
        hard.append(miner.hardest(model, recipe.mined, (seed, 3 + index), convincing))
        floors = recipe.floors if index == len(recipe.rounds) else Floors()
        trees, scores = extend(first, [background, *hard], boosting, floors)
        convincing = int(np.quantile(scores, 0.2)) if len(trees) >= JUDGE_TREES else None
    return trees


def _weaken(trees: Trees, trust: float) -> Trees:
    leaves = np.rint(trees.leaves * trust).astype(np.int16)
    return replace(trees, leaves=leaves, floors=np.floor(trees.floors * trust - 2).astype(np.int32))


def _extend(
    miner: Miner,
    positives: np.ndarray,
    rng: np.random.Generator,
    first: Trees | None,
    negatives: list[np.ndarray],
    boosting: Boosting,
    floors: Floors,
) -> tuple[Trees, np.ndarray]:
    """Fit trees to follow `first`, and set the floors of all. Also return the people's scores."""
    table = _by_corner([positives, *negatives])
    is_person = np.arange(table.shape[-1]) < len(positives)
    margins, middle = np.zeros(len(is_person)), 0.0
    if first:
        margins = sum(_leaf_values(table, first.splits, first.leaves), margins) / SCORE_ONE
        middle = (np.quantile(margins[is_person], 0.2) + np.quantile(margins[~is_person], 0.8)) / 2
    report = partial(miner.progress, f"fitting {boosting.trees} trees")
    splits, leaves = boost(table, is_person, margins - middle, boosting, rng, report)
    highest = np.full(len(leaves), (middle - floors.slack) * SCORE_ONE if first else np.inf)
    if first:
        splits = np.concatenate([first.splits, splits])
        leaves = np.concatenate([first.leaves, leaves])
        highest = np.concatenate([first.floors, highest])

    scores, lowest = np.zeros(len(positives)), []
    for values in _leaf_values(table[..., : len(positives)].copy(), splits, leaves):
        scores += values
        lowest.append(np.quantile(scores, floors.lost, method="lower"))
    rows, channels, cols = miner.windows.shape
    return Trees(
        rows, cols, channels, splits, leaves, np.minimum(lowest, highest).astype("i4")
    ), scores


def _by_corner(groups: list[np.ndarray]) -> np.ndarray:
    """Join groups of samples, with the sample axis last; in blocks, to stay in cache."""
    table = np.empty((*groups[0].shape[1:], sum(map(len, groups))), np.int16)
    done = 0
    for block in (group[at : at + 256] for group in groups for at in range(0, len(group), 256)):
        table[..., done : done + len(block)] = np.moveaxis(block, 0, -1)
        done += len(block)
    return table


def _leaf_values(table: np.ndarray, splits: np.ndarray, leaves: np.ndarray) -> Iterator[np.ndarray]:
    """Yield what each tree adds to each sample's score."""
    flat = table.reshape(-1, table.shape[-1])
    for nodes, values in zip(pack_splits(splits, *table.shape[1:3]), leaves, strict=True):
        yield values[leaf_indices(flat, nodes)]
