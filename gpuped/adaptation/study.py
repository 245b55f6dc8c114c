"""Train on a lesson's earlier frames, and judge the result on its last ones."""

import logging
from dataclasses import dataclass, replace
from typing import cast

from gpuped.adaptation.lesson import Lesson
from gpuped.api.detector import Detector
from gpuped.detections import Detections
from gpuped.detectors.cascade import Cascade
from gpuped.detectors.model import Model
from gpuped.errors import TrainingError
from gpuped.evaluation import Figures, Progress, evaluate
from gpuped.io.datasets import Example
from gpuped.training import cascade
from gpuped.training.calibration import calibrate
from gpuped.training.driver import is_gain
from gpuped.training.likeness import thumbnail
from gpuped.training.split import last_frames

HELD_SHARE, LEAST_HELD = 0.15, 6  # of the frames with people
SCENE_SLACK = 0.01  # of AP50, which a scene may cost for the time that it saves
CHECK = "checking on held-out frames"


@dataclass(frozen=True)
class Outcome:
    model: Model
    held: list[Example]
    before: list[Detections]  # in those frames, at each model's own threshold
    after: list[Detections]


def study(lesson: Lesson, base: Detector, name: str, seed: int, progress: Progress) -> Outcome:
    """Return the camera's model. If training is no gain, that is `base` with the scene.

    `name` is what messages call `base`.
    """
    assert lesson.scene.heights
    device, least = base.device, lesson.scene.heights.least
    training, held = _split(lesson.examples)

    def agreement(model: Model) -> Figures:
        return evaluate(Detector(model, device), held, progress=lambda _, *n: progress(CHECK, *n))

    model: Model = cascade.fit(
        training, [], seed=seed, device=device, progress=progress, base=cast(Cascade, base.model)
    )
    model = replace(model, scene=lesson.scene, min_height=least)
    model, _ = calibrate(model, held, device=device.name, progress=progress)
    before, after = agreement(replace(base.model, min_height=least)), agreement(model)
    is_trained = is_gain(before.summary(), after.summary())
    if not is_trained:
        verdict = (
            f"training was no gain: agreement with the labels of the held-out frames went from "
            f"{before.ap50:.1%} to {after.ap50:.1%}"
        )
        advice = "Longer footage with more people may help" + (
            "" if lesson.is_taught else ", and so may --teacher detr"
        )
        model = replace(base.model, scene=lesson.scene, min_height=least)
        after = agreement(model)
        if after.ap50 < before.ap50 - SCENE_SLACK:
            raise TrainingError(f"{verdict}, so nothing was saved; keep {name}. {advice}")
        logging.getLogger("gpuped").warning(
            f"warning: {verdict}. The model is {name}, with only the scene added. {advice}"
        )
    provenance = {
        "recipe": Cascade.method,
        "seed": seed,
        "adapted_from": name,
        "is_trained": is_trained,
        "labels": {
            "by": lesson.labeller,
            "frames": len(lesson.examples),
            "people": sum(len(frame.boxes) for frame in lesson.examples),
        },
        "agreement": {"before": before.summary(), "after": after.summary()},
    }
    return Outcome(replace(model, provenance=provenance), held, *map(_reported, (before, after)))


def _split(frames: list[Example]) -> tuple[list[Example], list[Example]]:
    occupied = sum(len(frame.boxes) > 0 for frame in frames)
    thumbnails = {frame: thumbnail(frame.read_image()) for frame in frames}
    gap, held = last_frames(frames, thumbnails, max(round(HELD_SHARE * occupied), LEAST_HELD))
    return frames[: len(frames) - len(gap) - len(held)], list(held)


def _reported(figures: Figures) -> list[Detections]:
    return [found[found.confidence >= figures.threshold] for found in figures.detections]
