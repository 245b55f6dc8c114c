"""A baseline that never looks at the pixels, to show how much a dataset gives away."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gpuped import Detections
from gpuped.evaluation.matching import LEAST_OVERLAP, iou, reshape
from gpuped.io.datasets import Example


class Blind:
    """The same few boxes in every image, placed where they find the most training people."""

    def __init__(self, examples: Sequence[Example], count: int = 5) -> None:
        # A guess is some training person's box, in fractions of its image.
        guesses = np.concatenate([e.boxes / np.array(e.size[::-1] * 2) for e in examples])
        hits = np.hstack(
            [iou(_placed(guesses, e.size)[:, None], reshape(e.boxes)) for e in examples]
        )
        hits = hits >= LEAST_OVERLAP
        chosen, found = [], []
        for _ in range(count):
            chosen.append(best := hits.sum(axis=1).argmax())
            found.append(hits[best].sum())
            hits = hits[:, ~hits[best]]
        self.guesses = guesses[chosen]
        self.confidence = (np.array(found) / len(examples)).clip(0, 1).astype(np.float32)

    def detect_batch(self, images: Iterable[np.ndarray], **_: Any) -> list[Detections]:
        return [
            Detections(_placed(self.guesses, image.shape[:2]).astype(np.float32), self.confidence)
            for image in images
        ]


def _placed(guesses: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return reshape(guesses * (size[::-1] * 2))
