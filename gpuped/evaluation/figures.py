"""Accuracy figures from matched detections. Rates are fractions, not percentages."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.evaluation.coco import coco_aps
from gpuped.evaluation.matching import Matches, match
from gpuped.io.datasets.example import Example

REFERENCE_RATES = np.logspace(-2, 0, 9)  # false boxes per image
CALIBRATION_BINS = np.linspace(0.1, 1, 10)


@dataclass(frozen=True, eq=False)
class Curve:
    """One point for each distinct confidence, taken as the threshold, from the highest down."""

    threshold: np.ndarray
    recall: np.ndarray
    precision: np.ndarray
    false_per_image: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Figures:
    """How well one detector did on one set of images. Each figure is worked out when read."""

    examples: list[Example]
    detections: list[Detections]
    threshold: float = 0.5  # for `recall` and `false_per_image`

    @cached_property
    def matches(self) -> list[Matches]:
        return [match(*pair) for pair in zip(self.examples, self.detections, strict=True)]

    @cached_property
    def people(self) -> int:
        return sum(len(example.boxes) for example in self.examples)

    @cached_property
    def confidence(self) -> np.ndarray:
        """Of every detection that counts."""
        return np.concatenate([image.found.confidence for image in self.matches])

    @cached_property
    def correct(self) -> np.ndarray:
        """Whether each of those found a person."""
        return np.concatenate([image.correct for image in self.matches])

    @cached_property
    def curve(self) -> Curve:
        negated, level = np.unique(-self.confidence, return_inverse=True)
        kept, right = np.bincount(level).cumsum(), np.bincount(level, self.correct).cumsum()
        false_per_image = (kept - right) / len(self.matches)
        return Curve(-negated, right / max(self.people, 1), right / kept, false_per_image)

    @property
    def ap50(self) -> float:
        """The area under the precision envelope, over all points."""
        envelope = np.maximum.accumulate(self.curve.precision[::-1])[::-1]
        return float(np.diff(self.curve.recall, prepend=0) @ envelope)

    @cached_property
    def coco_ap(self) -> float:
        """AP as COCO defines it: over ten IoUs from 0.5 to 0.95, without reshaping."""
        return float(coco_aps(self.examples, self.detections).mean())

    @property
    def miss_rate(self) -> float:
        """The geometric mean of the miss rate at nine rates from 0.01 to 1 false box an image."""
        points = np.searchsorted(self.curve.false_per_image, REFERENCE_RATES + 1e-12, "right")
        missed = 1 - np.append(0, self.curve.recall)[points]
        return float(np.exp(np.log(missed.clip(1e-10)).mean()))

    @property
    def recall(self) -> float:
        """The share of people found at `threshold`."""
        return int(self.correct[self.confidence >= self.threshold].sum()) / max(self.people, 1)

    @property
    def false_per_image(self) -> float:
        """False boxes an image at `threshold`."""
        return int((~self.correct[self.confidence >= self.threshold]).sum()) / len(self.matches)

    @property
    def mean_iou(self) -> float:
        """How closely the correct boxes fit their people, without reshaping."""
        overlaps = np.concatenate([image.iou for image in self.matches])
        return float(overlaps.mean()) if len(overlaps) else 0.0

    @property
    def calibration_error(self) -> float:
        """The expected gap between confidence and precision, in bins 0.1 wide.

        Boxes under 0.1 are left out: they are many and nearly all false, and would hide the rest.
        """
        weights = self.confidence.astype(np.float64) - self.correct
        gaps, _ = np.histogram(self.confidence, CALIBRATION_BINS, weights=weights)
        return float(np.abs(gaps).sum() / max((self.confidence >= CALIBRATION_BINS[0]).sum(), 1))

    def summary(self) -> dict[str, float]:
        """Return the figures as plain numbers, ready for JSON."""
        names = "ap50 coco_ap miss_rate mean_iou calibration_error threshold recall false_per_image"
        counts = {"images": len(self.matches), "people": self.people}
        return counts | {name: round(getattr(self, name), 4) for name in names.split()}

    def __repr__(self) -> str:
        return f"Figures({', '.join(f'{name}={value}' for name, value in self.summary().items())})"


def score(
    examples: Iterable[Example], detections: Iterable[Detections], threshold: float = 0.5
) -> Figures:
    """Score one `Detections` for each example, by the Caltech protocol.

    Pass every box that the detector can give. `threshold` only picks the point at which
    `recall` and `false_per_image` are read.
    """
    examples, detections = list(examples), list(detections)
    if not examples:
        raise InputError("there are no images to score")
    if len(examples) != len(detections):
        raise InputError(f"there are {len(examples)} images, but detections for {len(detections)}")
    return Figures(examples, detections, threshold)
