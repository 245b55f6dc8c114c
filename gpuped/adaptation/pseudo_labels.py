"""From footage to what there is to learn from it: labelled frames, and the scene."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuped.adaptation.background import Foreground, find_foreground, paint
from gpuped.adaptation.footage import Snapshot, pick_frames
from gpuped.adaptation.labels import Labels, sure_from, taught_labels
from gpuped.adaptation.landmarks import find_landmarks
from gpuped.adaptation.own_labels import FAINTEST, own_labels, with_more_passes
from gpuped.adaptation.perspective import Perspective
from gpuped.adaptation.steadiness import steady_frames
from gpuped.adaptation.teachers import Teacher
from gpuped.api.detector import Detector
from gpuped.detections import Detections
from gpuped.detectors.scene import Polygon, Scene, same_shape
from gpuped.errors import TrainingError
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.io.sources import Source
from gpuped.io.text import counted
from gpuped.stages.batch import Size
from gpuped.training.chunked import map_with_progress

LEAST_FRAMES = 20  # with people; fewer teach little, and a gain cannot be told from luck
SHORTEST = 36, 1 / 24  # pixels, and a share of the frame's height: the least that is labelled
POSSIBLE = 0.15  # the confidence from which a box is kept out of the background
PLAIN = 0.7  # the confidence from which the scene allows a box that moves, whatever its label
ONE_SPOT, LEAST_EXPLAINED = 6, 0.1  # boxes' worth of the view; and a share of the pixels that move
MOVING = 0.3  # of a box's pixels


@dataclass(frozen=True)
class PseudoLabels:
    labeller: str
    is_taught: bool  # by a teacher, and not by the model that will learn from it
    snapshots: list[Snapshot]
    examples: list[Example]  # one for each of those, in time order
    foregrounds: list[Foreground]  # likewise
    perspective: Perspective
    scene: Scene

    @property
    def empty_view(self) -> np.ndarray:
        """The background with the most to see in it: (h, w, 3) uint8, reduced."""
        return max((one.background for one in self.foregrounds[::10]), key=np.std)


def label_footage(
    footage: Sequence[Source],
    detector: Detector,
    teacher: Teacher | None,
    ignore: Sequence[Polygon],
    progress: Progress,
) -> PseudoLabels:
    """Pick frames, and label them by `teacher`, or else by `detector` and what moves."""
    snapshots = pick_frames(footage, progress, teacher.wanted if teacher else None)
    if len(snapshots) < LEAST_FRAMES:
        raise TrainingError(
            f"the footage has only {counted(len(snapshots), 'frame')} to learn from, leaving out "
            f"near copies, and {LEAST_FRAMES} are the least. Give some minutes in which people pass"
        )
    ignore = tuple(_placed(polygon, snapshots[0]) for polygon in ignore)
    Scene(ignore=ignore).check_size(snapshots[0].size)
    return label(steady_frames(snapshots), detector, teacher, ignore, progress)


def label(
    snapshots: list[Snapshot],
    detector: Detector,
    teacher: Teacher | None,
    ignore: tuple[Polygon, ...],
    progress: Progress,
) -> PseudoLabels:
    """Label frames that were picked, and learn the scene from their people."""
    labeller = teacher.name if teacher else "gpuped itself"
    size, landmarks = snapshots[0].size, find_landmarks(snapshots)
    least = max(SHORTEST[0], SHORTEST[1] * size[0])

    def first_pass(snapshot: Snapshot) -> Detections:
        return detector.detect(snapshot.read(), least, threshold=FAINTEST)

    first = map_with_progress(first_pass, snapshots, "looking for people", progress)
    covered = [one.xyxy[one.confidence >= POSSIBLE] for one in first]
    foregrounds = find_foreground(snapshots, covered, progress)
    plain = [
        one.xyxy[(one.confidence >= PLAIN) & (part.moved_share(one.xyxy) >= MOVING)]
        for one, part in zip(first, foregrounds, strict=True)
    ]
    if teacher:
        shares = map(Foreground.moved_share, foregrounds, covered)
        taught = teacher.label(snapshots, [(share >= MOVING).sum() for share in shares], progress)
        snapshots, found = list(taught), list(taught.values())
        sure = sure_from(np.concatenate([one.confidence for one in found]))
        covered = [one.xyxy[one.confidence >= sure] for one in found]
        foregrounds = find_foreground(snapshots, covered, progress)
        labels = [taught_labels(*pair, sure) for pair in zip(found, foregrounds, strict=True)]
    else:

        def again(at: int) -> Detections:
            pixels = snapshots[at].read()
            return with_more_passes(detector, pixels, first[at], foregrounds[at], least)

        found = map_with_progress(again, range(len(snapshots)), "labelling", progress)
        labels = own_labels(first, found, foregrounds, size)

    labels = [_outside(Scene(ignore=ignore), one, size) for one in labels]
    occupied = sum(len(one.people) > 0 for one in labels)
    if occupied < LEAST_FRAMES:
        raise TrainingError(
            f"people were found in only {occupied} of the {len(labels)} frames that differ, and "
            f"{LEAST_FRAMES} are the least to learn from. Give footage in which more people pass"
            + ("" if teacher else ", or try --teacher detr")
        )
    if _is_one_thing(labels, foregrounds):
        raise TrainingError(
            f"what {labeller} takes for people keeps to one spot, while most of what moves is not "
            "recognised, so it is probably a thing such as a door's handle. Nothing was saved. "
            "This is common from straight above; label some frames for `gpuped train --from`"
        )
    people = np.concatenate([one.people for one in labels])
    perspective = Perspective.fit(people, size)
    return PseudoLabels(
        labeller=labeller,
        is_taught=teacher is not None,
        snapshots=snapshots,
        examples=[_example(*pair) for pair in zip(snapshots, labels, strict=True)],
        foregrounds=foregrounds,
        perspective=perspective,
        scene=Scene(perspective.height_map(people, plain), ignore, landmarks),
    )


def _is_one_thing(labels: Sequence[Labels], foregrounds: Sequence[Foreground]) -> bool:
    """Tell whether the labelled people hardly travel, and are little of what moves."""
    visits, explained, moved = np.zeros(foregrounds[0].moved.shape, int), 0, 0
    for one, part in zip(labels, foregrounds, strict=True):
        covered = paint(one.people * part.scale, part.moved.shape, margin=0)
        visits += covered
        explained, moved = explained + part.moved[covered].sum(), moved + part.moved.sum()
    boxes = np.concatenate([one.people for one in labels]) * foregrounds[0].scale
    usual_area = np.median((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))
    return bool((visits > 1).sum() < ONE_SPOT * usual_area and explained < LEAST_EXPLAINED * moved)


def _example(snapshot: Snapshot, labels: Labels) -> Example:
    people, doubtful = (boxes.astype(np.float32) for boxes in labels)
    return Example(
        snapshot.source, snapshot.size, snapshot.read, people, doubtful, frame=snapshot.place
    )


def _outside(places: Scene, labels: Labels, size: Size) -> Labels:
    """People in ignored places are neither learned nor taken for background."""
    is_outside = places.allows(labels.people, size)
    return Labels(
        labels.people[is_outside], np.concatenate([labels.doubtful, labels.people[~is_outside]])
    )


def _placed(polygon: Polygon, snapshot: Snapshot) -> Polygon:
    """Tie a polygon to the camera's frame, so that it will scale with it."""
    stored = snapshot.stored_size
    if polygon.size and not same_shape(polygon.size, stored):
        return polygon
    Scene(ignore=(polygon,)).check_size(stored)
    corners = polygon.corners(stored) * np.divide(snapshot.size, stored)[::-1]
    return Polygon(tuple(corners.ravel().tolist()), snapshot.size)
