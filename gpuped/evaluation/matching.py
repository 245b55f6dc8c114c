"""Which detections are right, by the Caltech protocol (Dollár et al., 2012)."""

from dataclasses import dataclass

import numpy as np

from gpuped.detections import Detections
from gpuped.io.datasets.example import Example

ASPECT = 0.41  # width over height
LEAST_OVERLAP = 0.5
FALSE, IGNORED = -1, -2


@dataclass(frozen=True, eq=False)
class Matches:
    """One image's detections, less those in ignore regions, best first."""

    example: Example
    found: Detections
    person: np.ndarray  # (N,) the row of `example.boxes` that each found, or FALSE

    @property
    def correct(self) -> np.ndarray:
        return self.person != FALSE

    @property
    def iou(self) -> np.ndarray:
        """The IoU of each correct box with its person, neither reshaped."""
        people = self.example.boxes[self.person[self.correct]]
        return iou(self.found.xyxy[self.correct], people)


def match(example: Example, found: Detections) -> Matches:
    """Match one image's detections to its people, after reshaping both."""
    found = found[np.argsort(-found.confidence, kind="stable")]
    boxes = reshape(found.xyxy)[:, None]
    person = assign(iou(boxes, reshape(example.boxes)), share_inside(boxes, example.ignore))
    return Matches(example, found[person != IGNORED], person[person != IGNORED])


def assign(overlaps: np.ndarray, ignored: np.ndarray, least: float = LEAST_OVERLAP) -> np.ndarray:
    """Give each detection in turn the free person it overlaps most, or else IGNORED or FALSE.

    `overlaps` is (detections, people) and `ignored` is (detections, ignore regions).
    """
    person = np.where((ignored >= least).any(axis=1), IGNORED, FALSE)
    free = np.ones(overlaps.shape[1], bool)
    for row in np.flatnonzero((overlaps >= least).any(axis=1)):
        best = (overlaps[row] * free).argmax()
        if free[best] and overlaps[row, best] >= least:
            person[row], free[best] = best, False
    return person


def reshape(xyxy: np.ndarray, aspect: float = ASPECT) -> np.ndarray:
    """Return boxes with the same centres and heights, and one aspect."""
    x0, y0, x1, y1 = xyxy.astype(np.float64).T
    middle, half = (x0 + x1) / 2, aspect * (y1 - y0) / 2
    return np.stack([middle - half, y0, middle + half, y1], axis=-1)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return intersection over union for (..., 4) boxes that broadcast together."""
    shared = _intersection(first, second)
    return shared / np.maximum(_area(first) + _area(second) - shared, 1e-9)


def share_inside(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Return how much of each box lies in each region, for (..., 4) arrays that broadcast."""
    return _intersection(boxes, regions) / np.maximum(_area(boxes), 1e-9)


def _intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sides = np.minimum(first, second)[..., 2:] - np.maximum(first, second)[..., :2]
    return sides.clip(0).prod(axis=-1)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(axis=-1)
