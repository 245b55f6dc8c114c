"""The recipe of `fused`: a more patient conv-hot, then a judge with trees, an SVM and RRR."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpuped.detectors import load_model
from gpuped.detectors.cascade import Cascade
from gpuped.detectors.channels import Channels
from gpuped.detectors.close_ups import CloseUps
from gpuped.detectors.conv_hot import ConvHot
from gpuped.detectors.fused import Fused
from gpuped.detectors.model import Model
from gpuped.detectors.network_stage import NetworkStage
from gpuped.detectors.rrr import Rrr
from gpuped.detectors.rrr_regions import Segmenter
from gpuped.detectors.two_stage import TwoStage
from gpuped.devices import Device
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages import channels, hot
from gpuped.stages.fusion import Blend
from gpuped.stages.planes import nearest_step
from gpuped.stages.superpixels import SHRINK, Hierarchy
from gpuped.stages.suppression import KEEP_ALL, Overlap
from gpuped.stages.window import Window
from gpuped.training import cascade, conv_hot
from gpuped.training.blending import blended
from gpuped.training.boosting.losses import SCORE_ONE
from gpuped.training.hot_haar import Held, svm_judge, without_last
from gpuped.training.judges import fit_judge
from gpuped.training.samples.augmenter import Augmenter
from gpuped.training.svm import Fitting
from gpuped.training.svm_judge import SvmRecipe, fit_scorer

CHANNELS, WINDOW = Channels(("hot", "gradient")), Window(rows=30, cols=14, person=25, per_width=2.1)
TREES = replace(
    cascade.THOROUGH,
    channels=CHANNELS,
    window=WINDOW,
    rounds=cascade.THOROUGH.rounds[:3],
    samples=8000,
    capacity=280_000,
)
SVM = SvmRecipe(
    CHANNELS,
    WINDOW,
    others=tuple(range(hot.CHANNELS, hot.CHANNELS + channels.CHANNELS)),
    fitting=Fitting(components=256, working_set=8000),
)
# The network also searches the mirrored picture, and sees a close-up of every box.
OVERLAP = replace(conv_hot.SUPPORTED, penalty=3 * SCORE_ONE // 2)
CLOSE_UPS = CloseUps(conv_hot.CLOSE_UPS.framing, margin=2 * SCORE_ONE)
# Beside a network RRR decides little, so it cuts the picture at a quarter of its size, not a half.
COARSER, LEAST_STEP = 2, nearest_step(64)
# Its proposals hold few second boxes and no flood, so the last judge drops none of them.
AFTER_NETWORK: dict[str, Any] = {"overlap": KEEP_ALL, "floor": -30.0, "bar": -20.0}
# The blend is fitted to clear cases, and on odd poses the network is right far more often than the
# rest. Its weight is so many times the fitted one, and a box gains at most so much.
TRUST, MOST_GAIN = 6.0, SCORE_ONE // 2
LEAST_OWN = 0.25  # the fitted weight counts as this at least
# A cascade searches more levels, and passes fainter candidates, and several for each person.
LEVELS_PER_OCTAVE, PATIENCE, FIRST_UNION = 5, 1.0, 0.6
LAST_OVERLAP, BAR = Overlap(union=0.8, smaller=1.0), round(-3.75 * SCORE_ONE)


def fit(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    *,
    seed: int,
    device: Device,
    progress: Progress,
    held: Held,
    base: Fused | None = None,
    using: Sequence[Model] = (),
) -> Fused:
    """Build on a conv-hot and an RRR model: those in `using`, or else in `base`, or else shipped.

    A cascade may stand in for conv-hot, which gives a model with no network. Adapting `base` adapts
    its earlier stages and its SVM. RRR stays as it is, since it needs masks.
    """
    starts = [model for model in using if isinstance(model, ConvHot | Cascade)]
    regions = [model for model in using if isinstance(model, Rrr)]
    if max(len(starts), len(regions)) > 1 or len(starts) + len(regions) < len(using):
        raise InputError(
            "fused builds on one conv-hot or cascade model, one rrr model, or one of each"
        )
    rrr = regions[0] if regions else base.rrr if base else load_model(Rrr.method)
    assert isinstance(rrr, Rrr)
    if base and not starts:
        before = _adapted(base, examples, negatives, seed=seed, device=device, progress=progress)
    else:
        start = starts[0] if starts else load_model(ConvHot.method)
        assert isinstance(start, TwoStage)
        before = patient(start)

    augmenter = Augmenter(examples, negatives, conv_hot.AUGMENTATION, progress)
    has_network = isinstance(before.first, NetworkStage)
    if base:
        last = svm_judge(augmenter, before, SVM, seed, base)
    else:
        trees = replace(TREES, **AFTER_NETWORK) if has_network else TREES
        last = fit_judge(augmenter, before, trees, (seed, 9))
        last = replace(last, scorer=fit_scorer(augmenter, before, SVM, (seed, 10)))
    provenance = {"built_on": [before.provenance]} if before.provenance else {}
    rrr = coarse(rrr) if has_network else rrr
    model = Fused(first=before.first, judges=(*before.judges, last), rrr=rrr, provenance=provenance)
    model = blended(model, Augmenter(*held, conv_hot.AUGMENTATION, progress), (seed, 11))
    return trusting(model) if has_network else model


def coarse(rrr: Rrr) -> Rrr:
    """Return an RRR model that segments fewer pixels, unless it already does or cannot."""
    if rrr.segmenter.shrink != SHRINK or rrr.steps[1] < LEAST_STEP:
        return rrr
    usual = rrr.segmenter.hierarchy
    areas, thresholds = (
        tuple(max(value // COARSER, 1) for value in values)
        for values in (usual.areas, usual.thresholds)
    )
    segmenter = Segmenter(Hierarchy(areas, thresholds, COARSER * SHRINK))
    return replace(rrr, segmenter=segmenter, steps=(max(rrr.steps[0], LEAST_STEP), rrr.steps[1]))


def trusting(model: Fused) -> Fused:
    """Keep the network's scale of scores, so that the last judge need not see hopeless boxes."""
    *earlier, last = model.judges
    own, *others = last.blend.weights
    svm, regions, trees = (weight / (TRUST * max(own, LEAST_OWN)) for weight in others)
    judge = replace(last, blend=Blend(1.0, svm, regions, trees, MOST_GAIN))
    return replace(model, judges=(*earlier, judge))


