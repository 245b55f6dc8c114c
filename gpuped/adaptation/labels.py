"""Sort each frame's boxes into people, background, and doubtful places that training ignores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from gpuped.adaptation.background import Foreground
from gpuped.adaptation.perspective import Perspective
from gpuped.detections import Detections
from gpuped.evaluation.matching import iou, share_inside
from gpuped.stages.batch import Size

STILL = 0.1  # a box with less than this share of changed pixels holds only background


class Labels(NamedTuple):
    people: np.ndarray  # (N, 4)
    doubtful: np.ndarray


def own_labels(
    found: Sequence[Detections], foregrounds: Sequence[Foreground], size: Size
) -> list[Labels]:
    moved = [
        share_of(f.moved, one.xyxy * f.scale) for one, f in zip(found, foregrounds, strict=True)
    ]
    seeds = np.concatenate(
        [
            one.xyxy[(one.confidence >= 0.6) & (m >= 0.35)]
            for one, m in zip(found, moved, strict=True)
        ]
    )
    if len(seeds) < 5:
        return [Labels(seeds[:0], seeds[:0]) for _ in found]
    perspective = Perspective.fit(seeds, size)
    labels = []
    for one, m in zip(found, moved, strict=True):
        fits = np.abs(perspective.misfit(one.xyxy)) < 0.25
        sure = fits & (m >= 0.35) & (one.confidence >= 0.4)
        labels.append(Labels(one.xyxy[sure], one.xyxy[~sure & fits & (m > STILL)]))
    return labels


def taught_labels(found: Detections, foreground: Foreground, sure: float) -> Labels:
    """Believe a teacher's confident boxes, unless they never move; doubt its others, if they do."""
    has_moved = share_of(foreground.moved, found.xyxy * foreground.scale) >= STILL
    is_confident = found.confidence >= sure
    people = found.xyxy[is_confident & has_moved]
    doubtful = found.xyxy[is_confident != has_moved]
    return Labels(people, apart_from(people, doubtful))


def apart_from(people: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Drop the boxes that are only a second opinion of a person, or a piece of one."""
    pairs = boxes[:, None], people
    return boxes[~((iou(*pairs) >= 0.5) | (share_inside(*pairs) >= 0.85)).any(axis=1)]


def share_of(mask: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return how much of each box a mask covers."""
    sums = np.pad(mask.cumsum(axis=0, dtype=np.int32).cumsum(axis=1), (1, 0))
    x0, y0, x1, y1 = np.rint(boxes).clip(0, mask.shape[::-1] * 2).astype(int).T
    return (sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]) / np.maximum(
        (x1 - x0) * (y1 - y0), 1
    )


def sure_from(confidence: np.ndarray) -> float:
    """Return the confidence from which a teacher's boxes count as people.

    Detectors differ: DETR gives most people 0.99 and much else 0.5, at which others are sure. So
    the boxes are cut in two by Otsu's method, though never above 0.9.
    """
    from skimage.filters import threshold_otsu

    if confidence.min(initial=0) < 0 or confidence.max(initial=0) > 1:  # raw scores
        return float(threshold_otsu(confidence))
    plausible = confidence[confidence >= 0.05].astype(np.float64)
    if not len(plausible):
        return 0.5
    cut = expit(threshold_otsu(logit(plausible.clip(max=0.9995))))
    return float(min(cut, 0.9, np.quantile(plausible, 0.8)))
