"""Measure detectors against labelled images."""

from collections.abc import Callable, Sequence
from typing import Any

from gpuped.detections import Detections
from gpuped.evaluation.figures import Figures, score
from gpuped.io.datasets.example import Example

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
    detector: Any, examples: Sequence[Example], *, progress: Progress = silent, **search: Any
) -> Figures:
    """Run a detector on labelled images and score it. `search` is `min_height`, `max_height`."""
    found = detect_all(detector, examples, progress, **search)
    return score(examples, found, detector.model.calibration.threshold)
