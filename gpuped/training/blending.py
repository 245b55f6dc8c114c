"""Weigh the last judge's sources against each other, on images that none of them has seen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from sklearn.linear_model import LogisticRegression

from gpuped.detectors.two_stage import TwoStage
from gpuped.stages.deep_trees import REJECTED
from gpuped.stages.fusion import Blend
from gpuped.stages.rows import PARTS, SCORE, SUBPIXEL, X0
from gpuped.training.boosting.losses import SCORE_ONE
from gpuped.training.samples.augmenter import Augmenter
from gpuped.training.samples.windows import Cutter

RIGHT_FIT, WRONG_FIT = 0.6, 0.4
LEAST_CASES = 5  # of right boxes and of wrong ones, for the weights to be fitted
SAMPLES_PER_IMAGE, MAX_SAMPLES = 4, 1600


Blended = TypeVar("Blended", bound=TwoStage)


def blended(model: Blended, held: Augmenter, seed: Sequence[int]) -> Blended:
    """Return the model with new weights.

    The samples include night, thermal and cut-off people.
    """
    count = min(SAMPLES_PER_IMAGE * (len(held.examples) + len(held.negatives)), MAX_SAMPLES)
    found = held.map_samples(count, partial(_cases, model), seed, "weighing the sources")
    scores, correct = map(np.concatenate, zip(*found, strict=True))
    if min(correct.sum(), (~correct).sum()) < LEAST_CASES:
        return model
    judge = replace(model.judges[-1], blend=weigh(scores, correct))
    return replace(model, judges=(*model.judges[:-1], judge))


def weigh(scores: np.ndarray, correct: np.ndarray) -> Blend:
    """Fit a logistic regression. No source may count against a box, and doubt evens them out."""
    spread = scores.std(axis=0).clip(1e-3)
    fitted = LogisticRegression(C=0.1).fit((scores - scores.mean(axis=0)) / spread, correct)
    return Blend(*(SCORE_ONE * fitted.coef_[0].clip(0) / spread).clip(max=1e6).tolist())


def _cases(
    model: TwoStage, cutter: Cutter, _: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the clear cases' scores, in the order of `Blend`'s fields, and which are right."""
    octaves, batch, run = cutter.octaves, cutter.batch, cutter.run
    rows = TwoStage(first=model.first, judges=model.judges[:-1]).find_in(octaves, batch, run)
    opinions = model.judges[-1].examine(octaves, batch.sizes, rows, run)
    regions = model.ask_regions(batch, run, rows)
    sources = (
        rows.data[:, SCORE],
        opinions.svm,
        None if regions is None else regions[:, 0],
        opinions.trees,
    )
    scores = np.column_stack([np.zeros(len(rows.data)) if one is None else one for one in sources])
    boxes = rows.data[:, X0:PARTS] / SUBPIXEL
    fits = cutter.sample.nearest(boxes)[1]
    is_clear = (fits >= RIGHT_FIT) | ((fits < WRONG_FIT) & cutter.sample.is_known(boxes, fits))
    is_clear &= scores[:, -1] != REJECTED
    return scores[is_clear], fits[is_clear] >= RIGHT_FIT