def _adapted(base: Fused, *data: Sequence[Example], **options: Any) -> TwoStage:
    """Adapt the stages before the last judge."""
    if isinstance(base.first, NetworkStage):
        earlier = ConvHot(first=base.first, judges=base.judges[:-1])
        return conv_hot.fit(*data, base=earlier, **options)
    return cascade.fit(*data, base=without_last(base), **options)


def patient(model: TwoStage) -> TwoStage:
    """Return a model that misses fewer people, and leaves more for a later judge to settle."""
    if isinstance(model.first, NetworkStage):
        thorough = replace(model.first, overlap=OVERLAP, close_ups=CLOSE_UPS, mirrors=True)
        return replace(model, first=thorough, judges=())
    proposers = []
    for proposer in model.first.proposers:
        trees = proposer.trees
        drops = PATIENCE * SCORE_ONE * np.minimum(np.arange(1, len(trees) + 1) / 32, 1)
        trees = replace(trees, floors=trees.floors - drops.astype(np.int32))
        proposers.append(replace(proposer, trees=trees))
    levels = max(model.first.levels_per_octave, LEVELS_PER_OCTAVE)
    overlap = replace(model.first.overlap, union=FIRST_UNION)
    first = replace(
        model.first, proposers=tuple(proposers), levels_per_octave=levels, overlap=overlap
    )
    judges = [replace(judge, bar=BAR) for judge in model.judges]
    if judges:  # a cascade from a version 1 file has none
        judges[-1] = replace(judges[-1], overlap=LAST_OVERLAP)
    return replace(model, first=first, judges=tuple(judges))
