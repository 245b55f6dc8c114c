"""Label frames with no teacher: by a model's boxes, what moves, and how tall people are.

The model makes four passes over each frame, each at another size: plain and mirrored, and both
again with the background wiped away. What it sees each time, on something that has moved and is of
a likely height, is a person. What never changes is background, whatever the model says. The rest is
doubtful.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.special import expit, logit

from gpuped.adaptation.background import Foreground, paint
from gpuped.adaptation.footage import evenly
from gpuped.adaptation.labels import STILL, Labels, apart_from
from gpuped.adaptation.perspective import Perspective
from gpuped.api.detector import Detector
from gpuped.detections import Detections
from gpuped.detectors.scene import SHORTEST_SEARCH, feet
from gpuped.evaluation.matching import iou, share_inside
from gpuped.stages.batch import Size

FAINTEST = 0.01  # the least confidence that is considered
# The later passes: how much each enlarges the frame, and whether it mirrors it and wipes it.
PASSES = (0.76, True, False), (0.87, False, True), (1.15, True, True)
SAME_PERSON = 0.55  # IoU, between two passes
SURE, DOUBTFUL = 0.5, 0.12  # the least chances of being a person
LEAST_SEEDS = 5  # plain cases, from which heights are fitted
# Log-odds of being a person, by a logistic regression on three cameras, rounded.
BIAS = -2.9
FOR_CONFIDENCE = 0.6  # times the model's own log-odds
FOR_MOVING = 3.7  # if as much of the box has moved as is usual for a person
FOR_MISFIT = -5.0  # times the log of how much too tall or short it is
FOR_NESTING = -1.9  # if it lies in a better box, or round one
# Someone who never leaves still stirs now and then, which a poster or a drum does not.
STIRRING, UNMISTAKABLE = 0.02, 0.97  # a share of the box in most frames; any, from this confidence
LEAST_BLOB, LEAST_FILL = 0.06, 0.25  # of a person's height squared, and of the blob's own box


def with_more_passes(
    detector: Detector, pixels: np.ndarray, first: Detections, foreground: Foreground, least: float
) -> Detections:
    """Merge the `first` pass over a frame with the other `PASSES`."""
    whole, wiped = Image.fromarray(pixels), Image.fromarray(foreground.isolated(pixels))
    passes = [first]
    for zoom, is_mirrored, is_wiped in PASSES:
        size = round(zoom * whole.width), round(zoom * whole.height)
        picture = np.asarray((wiped if is_wiped else whole).resize(size, Image.Resampling.BILINEAR))
        found = detector.detect(
            picture[:, ::-1] if is_mirrored else picture, zoom * least, threshold=FAINTEST
        )
        boxes = found.xyxy / np.float32(zoom)
        if is_mirrored:
            boxes[:, ::2] = whole.width - boxes[:, 2::-2]
        passes.append(Detections(boxes, found.confidence))
    return merge(passes)


def merge(passes: Sequence[Detections]) -> Detections:
    """Average the boxes and the confidences that several passes give each person; best first."""
    boxes = np.concatenate([one.xyxy for one in passes])
    confidence = np.concatenate([one.confidence for one in passes])
    in_pass = np.repeat(np.eye(len(passes)), [len(one) for one in passes], axis=0)
    is_free, merged = np.ones(len(boxes), bool), []
    for best in np.argsort(-confidence, kind="stable"):
        if is_free[best] and (same := is_free & (iou(boxes[best], boxes) >= SAME_PERSON)).any():
            is_free &= ~same
            mean = (in_pass[same] * confidence[same, None]).max(axis=0).mean()
            merged.append([*np.average(boxes[same], 0, confidence[same]), mean])
    rows = np.array(sorted(merged, key=lambda row: -row[4]), np.float32).reshape(-1, 5)
    return Detections(rows[:, :4], rows[:, 4])


def own_labels(
    first: Sequence[Detections],
    found: Sequence[Detections],
    foregrounds: Sequence[Foreground],
    size: Size,
) -> list[Labels]:
    """Label each frame, from the `first` pass over it and what was `found` by all four."""
    moved = [part.moved_share(one.xyxy) for one, part in zip(found, foregrounds, strict=True)]
    boxes, shares = np.concatenate([one.xyxy for one in found]), np.concatenate(moved)
    is_seed = (np.concatenate([one.confidence for one in found]) >= SURE) & (shares >= 2 * STILL)
    if is_seed.sum() < LEAST_SEEDS:
        return [Labels(boxes[:0], boxes[:0]) for _ in found]
    perspective, usual = Perspective.fit(boxes[is_seed], size), np.quantile(shares[is_seed], 0.35)
    labels = []
    for one, share, foreground, staying in zip(
        found, moved, foregrounds, _staying(first, foregrounds), strict=True
    ):
        chances = _chances(one, share / usual, perspective) * (share >= STILL)
        people = one.xyxy[chances >= SURE]
        faint = one.xyxy[(chances >= DOUBTFUL) & (chances < SURE)]
        doubtful = apart_from(people, np.concatenate([faint, staying]))
        labels.append(
            Labels(people, np.concatenate([doubtful, _blobs(foreground, people, perspective)]))
        )
    return labels


def _chances(found: Detections, moving: np.ndarray, perspective: Perspective) -> np.ndarray:
    inside = share_inside(found.xyxy[:, None], found.xyxy)
    nesting = np.tril(np.maximum(inside, inside.T), -1) * found.confidence
    return expit(
        BIAS
        + FOR_CONFIDENCE * logit(found.confidence.clip(0.003, 0.997))
        + FOR_MOVING * moving.clip(max=1)
        + FOR_MISFIT * np.abs(perspective.misfit(found.xyxy))
        + FOR_NESTING * nesting.max(axis=1, initial=0)
    )


def _staying(first: Sequence[Detections], foregrounds: Sequence[Foreground]) -> list[np.ndarray]:
    """Return each frame's boxes that may be of someone who is there throughout the footage."""
    likely = [one[one.confidence >= SURE] for one in first]
    boxes = np.concatenate([one.xyxy for one in likely])
    stirs = np.median([other.moved_share(boxes) for other in evenly(foregrounds, 15)], axis=0)
    each = np.split(stirs, np.cumsum([len(one) for one in likely])[:-1])
    return [
        one.xyxy[(stir >= STIRRING) | ((stir > 0) & (one.confidence >= UNMISTAKABLE))]
        for one, stir in zip(likely, each, strict=True)
    ]


def _blobs(foreground: Foreground, people: np.ndarray, perspective: Perspective) -> np.ndarray:
    """Return boxes round what has moved and is large enough to be someone whom the model missed."""
    rest = foreground.moved & ~paint(people * foreground.scale, foreground.moved.shape)
    pieces, _ = ndimage.label(rest)
    spans = ndimage.find_objects(pieces)
    boxes = np.array([[x.start, y.start, x.stop, y.stop] for y, x in spans]).reshape(-1, 4)
    areas = np.bincount(pieces.ravel())[1:]
    is_solid = areas >= LEAST_FILL * (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    boxes = boxes / foreground.scale
    height, _ = perspective.usual(feet(boxes))
    is_large = areas / foreground.scale[:2].prod() >= LEAST_BLOB * height.clip(SHORTEST_SEARCH) ** 2
    return boxes[is_solid & is_large]
