"""Sort each frame's boxes into people, background, and doubtful places that training ignores."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from gpuped.adaptation.background import Foreground
from gpuped.detections import Detections
from gpuped.evaluation.matching import iou, share_inside

STILL = 0.1  # a box with less than this share of changed pixels holds only background


class Labels(NamedTuple):
    people: np.ndarray  # (N, 4)
    doubtful: np.ndarray


def taught_labels(found: Detections, foreground: Foreground, sure: float) -> Labels:
    """Believe a teacher's confident boxes, unless they never move; doubt its others, if they do."""
    has_moved = foreground.moved_share(found.xyxy) >= STILL
    is_confident = found.confidence >= sure
    people = found.xyxy[is_confident & has_moved]
    doubtful = found.xyxy[is_confident != has_moved]
    return Labels(people, apart_from(people, doubtful))


def apart_from(people: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Drop the boxes that are only a second opinion of a person, or a piece of one."""
    pairs = boxes[:, None], people
    return boxes[~((iou(*pairs) >= 0.5) | (share_inside(*pairs) >= 0.85)).any(axis=1)]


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
