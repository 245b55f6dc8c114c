"""Train on a camera's earlier frames, and check the result on its last ones."""

import logging
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

from gpuped.adaptation.agreement import Agreement
from gpuped.adaptation.crowding import crowded
from gpuped.adaptation.footage import evenly
from gpuped.adaptation.pseudo_labels import PseudoLabels
from gpuped.api.detector import Detector
from gpuped.detections import Detections
from gpuped.detectors.cascade import Cascade
from gpuped.detectors.conv_hot import ConvHot
from gpuped.detectors.model import Model
from gpuped.devices import CPU
from gpuped.errors import TrainingError
from gpuped.evaluation import Figures, Progress, detect_all
from gpuped.io.datasets import Example
from gpuped.training import cascade, conv_hot
from gpuped.training.calibration import calibrate
from gpuped.training.driver import is_gain
from gpuped.training.likeness import thumbnail
from gpuped.training.split import last_frames

ADAPTABLE = ConvHot.method, Cascade.method
HELD_SHARE, LEAST_HELD = 0.15, 6  # of the frames with people
PLAIN_FRAMES, CROWDED_FRAMES = 100, 200  # on which a network is tuned
OWN_STEPS = 400  # of tuning, with no teacher; its own labels have less to teach it
SCENE_SLACK = 0.01  # of AP50, which a scene may cost for the time that it saves
# A model agrees almost wholly with its own labels, so a better one may agree a little less.
OWN_SLACK = 0.015
LEAST_AGREEMENT = 0.4  # AP50; labels that are mostly right are learned far better than this
CHECK = "checking on held-out frames"


@dataclass(frozen=True)
class Fitted:
    model: Model
    held: list[Example]
    before: list[Detections]  # in those frames, at each model's own threshold
    after: list[Detections]


def fit_and_check(
    labelled: PseudoLabels, base: Detector, name: str, fallback: str, seed: int, progress: Progress
) -> Fitted:
    """Return the camera's model. If training is no gain, that is `base` with the scene.

    `name` is what messages call `base`, and `fallback` is that of the model's landmarks.
    """
    assert labelled.scene.heights and labelled.scene.landmarks
    scene = replace(labelled.scene, landmarks=replace(labelled.scene.landmarks, fallback=fallback))
    device, least = base.device, labelled.scene.heights.least
    training, held = _split(labelled.examples)

    def agreement(model: Model) -> Figures:
        found = detect_all(Detector(model, device), held, lambda _, *n: progress(CHECK, *n))
        return Agreement(held, found, model.calibration.threshold)

    # The landmarks come last, or a frame in which they were hidden would measure another model.
    unchecked = replace(scene, landmarks=None)
    model: Model
    if isinstance(base.model, ConvHot):
        tuned = _tuned(base.model, labelled, len(training), seed, progress)
        model = replace(tuned, scene=unchecked, min_height=least)
    else:
        start = cast(Cascade, base.model)
        grown = cascade.fit(training, [], seed=seed, device=device, progress=progress, base=start)
        model = replace(grown, scene=unchecked, min_height=least)
        model, _ = calibrate(model, held, device=device.name, progress=progress)
    before, after = agreement(replace(base.model, min_height=least)), agreement(model)
    if max(before.ap50, after.ap50) < LEAST_AGREEMENT:
        raise TrainingError(
            f"the labels by {labelled.labeller} could not be learned, so nothing was saved: after "
            f"training, agreement with those of the held-out frames is only {after.ap50:.1%}. They "
            f"are probably wrong, as a teacher's often are from straight above. Keep {name}; or "
            "save them with --save-labels, correct them, and give them to `gpuped train --from`"
        )
    untrained = replace(base.model, scene=unchecked, min_height=least)
    in_scene = cache(lambda: agreement(untrained))  # a gain with no teacher does not need it
    # Among a few dozen held-out people, the luck of one outweighs either slack.
    slack = (SCENE_SLACK if labelled.is_taught else OWN_SLACK) + 1 / max(after.people, 1)
    is_trained = after.ap50 >= before.ap50 - slack and (
        not labelled.is_taught or is_gain(in_scene().summary(), after.summary())
    )
    if not is_trained:
        verdict = (
            f"training was no gain: agreement with the labels of the held-out frames went from "
            f"{before.ap50:.1%} to {after.ap50:.1%}"
        )
        advice = "Longer footage with more people may help" + (
            "" if labelled.is_taught else ", and so may --teacher detr"
        )
        model, after = untrained, in_scene()
        if after.ap50 < before.ap50 - SCENE_SLACK:
            raise TrainingError(f"{verdict}, so nothing was saved; keep {name}. {advice}")
        logging.getLogger("gpuped").warning(
            f"warning: {verdict}. The model is {name}, with only the scene added. {advice}"
        )
    provenance = {
        "recipe": model.method,
        "seed": seed,
        "adapted_from": name,
        "is_trained": is_trained,
        "labels": {
            "by": labelled.labeller,
            "frames": len(labelled.examples),
            "people": sum(len(frame.boxes) for frame in labelled.examples),
        },
        "agreement": {"before": before.summary(), "after": after.summary()},
    }
    model = replace(model, scene=scene, provenance=provenance)
    return Fitted(model, held, *map(_reported, (before, after)))


def _tuned(
    base: ConvHot, labelled: PseudoLabels, count: int, seed: int, progress: Progress
) -> ConvHot:
    """Tune on the first `count` frames, and on crowded copies of them.

    Scores keep their meaning, so the calibration stays. One that was fitted to pseudo-labels, among
    which the model finds hardly a mistake, would put the threshold too high for strangers.
    """
    frames, foregrounds = labelled.examples[:count], labelled.foregrounds[:count]
    harder = crowded(frames, foregrounds, labelled.perspective, CROWDED_FRAMES, seed)
    model = conv_hot.fit(
        evenly(frames, PLAIN_FRAMES) + harder if harder else frames,
        [],
        seed=seed,
        device=CPU,
        progress=progress,
        base=base,
        steps=None if labelled.is_taught else OWN_STEPS,
    )
    return replace(model, calibration=base.calibration)


def _split(frames: list[Example]) -> tuple[list[Example], list[Example]]:
    occupied = sum(len(frame.boxes) > 0 for frame in frames)
    thumbnails = {frame: thumbnail(frame.read_image()) for frame in frames}
    gap, held = last_frames(frames, thumbnails, max(round(HELD_SHARE * occupied), LEAST_HELD))
    return frames[: len(frames) - len(gap) - len(held)], list(held)


def _reported(figures: Figures) -> list[Detections]:
    return [found[found.confidence >= figures.threshold] for found in figures.detections]
