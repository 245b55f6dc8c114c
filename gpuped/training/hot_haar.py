"""The recipe of `hot-haar`: boosted trees propose and place boxes, and the paper's SVM judges."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpuped.detectors.cascade import Cascade
from gpuped.detectors.hot_haar import HotHaar
from gpuped.detectors.judge import Judge
from gpuped.detectors.model import Model
from gpuped.detectors.two_stage import TwoStage
from gpuped.devices import Device
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.fusion import Blend
from gpuped.training import cascade
from gpuped.training.blending import blended
from gpuped.training.boosting.losses import SCORE_ONE
from gpuped.training.samples.augmenter import Augmenter
from gpuped.training.svm_judge import SvmRecipe, fit_scorer

BEFORE = cascade.CascadeRecipe(judges=(cascade.QUICK,))
SVM = SvmRecipe()
SVM_ADAPTATION = SvmRecipe(passes=1, samples=600)

Held = tuple[Sequence[Example], Sequence[Example]]


def fit(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    *,
    seed: int,
    device: Device,
    progress: Progress,
    held: Held,
    base: HotHaar | None = None,
    using: Sequence[Model] = (),
) -> HotHaar:
    """Train every stage, or take all but the SVM from a cascade in `using`, or adapt `base`."""
    if len(using) > 1 or not all(isinstance(model, Cascade) for model in using):
        raise InputError("hot-haar builds on one cascade model")
    fitting: dict[str, Any] = {"seed": seed, "device": device, "progress": progress}
    if using:
        [given] = using
        assert isinstance(given, Cascade)
        before = TwoStage(first=given.first, judges=given.judges[:1])
    elif base:
        before = cascade.fit(examples, negatives, base=without_last(base), **fitting)
    else:
        before = cascade.fit(examples, negatives, recipe=BEFORE, **fitting)
    augmenter = Augmenter(examples, negatives, BEFORE.augmentation, progress)
    last = svm_judge(augmenter, before, SVM, seed, base)
    provenance = {"built_on": [model.provenance for model in using]} if using else {}
    model = HotHaar(first=before.first, judges=(*before.judges, last), provenance=provenance)
    return blended(model, Augmenter(*held, BEFORE.augmentation, progress), (seed, 11))


def without_last(model: TwoStage) -> TwoStage:
    return TwoStage(first=model.first, judges=model.judges[:-1])


def svm_judge(
    augmenter: Augmenter, before: TwoStage, recipe: SvmRecipe, seed: int, base: TwoStage | None
) -> Judge:
    """Return a last judge that has only an SVM, or else `base`'s with its SVM adapted."""
    if base:
        last = base.judges[-1]
        recipe = replace(SVM_ADAPTATION, channels=last.channels, window=last.window)
        return replace(last, scorer=fit_scorer(augmenter, before, recipe, (seed, 10), last.scorer))
    return Judge(
        channels=recipe.channels,
        window=recipe.window,
        scorer=fit_scorer(augmenter, before, recipe, (seed, 10)),
        blend=Blend(own=0.5, svm=SCORE_ONE),
        overlap=cascade.THOROUGH.overlap,
    )
