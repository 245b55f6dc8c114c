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
    """Give each detection, best first, the free person it overlaps most, if by half or more."""
    found = found[np.argsort(-found.confidence, kind="stable")]
    boxes = reshape(found.xyxy)[:, None]
    covered = _intersection(boxes, example.ignore) / np.maximum(_area(boxes), 1e-9)
    person = np.where((covered >= LEAST_OVERLAP).any(axis=1), IGNORED, FALSE)
    overlaps = iou(boxes, reshape(example.boxes))
    for row in np.flatnonzero((overlaps >= LEAST_OVERLAP).any(axis=1)):
        best = overlaps[row].argmax()
        if overlaps[row, best] >= LEAST_OVERLAP:
            person[row] = best
            overlaps[:, best] = 0
    return Matches(example, found[person != IGNORED], person[person != IGNORED])


def reshape(xyxy: np.ndarray, aspect: float = ASPECT) -> np.ndarray:
    """Return boxes with the same centres and heights, and one aspect."""
    x0, y0, x1, y1 = xyxy.astype(np.float64).T
    middle, half = (x0 + x1) / 2, aspect * (y1 - y0) / 2
    return np.stack([middle - half, y0, middle + half, y1], axis=-1)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return intersection over union for (..., 4) boxes that broadcast together."""
    shared = _intersection(first, second)
    return shared / np.maximum(_area(first) + _area(second) - shared, 1e-9)


def _intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sides = np.minimum(first, second)[..., 2:] - np.maximum(first, second)[..., :2]
    return sides.clip(0).prod(axis=-1)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(axis=-1)
