"""Measure detectors against labelled images."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import Any

import gpuped
from gpuped.detections import Detections
from gpuped.evaluation.figures import Figures, score
from gpuped.io.datasets import Data, Example, read_datasets

__all__ = ["Figures", "detect_all", "evaluate", "score"]

Progress = Callable[[str, int, int], None]  # step, done, total
BATCH_PIXELS = 8_000_000


def silent(step: str, done: int, total: int) -> None:
    """Show no progress."""


def detect_all(
    detector: Any, examples: Sequence[Example], progress: Progress = silent, **search: Any
) -> list[Detections]:
    """Return every box that survives suppression, holding few images in memory at a time."""
    found: list[Detections] = []
    batch, pixels = [], 0
    for example in examples:
        batch.append(example.read_image())
        pixels += example.size[0] * example.size[1]
        if pixels >= BATCH_PIXELS or len(found) + len(batch) == len(examples):
            found += detector.detect_batch(batch, threshold=0, **search)
            batch, pixels = [], 0
            progress("detecting", len(found), len(examples))
    return found


def evaluate(
    detector: Any,
    data: Data,
    *,
    classes: Iterable[str] | None = None,
    progress: Progress = silent,
    **search: Any,
) -> Figures:
    """Run a detector on labelled images, and score it.

    Parameters
    ----------
    detector : Detector, str or path
        A detector, or a model to load. Any object with a like `detect_batch` will do.
    data : path, or list of paths or of Example
        Labelled images. Of a dataset in parts, the test or else the validation part is read.
    classes : list of str, optional
        The classes that count as people; by default "person" and "pedestrian".
    **search
        `min_height` and `max_height`, for the detector.
    """
    examples = read_datasets(data, classes, "test")
    if isinstance(detector, str | PathLike):
        detector = gpuped.load(detector)
    found = detect_all(detector, examples, progress, **search)
    return score(examples, found, default_threshold(detector))


def default_threshold(detector: Any) -> float:
    """Return a gpuped detector's own threshold, and one half for any other."""
    return detector.model.calibration.threshold if hasattr(detector, "model") else 0.5
