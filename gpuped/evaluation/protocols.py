"""Ways to test on a small dataset: cross-validation, and images rescaled at random."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from PIL import Image

from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.evaluation import Figures, Progress, default_threshold, detect_all, score, silent
from gpuped.io.datasets import Example

SCALES = 0.44, 1.46


def split_folds(
    examples: Sequence[Example], folds: int, seed: int = 0
) -> list[tuple[list[Example], list[Example]]]:
    """Return each fold's training and test images. One fold for each image is leave-one-out.

    Video frames stay in runs, so that few test frames have a neighbour among the training ones.
    """
    photos = {
        photo: index for index, photo in enumerate(dict.fromkeys(e.original for e in examples))
    }
    if not 2 <= folds <= len(photos):
        raise InputError(f"{len(photos)} images cannot be split into {folds} folds")
    fold_of = np.arange(len(photos)) * folds // len(photos)
    if not any(example.video for example in examples):
        fold_of = np.random.default_rng(seed).permutation(fold_of)
    fold_of = fold_of[[photos[example.original] for example in examples]]
    return [
        (
            list(compress(examples, fold_of != fold)),
            list(compress(examples, fold_of == fold)),
        )
        for fold in range(folds)
    ]


def cross_validate(
    examples: Sequence[Example],
    fit: Callable[[list[Example]], Any],
    folds: int = 5,
    *,
    seed: int = 0,
    progress: Progress = silent,
    **search: Any,
) -> Figures:
    """Test each image with a detector that `fit` made without it, and score all boxes together.

    Boxes of different folds are ranked by confidence, so `fit` should calibrate.
    """
    found: dict[Example, Detections] = {}
    thresholds = []
    for done, (training, test) in enumerate(split_folds(examples, folds, seed)):
        progress("folds", done, folds)
        detector = fit(training)
        found.update(zip(test, detect_all(detector, test, **search), strict=True))
        thresholds.append(default_threshold(detector))
    return score(examples, [found[example] for example in examples], float(np.mean(thresholds)))


def rescaled(examples: Sequence[Example], seed: int = 0) -> list[Example]:
    """Resize each image by its own factor, log-uniform from 0.44 to 1.46.

    In a set whose people are all of one size, this takes away the gain from guessing that size.
    """
    low, high = np.log(SCALES)
    factors = np.exp(np.random.default_rng(seed).uniform(low, high, len(examples)))
    return [_resized(*pair) for pair in zip(examples, factors.tolist(), strict=True)]


def _resized(example: Example, factor: float) -> Example:
    height, width = (max(round(side * factor), 1) for side in example.size)
    stretch = np.array((width / example.size[1], height / example.size[0]) * 2, np.float32)

    def resize(read: Callable[[], np.ndarray], how: Image.Resampling) -> Callable[[], np.ndarray]:
        return lambda: np.array(Image.fromarray(read()).resize((width, height), how))

    read_masks = example.read_masks
    return replace(
        example,
        size=(height, width),
        read_image=resize(example.read_image, Image.Resampling.BILINEAR),
        boxes=example.boxes * stretch,
        ignore=example.ignore * stretch,
        read_masks=resize(read_masks, Image.Resampling.NEAREST) if read_masks else None,
    )
