"""The recipe of `fused`: teach an SVM the cascade's mistakes, then weigh the three sources."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from gpuped.detections import Detections
from gpuped.detectors import load_model
from gpuped.detectors.cascade import Cascade
from gpuped.detectors.fused import Fused
from gpuped.detectors.model import Model, Run, Search
from gpuped.detectors.rrr import Rrr
from gpuped.detectors.windows import Windows
from gpuped.devices import CPU, Device
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.evaluation.matching import match
from gpuped.evaluation.protocols import rescaled
from gpuped.io.datasets import Example
from gpuped.stages import channels, hot
from gpuped.stages.batch import Batch
from gpuped.stages.fusion import Blend
from gpuped.stages.rows import PARTS, SCORE, SUBPIXEL, X0
from gpuped.stages.suppression import suppress
from gpuped.training import cascade, rescorer
from gpuped.training.boosting import SCORE_ONE
from gpuped.training.calibration import on_people, search_height
from gpuped.training.chunked import map_with_progress
from gpuped.training.hot_haar import OVERLAP

SECOND = rescorer.SvmRecipe(
    windows=Windows(("hot", "gradient")),
    others=tuple(range(hot.CHANNELS, hot.CHANNELS + channels.CHANNELS)),
)
# The cascade passes fainter candidates than it would report, and several for each person.
PATIENCE, FIRST_OVERLAP = 1.0, replace(cascade.CascadeRecipe().overlap, union=0.6, smaller=1.0)
LEAST_CASES = 5  # of right boxes and of wrong ones, for the weights to be fitted
COPIES = 3  # rescaled, of each held-out image: alone they hold too few hard cases


def fit(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    *,
    seed: int,
    device: Device,
    progress: Progress,
    held: tuple[Sequence[Example], Sequence[Example]],
    base: Fused | None = None,
    using: Sequence[Model] = (),
) -> Fused:
    """Build on a cascade and an RRR model: those in `using`, or else in `base`, or else shipped.

    Adapting `base` adapts its cascade and its SVM. RRR stays as it is, since it needs masks.
    """
    given = {model.method: model for model in using}
    if len(given) < len(using) or not given.keys() <= {Cascade.method, Rrr.method}:
        raise InputError("fused builds on one cascade model, one rrr model, or one of each")
    fitting: dict[str, Any] = {"seed": seed, "device": device, "progress": progress}
    first = given.get(Cascade.method) or (base.first if base else load_model(Cascade.method))
    rrr = given.get(Rrr.method) or (base.rrr if base else load_model(Rrr.method))
    assert isinstance(first, Cascade) and isinstance(rrr, Rrr)
    patience = PATIENCE
    if base and first is base.first:
        first, patience = cascade.fit(examples, negatives, base=first, **fitting), 0
    recipe = rescorer.ADAPTATION if base else SECOND
    second = rescorer.fit_rescorer(
        first, examples, negatives, recipe, base=base.rescorer if base else None, **fitting
    )
    model = Fused(
        first=rescorer.patient(first, patience, FIRST_OVERLAP),
        rescorer=second,
        rrr=rrr,
        blend=Blend(),
        overlap=OVERLAP,
    )
    return replace(model, blend=weigh(*_judged(model, *held, progress)))


def sources(model: Fused, search: Search, example: Example) -> tuple[np.ndarray, np.ndarray]:
    """Return an image's candidate boxes, and their scores in the order of `Blend`'s fields."""
    batch, run = Batch.pack([example.read_image()], CPU), Run(CPU, search)
    boxes, svm = model.score_candidates(batch, run)
    regions = model.rrr.look_up(batch, run, boxes)
    scores = np.column_stack([boxes.data[:, SCORE], svm, regions[:, 0]])
    return boxes.data[:, X0:PARTS] / SUBPIXEL, scores


def weigh(scores: np.ndarray, correct: np.ndarray) -> Blend:
    """Fit a logistic regression. No source may count against a box, and doubt evens them out."""
    if min(correct.sum(), (~correct).sum()) < LEAST_CASES:
        return Blend(own=1.0)
    spread = scores.std(axis=0).clip(1e-3)
    fitted = LogisticRegression(C=0.1).fit((scores - scores.mean(axis=0)) / spread, correct)
    return Blend(*(2 * SCORE_ONE * fitted.coef_[0].clip(0) / spread).clip(max=1e6).tolist())


def _judged(
    model: Fused, examples: Sequence[Example], negatives: Sequence[Example], progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores of the candidates in held-out images, and which are right."""
    copies = [copy for seed in range(COPIES) for copy in rescaled(examples, seed)]
    images = [*examples, *copies, *negatives]
    find = partial(sources, model, Search(search_height(examples)))
    scores, correct = [], []
    candidates = map_with_progress(find, images, "weighing the sources", progress)
    for example, (boxes, three) in zip(images, candidates, strict=True):
        # A second box on one person is wrong, but through no fault that a source could see.
        best = suppress(boxes, three[:, 0], union=OVERLAP.union, smaller=OVERLAP.smaller)
        found = Detections(boxes[best], -np.arange(len(best)))  # the confidence is an index
        if negatives and len(example.boxes):
            found = on_people(example, found)
        judged = match(example, found)
        scores.append(three[best[-judged.found.confidence]])
        correct.append(judged.correct)
    return np.concatenate(scores), np.concatenate(correct)
