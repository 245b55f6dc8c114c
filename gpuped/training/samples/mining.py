"""Windows without people: random ones to start with, and then those that fool a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from gpuped.api.detector import Detector
from gpuped.detectors.model import LOWEST_SCORE, Model, Search
from gpuped.detectors.windows import Windows
from gpuped.devices import Device
from gpuped.devices.threads import parallel_map
from gpuped.evaluation import Progress
from gpuped.evaluation.matching import ASPECT, iou, reshape, share_inside
from gpuped.io.datasets import Example
from gpuped.stages.rows import PARTS, SCORE, SUBPIXEL, X0
from gpuped.training.samples import CHUNK, places_of, window_integrals
from gpuped.training.samples.augment import spoil

MAX_IOU = 0.3
STRETCH = 1.6
LEVEL_PIXELS = 600_000  # in the first level searched, if the person is 96 px; bounds the time


@dataclass(frozen=True)
class MiningImage:
    """A varied copy of an image, and what of it is known to be empty."""

    pixels: np.ndarray
    people: np.ndarray
    ignore: np.ndarray
    least: float  # the least height to search
    has_bystanders: bool  # people without labels
    max_iou: float = MAX_IOU  # with any person, for a window to count as empty

    def is_empty(self, boxes: np.ndarray, bystanders: np.ndarray | None = None) -> np.ndarray:
        """Return which boxes hold no person, or only a piece of one."""
        known = np.concatenate([self.people, self.ignore])
        if self.has_bystanders and bystanders is not None:
            known = np.concatenate([known, bystanders])
        apart = (iou(boxes[:, None], reshape(known)) < self.max_iou).all(axis=1)
        if self.has_bystanders and bystanders is None:
            apart &= (share_inside(boxes[:, None], self.people) > 0.85).any(axis=1)
        return np.asarray(apart & (share_inside(boxes[:, None], self.ignore) < 0.5).all(axis=1))


@dataclass(frozen=True)
class Miner:
    """A source of empty windows.

    With `negatives` given, the labelled images may hold unlabelled bystanders, so only pieces of
    their people are taken from them.
    """

    windows: Windows
    examples: Sequence[Example]
    negatives: Sequence[Example]
    device: Device
    progress: Progress
    spoilt: float = 0.35  # the share of images that is degraded
    max_iou: float = MAX_IOU

    def random(self, count: int, seed: Sequence[int]) -> np.ndarray:
        """Return the integrals of about `count` random windows."""
        rng = np.random.default_rng(seed)
        sources = self.negatives or self.examples
        each = -(-count // len(sources))
        found = []
        for scenes in self._scenes(sources, seed, "cutting backgrounds"):
            places = []
            for scene in scenes:
                size = np.array(scene.pixels.shape[1::-1])
                tall = np.minimum(scene.least / np.sqrt(1 - rng.random((each, 1))), size[1])
                corner = rng.random((each, 2)) * (size - tall * (ASPECT, 1))
                boxes = np.hstack([corner, corner + tall * (ASPECT, 1)])
                places.append(places_of(boxes[scene.is_empty(boxes)]))
            found.append(self.cut(scenes, places))
        return np.concatenate(found)

    def hardest(
        self, model: Model, count: int, seed: Sequence[int], convincing: int | None = None
    ) -> np.ndarray:
        """Return the integrals of up to `count` empty windows that `model` scores highest.

        The model's boxes must be centred on its windows, as those of `BoxFit.fixed` are. Given a
        `convincing` score, boxes that reach it stand for the bystanders, and the rest of their
        images counts as empty.
        """
        detector, sources = Detector(model, self.device), [*self.negatives, *self.examples]
        most = 8 * -(-count // len(sources))  # from one image
        scores, found, bar, done = [np.empty(0, np.int32)], [], LOWEST_SCORE, 0
        for scenes in self._scenes(sources, seed, "mining"):
            places = []
            searched = parallel_map(partial(_search, detector, bar), scenes)
            for scene, rows in zip(scenes, searched, strict=True):
                boxes = rows[:, X0:PARTS] / SUBPIXEL
                bystanders = None if convincing is None else boxes[rows[:, SCORE] >= convincing]
                empty = np.flatnonzero(scene.is_empty(boxes, bystanders))[:most]
                places.append(places_of(boxes[empty]))
                scores.append(rows[empty, SCORE])
            found.append(self.cut(scenes, places))
            # Skip what is unlikely to make the final cut, going by the images seen so far.
            done += len(scenes)
            seen, quota = np.sort(np.concatenate(scores)), count * (done + CHUNK) // len(sources)
            bar = int(seen[-quota - 1]) if quota < len(seen) else LOWEST_SCORE
        best = np.argsort(-np.concatenate(scores), kind="stable")[:count]
        return np.concatenate(found)[np.sort(best)]

    def cut(self, scenes: Sequence[MiningImage], places: Sequence[np.ndarray]) -> np.ndarray:
        """Return what is kept of the windows that were found."""
        images = [scene.pixels for scene in scenes]
        return window_integrals(self.windows, images, places, self.device)

    def _scenes(
        self, sources: Sequence[Example], seed: Sequence[int], step: str
    ) -> Iterator[list[MiningImage]]:
        # Shuffled, so that early images stand for all; but a video is cheap only in order.
        order = np.random.default_rng(seed).permutation(len(sources))
        in_video = np.array([bool(sources[index].video) for index in order])
        order[in_video] = np.sort(order[in_video])
        for start in range(0, len(order), CHUNK):
            yield parallel_map(
                lambda index: self._scene(sources[index], np.random.default_rng([*seed, index])),
                order[start : start + CHUNK].tolist(),
            )
            self.progress(step, min(start + CHUNK, len(order)), len(order))

    def _scene(self, example: Example, rng: np.random.Generator) -> MiningImage:
        picture = Image.fromarray(example.read_image())
        boxes = np.concatenate([example.boxes, example.ignore])
        height, width = picture.height, picture.width
        if not len(boxes):  # squeezed or stretched, a picture has new things that look like people
            width = max(round(width * STRETCH ** rng.uniform(-1, 1)), 1)
            picture = picture.resize((width, height), Image.Resampling.HAMMING)
        pixels = np.asarray(picture)
        if rng.random() < 0.5:
            pixels = pixels[:, ::-1]
            boxes[:, ::2] = width - boxes[:, 2::-2]
        people, ignore = np.split(boxes, [len(example.boxes)])
        least = max(40, 96 * np.sqrt(height * width / LEVEL_PIXELS))
        has_bystanders = bool(len(people) and self.negatives)
        if len(people):
            heights = people[:, 3] - people[:, 1]
            wanted = 0.35 * heights.max() if has_bystanders else min(least, 0.7 * heights.min())
            least = max(wanted, least / 2, 40)
        least *= 2 ** (rng.random() / 4)
        pixels = spoil(pixels, rng, self.spoilt)
        return MiningImage(pixels, people, ignore, float(least), has_bystanders, self.max_iou)


def _search(detector: Detector, bar: int, scene: MiningImage) -> np.ndarray:
    return detector.candidates([scene.pixels], Search(scene.least, None, bar))[0]
