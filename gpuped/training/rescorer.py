"""Teach an SVM to tell people from the mistakes of a first stage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuped.detectors.cascade import Cascade
from gpuped.detectors.rescorer import Rescorer
from gpuped.detectors.windows import Windows
from gpuped.devices import Device
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.descriptor import Descriptor, describe_stack
from gpuped.stages.rbf import project_rows
from gpuped.stages.suppression import Overlap
from gpuped.training.boosting import SCORE_ONE
from gpuped.training.cascade import MINING_OVERLAP
from gpuped.training.samples import Variation, people
from gpuped.training.samples.mining import Miner, MiningImage
from gpuped.training.svm import Fitting, fit_projection, fit_svm


@dataclass(frozen=True)
class SvmRecipe:
    windows: Windows = Windows(("hot",))
    others: tuple[int, ...] = ()  # channels to describe beside HOT and Haar
    variation: Variation = Variation(shift=0.7, zoom=0.09)  # as loose as a first stage's boxes
    people: int = 16_000
    mined: int = 30_000
    patience: float = 1.0  # how far the first stage's floors drop, so that it makes more mistakes
    fitting: Fitting = Fitting()


ADAPTATION = SvmRecipe(
    variation=Variation(shift=0.7, zoom=0.09, spoilt=0.5), people=5000, mined=8000
)


@dataclass(frozen=True, kw_only=True)
class _Describer(Miner):
    """Keeps a window's descriptor, which is an eighth the size of its integrals."""

    descriptor: Descriptor

    def cut(self, scenes: Sequence[MiningImage], places: Sequence[np.ndarray]) -> np.ndarray:
        return describe_stack(super().cut(scenes, places), self.descriptor)


def fit_rescorer(
    first: Cascade,
    examples: Sequence[Example],
    negatives: Sequence[Example],
    recipe: SvmRecipe,
    *,
    seed: int,
    device: Device,
    progress: Progress,
    base: Rescorer | None = None,
) -> Rescorer:
    """Fit a rescorer. `base` lends its projection, and its support vectors as further samples."""
    windows = base.windows if base else recipe.windows
    descriptor = base.descriptor if base else Descriptor.of(windows.shape, others=recipe.others)
    positives = describe_stack(
        people(
            windows,
            examples,
            recipe.people,
            recipe.variation,
            seed=(seed, 20),
            device=device,
            progress=progress,
        )[0],
        descriptor,
    )
    # Beside negatives, labelled images give only pieces of people, of which a few are enough.
    sources = examples[::4] if negatives else examples
    miner = _Describer(
        windows,
        sources,
        negatives,
        device,
        progress,
        recipe.variation.spoilt,
        descriptor=descriptor,
    )
    hard = miner.hardest(patient(first, recipe.patience, MINING_OVERLAP), recipe.mined, (seed, 21))
    if len(hard) < len(positives) // 4:
        hard = np.concatenate([hard, miner.random(len(positives) // 4 + 1, (seed, 22))])
    if not (len(positives) and len(hard)):
        raise InputError("the SVM needs both people and background; give more or larger images")
    features = np.concatenate([positives, hard])
    is_person = np.arange(len(features)) < len(positives)

    projection = base.projection if base else fit_projection(features, recipe.fitting, seed)
    features = project_rows(features, np.array([len(features)]), projection)
    if base:
        features = np.concatenate([features, base.svm.supports])
        is_person = np.concatenate([is_person, base.svm.weights > 0])
    svm = fit_svm(features, is_person, recipe.fitting, seed, progress)
    return Rescorer(windows, descriptor, projection, svm)


def patient(cascade: Cascade, patience: float, overlap: Overlap) -> Cascade:
    """Return a cascade whose floors sink by `patience` half log-odds along the way."""
    trees = cascade.trees
    drops = patience * SCORE_ONE * np.minimum(np.arange(len(trees)) / 128, 1)
    trees = replace(trees, floors=trees.floors - drops.astype(np.int32))
    return replace(cascade, trees=trees, overlap=overlap)
