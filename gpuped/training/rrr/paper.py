"""The `rrr-paper` recipe: Felzenszwalb regions, two-ray comparisons, 40 trees of depth 9."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from gpuped.detectors.model import Calibration, Model
from gpuped.detectors.rrr import Rrr
from gpuped.detectors.rrr_regions import MAX_REACH, Classifier, Segmenter
from gpuped.devices import Device
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.batch import Batch
from gpuped.stages.part_maps import CHANNELS, LINK_SCORES
from gpuped.stages.part_scores import WINDOW, Filters
from gpuped.stages.planes import CELLS_PER_HEIGHT, nearest_step
from gpuped.stages.poses.body import EDGE_ONE, SCORE_ONE, root_last
from gpuped.stages.rays import RAY_FEATURES, RAYS
from gpuped.training.chunked import map_with_progress
from gpuped.training.rrr.labels import (
    LabelledRegions,
    PartSprings,
    label_regions,
    learn_layout,
    refuse_adaptation,
    with_masks,
)
from gpuped.training.rrr.scenes import MaskedScene
from gpuped.training.rrr.sklearn_trees import differences, export_trees

TREES, DEPTH = 40, 9
SEGMENTER = Segmenter(felzenszwalb=(300, 0.8, 20))
PAIRS = np.array(list(combinations(range(RAYS), 2)))
BACKGROUND_SAMPLES = 8000
# The paper's Gaussians are in pixels, so it finds people of its training size: these quantiles.
USUAL_HEIGHTS = 0.1, 0.9
CERTAIN = 8000  # the forest's score for a probability of 1
LOG_RANGE = 4  # the part maps hold log probabilities from minus this to 0


def fit(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    *,
    seed: int,
    device: Device,
    progress: Progress,
    base: Model | None = None,
    parts: int = 3,
) -> Rrr:
    """Fit the paper's forest and Gaussian part model to people with masks."""
    refuse_adaptation(base)
    images = map_with_progress(
        lambda example: label_example(example, SEGMENTER, device, parts),
        [*with_masks(examples), *negatives],
        "labelling regions",
        progress,
    )
    return fit_regions(images, SEGMENTER, seed)


def label_example(
    example: Example, segmenter: Segmenter, device: Device, parts: int
) -> LabelledRegions:
    scene = MaskedScene.of(example)
    return label_regions(scene, segmenter.segment(Batch.pack([scene.image], device)), parts)


def fit_regions(images: Sequence[LabelledRegions], segmenter: Segmenter, seed: int) -> Rrr:
    """The quick half of `fit`, which cross-validation can repeat on regions labelled once."""
    layout = learn_layout(images)
    parts = len(layout.offsets)
    features = np.concatenate([image.features for image in images])
    labels = np.concatenate([image.parts for image in images]) % (parts + 1)  # background last
    if len(np.unique(labels)) <= parts:
        raise InputError("every body part, and the background, must cover at least one region")
    background = np.random.default_rng(seed).permutation(np.flatnonzero(labels == parts))
    rows = np.concatenate([np.flatnonzero(labels < parts), background[:BACKGROUND_SAMPLES]])
    learner = ExtraTreesClassifier(
        TREES, max_depth=DEPTH, class_weight="balanced", random_state=seed
    ).fit(differences(features[rows], PAIRS) > 0, labels[rows])
    votes = [tree.tree_.value[:, 0] * CERTAIN / TREES for tree in learner.estimators_]
    forest = export_trees(learner.estimators_, PAIRS, votes, RAY_FEATURES)
    logs = np.log((LINK_SCORES / CERTAIN).clip(np.exp(-LOG_RANGE), 1))
    link = np.rint(255 * (1 + logs / LOG_RANGE)).astype(np.uint8)
    # A part at chance then scores 0.
    bias = round(parts * (np.log(parts + 1) - LOG_RANGE) * SCORE_ONE)
    corners = np.concatenate([image.skeletons[:, -2:, 0] for image in images])
    heights = np.quantile(np.diff(corners), USUAL_HEIGHTS)
    return Rrr(
        steps=tuple(map(nearest_step, heights.tolist())),
        segmenter=segmenter,
        classifier=Classifier(forest, parts, link, (-MAX_REACH, MAX_REACH)),
        body=layout.body(_mean_log_probability(layout), bias),
        calibration=Calibration(slope=1 / SCORE_ONE),
    )


def _mean_log_probability(layout: PartSprings) -> Filters:
    """Filters that average each part's own channel over its slice of the mean box."""
    parts = len(layout.offsets)
    away = np.abs(np.arange(WINDOW) - (WINDOW - 1) / 2)
    window = np.outer(away <= CELLS_PER_HEIGHT / parts / 2, away <= layout.box[2] / EDGE_ONE)
    weights = np.zeros((parts, WINDOW, WINDOW, CHANNELS))
    weights[range(parts), ..., root_last(parts)] = window / window.sum()
    return Filters.rounded(weights * LOG_RANGE * SCORE_ONE / 127)
