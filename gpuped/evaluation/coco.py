"""Average precision as COCO defines it."""

from collections.abc import Sequence

import numpy as np

from gpuped.detections import Detections
from gpuped.evaluation.matching import FALSE, IGNORED, assign, iou, share_inside
from gpuped.io.datasets.example import Example

OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
BOXES_PER_IMAGE = 100


def coco_aps(examples: Sequence[Example], detections: Sequence[Detections]) -> np.ndarray:
    """Return the AP at each of `OVERLAPS`. Ignore regions act as COCO's crowds."""
    confidences, verdicts = [], []
    for example, found in zip(examples, detections, strict=True):
        found = found[np.argsort(-found.confidence, kind="stable")[:BOXES_PER_IMAGE]]
        boxes = found.xyxy[:, None].astype(np.float64)
        overlaps, crowds = iou(boxes, example.boxes), share_inside(boxes, example.ignore)
        confidences.append(found.confidence)
        verdicts.append([assign(overlaps, crowds, least) for least in OVERLAPS])
    order = np.argsort(-np.concatenate(confidences), kind="stable")
    people = max(sum(len(example.boxes) for example in examples), 1)
    aps = []
    for verdict in np.concatenate(verdicts, axis=1)[:, order]:
        right = np.cumsum(verdict[verdict != IGNORED] != FALSE)
        precision = np.append(right / np.arange(1, len(right) + 1), 0)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        aps.append(envelope[np.searchsorted(right / people, RECALLS)].mean())
    return np.array(aps)
