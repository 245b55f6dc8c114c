"""The shipped recipe's body: part filters fitted together, with latent poses and hard negatives."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from gpuped.devices import Device
from gpuped.devices.threads import parallel_map
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.evaluation.matching import iou, reshape, share_inside
from gpuped.stages import poses
from gpuped.stages.look_up import EVIDENCE_COLUMNS, best_poses, find_sites
from gpuped.stages.part_maps.layout import CHANNELS, MIRRORED
from gpuped.stages.part_scores import WINDOW, Filters, part_scores
from gpuped.stages.planes import (
    CELL_ONE,
    CELL_SIDE,
    CELLS_PER_HEIGHT,
    COLUMNS,
    FIRST_CELL,
    FRAME,
    ROWS,
    Planes,
)
from gpuped.stages.poses.body import EDGE_ONE, SCORE_ONE, Body, root_last
from gpuped.stages.rows import CANDIDATE_COLUMNS, IMAGE, PARTS, SCORE, SUBPIXEL, X0, Rows
from gpuped.training.rrr.labels import PartSprings

HALF = WINDOW // 2
UNIT = 128  # of a map's bytes, so that features are near 1
STRENGTH = 0.03  # the inverse of the filters' L2 penalty
RIDGE = 100
NEGATIVES_PER_ROUND = 12_000
MAX_NEGATIVES = 30_000
MINED_SURPLUS = 3  # a scene offers this many times its share, and the worst of all are kept
LEAST_MISTAKE = -2 * SCORE_ONE  # lower peaks are many, and teach nothing
PEAKS_PER_PERSON = 8  # that are expected to outrank the mistakes
HOPELESS_SHARE = 0.2  # of people: hidden or merged with the background, they only blur the filters
PEOPLE_PER_SCENE = 6  # so that a few crowds do not outweigh all else


@dataclass(frozen=True)
class MappedScene:
    """A scene's part maps on the host. A pose is a plane's number and its parts' (y, x) cells."""

    planes: Planes
    maps: np.ndarray
    boxes: np.ndarray
    ignore: np.ndarray
    has_bystanders: bool

    @property
    def sides(self) -> np.ndarray:
        """Image pixels along a cell of each plane."""
        return self.planes.table[:-1, CELL_SIDE] * self.planes.shrink / CELL_ONE

    def windows(self, plane: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return (poses, parts, WINDOW, WINDOW, CHANNELS) int8."""
        table = self.planes.table[plane][:, None, None, None]
        y = cells[..., 0, None, None] + np.arange(-HALF, HALF)[:, None]
        x = cells[..., 1, None, None] + np.arange(-HALF, HALF)
        inside = (y >= 0) & (y < table[..., ROWS]) & (x >= 0) & (x < table[..., COLUMNS])
        windows = self.maps[(table[..., FIRST_CELL] + y * table[..., COLUMNS] + x) * inside]
        windows[~inside] = 0
        return windows

    def people(self, octaves: float) -> tuple[np.ndarray, np.ndarray]:
        """Pair each person whose centre is in view with every plane this near their height.

        Of a crowd, only the tallest count.
        """
        heights = np.maximum(self.boxes[:, 3:] - self.boxes[:, 1:2], 1)
        near = np.abs(np.log2(heights / (CELLS_PER_HEIGHT * self.sides))) <= octaves
        centres = (
            (self.boxes[:, None, 1::-1] + self.boxes[:, None, :1:-1]) / 2 / self.sides[:, None]
        )
        margin = np.array([0.4 * CELLS_PER_HEIGHT, 1])
        seen = ((centres >= margin) & (centres <= self.planes.shapes - margin)).all(axis=2)
        usable = np.flatnonzero((near & seen).any(axis=1))
        tallest = usable[np.argsort(-heights[usable, 0], kind="stable")[:PEOPLE_PER_SCENE]]
        person, plane = np.nonzero((near & seen)[tallest])
        return self.boxes[tallest[person]], plane

    def is_background(self, boxes: np.ndarray) -> np.ndarray:
        """Say which boxes surely hold no person. Among bystanders, only pieces of people do."""
        people, boxes = reshape(self.boxes), reshape(boxes)[:, None]
        is_clear = (
            (iou(boxes, people).max(axis=1, initial=0) < 0.3)
            & (iou(boxes, self.ignore).max(axis=1, initial=0) < 0.2)
            & (share_inside(boxes, self.ignore).max(axis=1, initial=0) < 0.5)
        )
        if self.has_bystanders:
            is_clear &= share_inside(boxes, self.boxes).max(axis=1, initial=0) >= 0.7
        return is_clear


@dataclass(frozen=True)
class Harvest:
    """Windows from one scene."""

    positives: np.ndarray
    positive_scores: np.ndarray
    negatives: np.ndarray
    negative_scores: np.ndarray
    nearby: np.ndarray  # people, at their own height and the next ones
    edges: np.ndarray  # (nearby, 4): their boxes in cells, about the mean of the parts


def fit_body(
    scenes: Sequence[MappedScene],
    layout: PartSprings,
    rounds: int,
    device: Device,
    rng: np.random.Generator,
    progress: Progress,
) -> Body:
    """Alternate between fitting the filters, and finding poses and mistakes with them."""
    each = -(-NEGATIVES_PER_ROUND // len(scenes))
    positives, negatives = (
        np.concatenate(windows)
        for windows in zip(*(_at_rest(scene, layout, each, rng) for scene in scenes), strict=True)
    )
    if not len(positives) or not len(negatives):
        raise InputError("rrr needs whole people over 40 px tall, and some background without any")
    parts = len(layout.offsets)
    learner = LogisticRegression(C=STRENGTH, tol=2e-4, max_iter=300, warm_start=True)
    for done in range(rounds + 1):
        progress("fitting the part filters", done, rounds + 1)
        features = _fold(np.concatenate([positives, negatives]))
        middle = features.mean(axis=0)
        features -= middle
        learner.fit(features, np.arange(len(features)) < len(positives))
        filters = Filters.rounded(_unfold(learner.coef_[0], parts) * SCORE_ONE)
        bias = round(float(learner.intercept_[0] - learner.coef_[0] @ middle) * SCORE_ONE)
        body = layout.body(filters, bias)
        if done == rounds:
            break
        hardest = np.argsort(-learner.decision_function(features[len(positives) :]), kind="stable")
        del features
        crop = parallel_map(
            partial(_harvest, body=body, most=MINED_SURPLUS * each, device=device), scenes
        )
        found = sum(len(harvest.positives) for harvest in crop)
        people = [(harvest.positives, harvest.positive_scores) for harvest in crop]
        positives = _best(people, found - int(HOPELESS_SHARE * found))
        mistakes = [(harvest.negatives, harvest.negative_scores) for harvest in crop]
        mined = _best(mistakes, NEGATIVES_PER_ROUND)
        negatives = negatives[hardest[: MAX_NEGATIVES - NEGATIVES_PER_ROUND]]
        negatives = np.concatenate([negatives, mined])
    return _fit_box(body, crop)


def _best(scored: Sequence[tuple[np.ndarray, np.ndarray]], count: int) -> np.ndarray:
    """Return the `count` windows with the highest scores, from pairs of windows and scores."""
    windows, scores = map(np.concatenate, zip(*scored, strict=True))
    return windows[np.argsort(-scores, kind="stable")[:count]]


def _fold(windows: np.ndarray, sign: int = 1) -> np.ndarray:
    """Add each window's mirrored right half to its left: filters are then symmetric."""
    right = windows[..., : HALF - 1 : -1, :].take(MIRRORED, axis=-1)
    folded = np.add(windows[..., :HALF, :], sign * right, dtype=np.float32)
    folded /= UNIT
    return folded.reshape(len(windows), -1)


def _unfold(weights: np.ndarray, parts: int, sign: int = 1) -> np.ndarray:
    left = weights.reshape(parts, WINDOW, HALF, CHANNELS) / UNIT
    return np.concatenate([left, sign * left[..., ::-1, MIRRORED]], axis=-2)


def _at_rest(
    scene: MappedScene, layout: PartSprings, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return windows of the people and of random background, with every spring at rest."""
    boxes, plane = scene.people(1 / 12)
    roots = np.rint((boxes[:, 1::-1] + boxes[:, :1:-1]) / 2 / scene.sides[plane, None]).astype(int)
    positives = scene.windows(plane, roots[:, None] + layout.offsets)
    plane = rng.integers(len(scene.planes), size=count)
    roots = rng.integers(0, scene.planes.shapes[plane])
    boxes = (np.tile(roots[:, ::-1], 2) + layout.box / EDGE_ONE) * scene.sides[plane, None]
    clear = scene.is_background(boxes)
    return positives, scene.windows(plane[clear], roots[clear, None] + layout.offsets)


def _harvest(scene: MappedScene, body: Body, most: int, device: Device) -> Harvest:
    # Calling each plane an image makes the stages say which plane a row is on.
    planes = dataclasses.replace(scene.planes, table=scene.planes.table.copy())
    planes.table[:-1, FRAME] = range(len(planes))
    maps = device.upload(scene.maps)
    response = poses.respond(planes, maps, part_scores(planes, maps, body.filters), body)

    def cells_of(centres: np.ndarray, plane: np.ndarray) -> np.ndarray:
        points = centres.reshape(-1, 3, 2)[:, root_last(body.parts), ::-1]
        return np.rint(points / (SUBPIXEL * scene.sides[plane, None, None])).astype(int)

    peaks = Rows(device, planes.cells // 3, CANDIDATE_COLUMNS)  # peaks are never neighbours
    poses.find_peaks(response, body, LEAST_MISTAKE, peaks)
    rows, labels = peaks.download(), len(scene.boxes) + len(scene.ignore)
    rows = rows[np.argsort(-rows[:, SCORE], kind="stable")[: most + PEAKS_PER_PERSON * labels]]
    rows = rows[scene.is_background(rows[:, X0:PARTS] / SUBPIXEL)][:most]
    scores = rows[:, SCORE]
    negatives = scene.windows(rows[:, IMAGE], cells_of(rows[:, PARTS:], rows[:, IMAGE]))

    boxes, plane = scene.people(1 / 4)
    rows = np.zeros((len(boxes), CANDIDATE_COLUMNS), np.int32)
    rows[:, IMAGE], rows[:, X0:PARTS] = plane, np.rint(boxes * SUBPIXEL)
    asked = Rows(device, 0, CANDIDATE_COLUMNS)
    asked.data, asked.count = device.upload(rows), device.upload(np.array([len(rows)], np.int32))
    evidence = device.zeros((len(rows), EVIDENCE_COLUMNS), np.int32)
    best_poses(planes, maps, body, find_sites(planes, planes, body, asked), evidence)
    posed = device.download(evidence)
    cells = cells_of(posed[:, 1:], plane)
    nearby = scene.windows(plane, cells)
    edges = boxes / scene.sides[plane, None] - np.tile(cells.mean(axis=1)[:, ::-1], 2)
    own_height = np.abs(np.log2((edges[:, 3] - edges[:, 1]) / CELLS_PER_HEIGHT)) <= 1 / 8
    return Harvest(nearby[own_height], posed[own_height, 0], negatives, scores, nearby, edges)


def _fit_box(body: Body, crop: Sequence[Harvest]) -> Body:
    """Regress the box on the windows: its shift is odd under mirroring, and the rest is even."""
    windows = np.concatenate([harvest.nearby for harvest in crop])
    left, top, right, bottom = np.concatenate([harvest.edges for harvest in crop]).T * EDGE_ONE
    even = Ridge(RIDGE).fit(_fold(windows), np.stack([(right - left) / 2, top, bottom], axis=1))
    odd = Ridge(RIDGE, fit_intercept=False).fit(_fold(windows, -1), (left + right) / 2)
    wide, up, down = (_unfold(weights, body.parts) for weights in even.coef_)
    shift = _unfold(odd.coef_, body.parts, -1)
    nudges = Filters.rounded(np.stack([shift - wide, up, shift + wide, down]))
    biases = np.rint(even.intercept_[[0, 1, 0, 2]] * (-1, 1, 1, 1)) - body.edges[0]
    edges = np.stack([body.edges[0], biases.astype(np.int32)])
    return dataclasses.replace(body, edges=edges, nudges=nudges)
