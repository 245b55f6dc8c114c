"""Teach an SVM to judge candidates, mining its own mistakes in new samples pass after pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpuped.detectors.channels import Channels
from gpuped.detectors.judge import SvmScorer
from gpuped.detectors.two_stage import TwoStage
from gpuped.errors import InputError
from gpuped.stages.cutouts import cut_out
from gpuped.stages.descriptor import Descriptor, describe_stack
from gpuped.stages.rbf import project_rows, rbf_scores
from gpuped.stages.window import Window
from gpuped.training.samples.augmenter import Augmenter
from gpuped.training.samples.windows import Cutter, as_rows, jittered
from gpuped.training.svm import Fitting, fit_projection, fit_svm

RIGHT_FIT, WRONG_FIT = 0.65, 0.35  # between these, a box is neither
MARGIN = 1.0


@dataclass(frozen=True)
class SvmRecipe:
    channels: Channels = Channels(("hot",))
    window: Window = Window(rows=30, cols=16, person=24, per_width=1.9)
    others: tuple[int, ...] = ()  # channels to describe beside HOT and Haar
    passes: int = 3
    samples: int = 1600  # in each pass
    most: int = 6  # right boxes of each sample, and twice as many wrong ones
    fitting: Fitting = Fitting()


def fit_scorer(
    augmenter: Augmenter,
    before: TwoStage,
    recipe: SvmRecipe,
    seed: Sequence[int],
    base: SvmScorer | None = None,
) -> SvmScorer:
    """Fit to the boxes that `before` finds. `base` lends its projection and its supports."""
    shape = recipe.window.rows, len(recipe.channels), recipe.window.cols
    descriptor = base.descriptor if base else Descriptor.of(shape, others=recipe.others)
    scorer, rng, settings = base, np.random.default_rng(seed), recipe.fitting
    for number in range(recipe.passes):
        work = partial(_describe, before, descriptor, recipe)
        found = augmenter.map_samples(
            recipe.samples, work, (*seed, number), "describing candidates"
        )
        features, is_person = map(np.concatenate, zip(*found, strict=True))
        if not scorer and len(set(is_person)) < 2:
            raise InputError("the SVM needs both people and background; give more or larger images")
        projection = scorer.projection if scorer else fit_projection(features, settings, seed[0])
        features = project_rows(features, np.array([len(features)]), projection)
        chosen = rng.permutation(len(features))
        if scorer:  # what it gets wrong or nearly so, beside the supports that it has
            margins = rbf_scores(features, scorer.svm) * np.where(is_person, 1, -1)
            supports = np.arange(len(scorer.svm.weights)) + len(features)
            features = np.concatenate([features, scorer.svm.supports])
            is_person = np.concatenate([is_person, scorer.svm.weights > 0])
            chosen = np.concatenate([rng.permutation(supports), chosen[margins[chosen] < MARGIN]])
        chosen = chosen[: settings.working_set]
        svm = fit_svm(features[chosen], is_person[chosen], settings)
        scorer = SvmScorer(descriptor, projection, svm)
        augmenter.progress("fitting the SVM", number + 1, recipe.passes)
    assert scorer is not None
    return scorer


def _describe(
    before: TwoStage,
    descriptor: Descriptor,
    recipe: SvmRecipe,
    cutter: Cutter,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the descriptors of some right boxes and some wrong ones, and which are right."""
    sample = cutter.sample
    beside = jittered(sample.people[:1], 0.5, 0.5, rng)  # in case `before` is never wrong
    boxes = rng.permutation(np.concatenate([cutter.found_by(before), beside]))
    fits = sample.nearest(boxes)[1]
    right = boxes[fits >= RIGHT_FIT][: recipe.most]
    wrong = boxes[(fits < WRONG_FIT) & sample.is_known(boxes, fits)][: 2 * recipe.most]
    boxes = np.concatenate([right, wrong])
    is_person = np.arange(len(boxes)) < len(right)
    if not len(boxes):
        return np.empty((0, len(descriptor)), np.uint8), is_person
    [tiles] = cut_out(as_rows(boxes), cutter.batch.sizes, recipe.window, len(boxes))
    integrals = recipe.channels.atlas(cutter.octaves, tiles).integrals[:-1]
    stack = integrals.reshape(len(boxes), -1, *integrals.shape[1:])
    return describe_stack(stack, descriptor), is_person
