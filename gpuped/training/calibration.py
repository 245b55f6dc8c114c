"""Set a model's confidence and default threshold from images that it was not trained on."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from gpuped.defaults import DEFAULT_MIN_HEIGHT
from gpuped.detections import Detections
from gpuped.detectors.detector import Detector
from gpuped.detectors.model import LOWEST_SCORE, Calibration, Model
from gpuped.evaluation import Figures, Progress, detect_all, score, silent
from gpuped.io.datasets import Example

# Half of the 0.1 that is promised, which leaves room for the luck of a sample of 200 images.
FALSE_PER_NEGATIVE = 0.05
BOXES_PER_PERSON = 3  # the sigmoid is fitted to the best boxes, not to the many hopeless ones


class _Scores(Calibration):
    """Lets a detector report its scores exactly, moved so that none is negative."""

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        return scores.astype(np.float64) - LOWEST_SCORE


def calibrate(
    model: Model,
    examples: Sequence[Example],
    negatives: Sequence[Example] = (),
    *,
    device: str = "auto",
    progress: Progress = silent,
) -> tuple[Model, dict[str, float]]:
    """Return the model with a new calibration, and its figures on these held-out images."""
    detector = Detector(dataclasses.replace(model, calibration=_Scores()), device)
    found = [
        Detections(boxes.xyxy, boxes.confidence + LOWEST_SCORE)
        for boxes in detect_all(
            detector,
            [*examples, *negatives],
            lambda _, done, total: progress("calibrating", done, total),
            min_height=DEFAULT_MIN_HEIGHT,
        )
    ]
    calibration, figures = fit_calibration(examples, found[: len(examples)], found[len(examples) :])
    return dataclasses.replace(model, calibration=calibration), figures


def fit_calibration(
    examples: Sequence[Example], found: Sequence[Detections], on_negatives: Sequence[Detections]
) -> tuple[Calibration, dict[str, float]]:
    """Do the same from detections that hold raw scores in place of confidences."""
    raw = score(examples, found)
    alarms = np.concatenate([np.empty(0), *(boxes.confidence for boxes in on_negatives)])
    sigmoid = _fit_sigmoid(
        np.concatenate([raw.confidence, alarms]),
        np.concatenate([raw.correct, np.zeros(len(alarms), bool)]),
        BOXES_PER_PERSON * raw.people + 10,
    )
    alarms = np.sort(sigmoid.confidence(alarms))[::-1]
    allowed = int(FALSE_PER_NEGATIVE * len(on_negatives))
    too_many = float(alarms[allowed]) if allowed < len(alarms) else 0.0
    threshold = min(float(np.floor(1000 * max(_best_for_f1(raw), too_many)) + 1) / 1000, 1.0)

    found = [Detections(boxes.xyxy, sigmoid.confidence(boxes.confidence)) for boxes in found]
    figures = score(examples, found, threshold).summary()
    if on_negatives:
        rate = int((alarms >= threshold).sum()) / len(on_negatives)
        figures |= {"negatives": len(on_negatives), "false_per_negative": round(rate, 4)}
    return dataclasses.replace(sigmoid, threshold=threshold), figures


def _best_for_f1(figures: Figures) -> float:
    """With true probabilities, F1 peaks at a threshold of half its peak value (Lipton, 2014).

    That value moves far less from one small sample to the next than the place of the peak does.
    """
    precision, recall = figures.curve.precision, figures.curve.recall
    f1 = 2 * precision * recall / (precision + recall).clip(1e-9)
    return float(f1.max()) / 2 if f1.any() else 0.5


def _fit_sigmoid(scores: np.ndarray, correct: np.ndarray, count: int) -> Calibration:
    """Platt scaling of the best `count` scores."""
    if not len(scores):
        return Calibration()
    best = np.argsort(-scores, kind="stable")[:count]
    middle, spread = scores[best].mean(), max(scores[best].std(), 1.0)
    x = (scores[best] - middle) / spread
    # Half-believed extra boxes at both ends keep the fit finite and rising for any sample.
    x = np.append(x, [x.min() - 1, x.max() + 1])
    right, wrong = correct[best].sum() + 1, (~correct[best]).sum() + 1
    targets = np.where(
        np.append(correct[best], [False, True]), 1 - 1 / (right + 2), 1 / (wrong + 2)
    )

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = line[0] * x + line[1]
        errors = expit(logits) - targets
        gradient = np.array([errors @ x, errors.sum()])
        return (np.logaddexp(0, logits) - targets * logits).sum(), gradient

    slope, offset = minimize(loss, [1.0, 0.0], jac=True, bounds=[(0.1, None), (None, None)]).x
    return Calibration(float(slope / spread), float(offset - slope * middle / spread))
