"""Set a model's confidence and default threshold from images that it was not trained on."""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from gpuped.api.detector import Detector
from gpuped.defaults import DEFAULT_MIN_HEIGHT
from gpuped.detections import Detections
from gpuped.detectors.model import LOWEST_SCORE, Calibration, Model
from gpuped.evaluation import Figures, Progress, detect_all, score, silent
from gpuped.evaluation.matching import iou, reshape, share_inside
from gpuped.io.datasets.example import Example, no_boxes

# Under the 0.1 that is promised, which leaves room for the luck of a sample of 200 images.
FALSE_PER_NEGATIVE = 0.07
FEW_NEGATIVES = 25  # a smaller dataset cannot show what share of its images get a box
ENOUGH_PEOPLE = 200  # to fit a sigmoid to
BOXES_PER_PERSON = 3  # the sigmoid is fitted to the best boxes, not to the many hopeless ones


class RawScores(Calibration):
    """Lets a detector report its scores exactly, moved so that none is negative."""

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        return scores.astype(np.float64) - LOWEST_SCORE


def calibrate(
    model: Model,
    examples: Sequence[Example],
    negatives: Sequence[Example] = (),
    *,
    boxed_share: float = 1.0,
    device: str = "auto",
    progress: Progress = silent,
) -> tuple[Model, dict[str, float]]:
    """Return the model with a new calibration, and its figures on these held-out images.

    Posed portraits are far easier than any camera's scenes, and count only for want of those. The
    threshold lets at most `boxed_share` of each dataset of negatives get a box.
    """
    examples = [example for example in examples if not example.is_portrait] or examples
    detector = Detector(dataclasses.replace(model, calibration=RawScores()), device)
    found = [
        Detections(boxes.xyxy, boxes.confidence + LOWEST_SCORE)
        for boxes in detect_all(
            detector,
            [*examples, *negatives],
            lambda _, done, total: progress("calibrating", done, total),
        )
    ]
    found, on_negatives = found[: len(examples)], found[len(examples) :]
    bar = _sparing_score(negatives, on_negatives, boxed_share)
    calibration, figures = fit_calibration(examples, found, on_negatives, bar)
    return dataclasses.replace(model, calibration=calibration), figures


def balance(examples: Sequence[Example]) -> list[Example]:
    """Thin out a dataset of crowds, until it has about as many people as all others together."""
    scenes = [example for example in examples if not example.is_portrait]
    people: Counter[str] = Counter()
    for example in scenes:
        people[example.dataset] += len(example.boxes)
    if len(people) < 2:
        return list(examples)
    [(largest, most)] = people.most_common(1)
    step = max(round(most / max(people.total() - most, ENOUGH_PEOPLE)), 1)
    crowds = [example for example in scenes if example.dataset == largest]
    return [example for example in scenes if example.dataset != largest] + crowds[::step]


def search_height(examples: Sequence[Example]) -> float:
    """Return the default least height, or as little as half of it if these people are shorter."""
    heights = np.concatenate([example.boxes[:, 3] - example.boxes[:, 1] for example in examples])
    return float(np.clip(np.quantile(heights, 0.1), DEFAULT_MIN_HEIGHT / 2, DEFAULT_MIN_HEIGHT))


def fit_calibration(
    examples: Sequence[Example],
    found: Sequence[Detections],
    on_negatives: Sequence[Detections],
    bar: float = -math.inf,
) -> tuple[Calibration, dict[str, float]]:
    """Do the same from detections that hold raw scores in place of confidences.

    The threshold lies above the raw score `bar`.

    In an image with unlabelled bystanders, only the boxes on labelled people count: calling the
    others false would make every confidence too low.
    """
    judged = [
        on_people(example, boxes) if example.has_bystanders else boxes
        for example, boxes in zip(examples, found, strict=True)
    ]
    nobody = dataclasses.replace(examples[0], boxes=no_boxes(), ignore=no_boxes())
    pool = score([*examples, *[nobody] * len(on_negatives)], [*judged, *on_negatives])
    sigmoid = _fit_sigmoid(pool.confidence, pool.correct, BOXES_PER_PERSON * pool.people + 10)

    def calibrated(detections: Sequence[Detections]) -> list[Detections]:
        return [Detections(raw.xyxy, sigmoid.confidence(raw.confidence)) for raw in detections]

    alarms = np.concatenate([np.zeros(1), *(one.confidence for one in calibrated(on_negatives))])
    allowed = min(int(FALSE_PER_NEGATIVE * len(on_negatives)), len(alarms) - 1)
    least = max(
        _best_for_f1(pool), np.sort(alarms)[-1 - allowed], *sigmoid.confidence(np.array([bar]))
    )
    threshold = min((math.floor(1000 * least) + 1) / 1000, 1.0)

    figures = score(examples, calibrated(found), threshold).summary()
    error = score(pool.examples, calibrated(pool.detections)).calibration_error
    figures["calibration_error"] = round(error, 4)
    if on_negatives:
        rate = int((alarms >= threshold).sum()) / len(on_negatives)
        figures |= {"negatives": len(on_negatives), "false_per_negative": round(rate, 4)}
    return dataclasses.replace(sigmoid, threshold=threshold), figures


def on_people(example: Example, found: Detections) -> Detections:
    """Keep the boxes that are on a labelled person: right, misplaced, or round a piece of one."""
    boxes = found.xyxy[:, None]
    near = iou(reshape(found.xyxy)[:, None], reshape(example.boxes)) >= 0.3
    return found[(near | (share_inside(boxes, example.boxes) >= 0.85)).any(axis=1)]


def _sparing_score(
    negatives: Sequence[Example], found: Sequence[Detections], share: float
) -> float:
    """Return the score above which only `share` of any dataset's images have a box."""
    best = defaultdict(list)
    for negative, boxes in zip(negatives, found, strict=True):
        best[negative.dataset].append(boxes.confidence.max(initial=-math.inf))
    bars = (
        [*sorted(scores, reverse=True), -math.inf][int(share * len(scores))]
        for scores in best.values()
        if len(scores) >= FEW_NEGATIVES
    )
    return max(bars, default=-math.inf)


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
