"""Train on a lesson's earlier frames, and judge the result on its last ones."""

from dataclasses import dataclass, replace

from gpuped.adaptation.lesson import Lesson
from gpuped.api.detector import Detector
from gpuped.detections import Detections
from gpuped.detectors.cascade import Cascade
from gpuped.detectors.model import Model
from gpuped.evaluation import Figures, Progress, evaluate
from gpuped.io.datasets import Example
from gpuped.training import cascade
from gpuped.training.calibration import calibrate
from gpuped.training.likeness import thumbnail
from gpuped.training.split import last_frames

HELD_SHARE, LEAST_HELD = 0.15, 6  # of the frames with people


@dataclass(frozen=True)
class Outcome:
    model: Model
    held: list[Example]
    before: list[Detections]  # in those frames, at each model's own threshold
    after: list[Detections]


def study(lesson: Lesson, base: Detector, name: str, seed: int, progress: Progress) -> Outcome:
    """Return the camera's model, if it is no worse than `base`, which is called `name`."""
    assert isinstance(base.model, Cascade) and lesson.scene.heights
    shortest = lesson.scene.heights.least
    frames, device = lesson.examples, base.device
    occupied = sum(len(frame.boxes) > 0 for frame in frames)
    thumbnails = {frame: thumbnail(frame.read_image()) for frame in frames}
    gap, held = last_frames(frames, thumbnails, max(round(HELD_SHARE * occupied), LEAST_HELD))
    training = frames[: len(frames) - len(gap) - len(held)]
    trained = cascade.fit(
        training, [], seed=seed, device=device, progress=progress, base=base.model
    )

    def in_scene(model: Model) -> Model:
        return replace(model, scene=lesson.scene, min_height=shortest)

    def agreement(model: Model) -> Figures:
        return evaluate(Detector(model, device), held, progress=progress)

    model, _ = calibrate(in_scene(trained), held, device=device.name, progress=progress)
    before, after = agreement(base.model), agreement(model)
    provenance = {
        "recipe": Cascade.method,
        "seed": seed,
        "adapted_from": name,
        "labels": {
            "by": lesson.labeller,
            "frames": len(frames),
            "people": sum(len(frame.boxes) for frame in frames),
        },
        "agreement": {"before": before.summary(), "after": after.summary()},
    }
    return Outcome(
        replace(model, provenance=provenance), list(held), _reported(before), _reported(after)
    )


def _reported(figures: Figures) -> list[Detections]:
    return [found[found.confidence >= figures.threshold] for found in figures.detections]
