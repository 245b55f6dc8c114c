"""Small labelled pictures at the scale that the network sees, each a mosaic of a few images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from gpuped.devices.threads import parallel_map
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.training.samples.augment import degrade, sharpen
from gpuped.training.samples.augmenter import CHUNK, PORTRAIT_WEIGHT, figures_of, patches_of
from gpuped.training.samples.overhead import from_above
from gpuped.training.samples.pasting import decoy, hide_legs, with_stranger
from gpuped.training.samples.sample import Sample, render, rotation, turned

SIDE = 160  # of a crop
LEAST_PIECE = 44  # what is left of a crop stays black if it is narrower, as a map's padding is
MOST_PEOPLE = 24
MAX_STORED_SIDE = 1280
# A person's size is the longer side of what can be seen of them, in the crop's pixels. Smaller
# and slightly larger ones are ignored. Far larger ones are background, so that a torso gets no box.
SIZES, BACKGROUND_SIZE = (23, 132), 152
FOCUS_SIZES = 29, 128
LEAST_SHOWN, MAX_SCALPED = (0.4, 0.33), 0.4  # of a width and a height; of the height, from the top

# Shares of the pieces.
MINED, NEGATIVES, FOCUSED, TOO_CLOSE = 0.2, 0.17, 0.88, 0.06
LEANING, ANY_WAY_UP, SQUASHED, SQUASHED_IF_TURNED = 0.3, 0.06, 0.15, 0.7
HIDDEN, SHARPENED, DEGRADED = 0.08, 0.25, 0.2
STRANGERS, STRANGERS_IF_EMPTY, FROM_ABOVE, DECOYS = 0.08, 0.35, 0.5, 0.15

Focus = tuple[float, np.ndarray]
"""A zoom, and a point of the source."""
Framing = tuple[np.ndarray, float, np.ndarray]
"""A piece's scales across and down, its angle, and a point of the source that it shows."""


@dataclass(frozen=True)
class StoredImage:
    """One image's labels, and where its RGBX pixels lie in the file of all."""

    start: int
    size: tuple[int, int]  # width, height
    people: np.ndarray
    ignore: np.ndarray
    has_bystanders: bool
    zoom: float  # of the stored pixels; 1 unless the image was too large


@dataclass(frozen=True)
class Cropper:
    """Images are decoded once, into a file that worker processes share."""

    file: Path
    sources: list[StoredImage]
    shares: np.ndarray  # running sums of the sources' chances
    figures: list[Image.Image]
    overheads: list[Image.Image]
    patches: list[Image.Image]
    # Hard negatives, (N, 6): the index of a source, the score of a false box in it, and that box.
    alarms: np.ndarray = field(default_factory=lambda: np.empty((0, 6)))

    @classmethod
    def of(
        cls,
        examples: Sequence[Example],
        negatives: Sequence[Example],
        folder: Path,
        progress: Progress,
    ) -> Self:
        images, sources, file = [*examples, *negatives], [], folder / "pixels"
        with file.open("wb") as store:
            for first in range(0, len(images), CHUNK):
                chunk = images[first : first + CHUNK]
                for one, picture in zip(chunk, parallel_map(_decoded, chunk), strict=True):
                    zoom = picture.width / one.size[1]
                    labels = one.boxes * zoom, one.ignore * zoom, one.has_bystanders
                    sources.append(StoredImage(store.tell(), picture.size, *labels, zoom))
                    store.write(picture.tobytes("raw", "RGBX"))
                progress("decoding images", len(sources), len(images))
        # A crowd has more to teach than one person, though far from in proportion.
        weights = np.array([max(len(one.boxes), 1) ** 0.25 for one in examples])
        weights[[one.is_portrait and one.has_bystanders for one in examples]] *= PORTRAIT_WEIGHT / 2
        weights *= (1 - NEGATIVES) / weights.sum()
        shares = np.cumsum([*weights, *[NEGATIVES / max(len(negatives), 1)] * len(negatives)])
        figures, rng = figures_of(examples), np.random.default_rng(0)
        overheads = [from_above(figure, rng) for figure in figures for _ in range(2)]
        return cls(file, sources, shares / shares[-1], figures, overheads, patches_of(negatives))

    def crops(self, count: int, stride: int, seed: int, number: int) -> tuple[np.ndarray, ...]:
        """Return new crops: (N, 3, H, W) pixels, boxes, and which cells the labels can judge."""
        rng = np.random.default_rng([seed, number])
        pixels = np.zeros((count, SIDE, SIDE, 3), np.uint8)
        people = np.zeros((count, MOST_PEOPLE, 4), np.float32)
        known = np.ones((count, SIDE // stride, SIDE // stride), bool)
        for crop in zip(pixels, people, known, strict=True):
            self._fill(*crop, stride, rng)
        return pixels.transpose(0, 3, 1, 2).copy(), people, known

    def _fill(
        self,
        pixels: np.ndarray,
        people: np.ndarray,
        known: np.ndarray,
        stride: int,
        rng: np.random.Generator,
    ) -> None:
        def mark(boxes: np.ndarray, is_known: bool) -> None:
            for x0, y0, x1, y1 in np.rint(boxes / stride).astype(int).tolist():
                known[y0:y1, x0:x1] = is_known

        right, bottom = SIDE - rng.integers(32, size=2) * (rng.random(2) < 0.2)
        free, count = [(0, 0, right, bottom)], 0
        while free:
            x0, y0, x1, y1 = free.pop()
            room = np.array([x1 - x0, y1 - y0])
            if room.min() < LEAST_PIECE:
                continue
            if (x0, y0) == (0, 0) and rng.random() < 0.4:
                axis = int(rng.random() < 0.65)
                room[axis] = rng.integers(LEAST_PIECE, room[axis] - LEAST_PIECE)
            piece = self._piece(room, rng)
            height, width, _ = piece.pixels.shape
            pixels[y0 : y0 + height, x0 : x0 + width] = piece.pixels
            free += [(x0 + width, y0, x1, y0 + height), (x0, y0 + height, x1, y1)]

            corner = np.array([x0, y0, x0, y0])
            taken, spare = np.split(piece.people + corner, [MOST_PEOPLE - count])
            people[count : count + len(taken)] = taken
            count += len(taken)
            if piece.has_bystanders:
                mark(corner + np.array([[0, 0, width, height]]), False)
                mark(taken, True)
            mark(np.concatenate([piece.ignore + corner, spare]), False)

    def picture(self, source: StoredImage) -> Image.Image:
        stored = self._store[source.start :][: 4 * source.size[0] * source.size[1]]
        return Image.frombuffer("RGBX", source.size, stored, "raw", "RGBX", 0, 1)

    def _piece(self, room: np.ndarray, rng: np.random.Generator) -> Sample:
        if len(self.alarms) and rng.random() < MINED:
            alarm = self.alarms[np.searchsorted(self._alarm_shares, rng.random())]
            source = self.sources[int(alarm[0])]
            framing = _distorted(source, _zoom_on(alarm[2:], room, rng), rng)
        else:
            source = self.sources[int(np.searchsorted(self.shares, rng.random()))]
            framing = self._framing(source, room, rng)
        sample = _framed(self.picture(source), source, room, framing, rng)
        if self.figures and rng.random() < DECOYS:
            sample = decoy(sample, _any(self.patches, rng), rng)
        if self.figures and rng.random() < (
            STRANGERS if len(sample.people) else STRANGERS_IF_EMPTY
        ):
            is_overhead = not len(sample.people) and rng.random() < FROM_ABOVE
            for _ in range(rng.integers(1, 3)):
                figure = _any(self.overheads if is_overhead else self.figures, rng)
                size, lean = _between(30, 115, rng), 180 if is_overhead else 8
                sample = with_stranger(sample, figure, size, lean, rng)
        if rng.random() < HIDDEN:
            sample = hide_legs(sample, _any(self.patches, rng), rng)
        pixels = sharpen(sample.pixels, rng) if rng.random() < SHARPENED else sample.pixels
        return replace(sample, pixels=degrade(pixels, rng, DEGRADED))

    def _framing(self, source: StoredImage, room: np.ndarray, rng: np.random.Generator) -> Framing:
        large = source.people[_sizes(source.people) >= SIZES[0]]
        if len(large) and (source.has_bystanders or rng.random() < FOCUSED):
            return _distorted(source, _zoom_on(rng.choice(large), room, rng), rng)
        anywhere = _between(0.12, 0.9, rng), rng.uniform(0.15, 0.85, 2) * source.size
        return _distorted(source, anywhere, rng)

    @cached_property
    def _alarm_shares(self) -> np.ndarray:
        sums = self.alarms[:, 1].cumsum()
        return sums / sums[-1]

    @cached_property
    def _store(self) -> np.ndarray:
        return np.asarray(np.memmap(self.file, np.uint8, "r"))


def _decoded(example: Example) -> Image.Image:
    picture = Image.fromarray(example.read_image())
    picture.thumbnail((MAX_STORED_SIDE, MAX_STORED_SIDE))
    return picture


def _zoom_on(box: np.ndarray, room: np.ndarray, rng: np.random.Generator) -> Focus:
    wanted = FOCUS_SIZES[0], min(FOCUS_SIZES[1], 1.4 * room[1])
    if rng.random() < TOO_CLOSE:
        wanted = FOCUS_SIZES[1], 300
    zoom = min(_between(*wanted, rng) / (box[2:] - box[:2]).max(), rng.uniform(1, 1.5))
    return zoom, (box[:2] + box[2:]) / 2


def _distorted(source: StoredImage, focus: Focus, rng: np.random.Generator) -> Framing:
    """Squash and turn. From a ceiling, people lie any way up, and most look short."""
    zoom, middle = max(focus[0], LEAST_PIECE / min(source.size)), focus[1]
    lean = rng.choice([180, 20, 0], p=[ANY_WAY_UP, LEANING, 1 - ANY_WAY_UP - LEANING])
    is_squashed = rng.random() < (SQUASHED_IF_TURNED if lean == 180 else SQUASHED)
    squash = rng.uniform(0.55, 1) if is_squashed else np.exp(rng.normal(0, 0.12))
    return zoom * np.sqrt([1 / squash, squash]), np.radians(rng.uniform(-lean, lean)), middle


def _framed(
    picture: Image.Image,
    source: StoredImage,
    room: np.ndarray,
    framing: Framing,
    rng: np.random.Generator,
) -> Sample:
    """Keep at most `room` pixels across and down."""
    (scales, angle, middle), full = framing, np.array(source.size)
    size = np.minimum(room, np.floor(full * scales))
    middle = middle * scales + rng.uniform(-0.42, 0.42, 2) * size
    middle = np.clip(middle, size / 2, full * scales - size / 2) @ rotation(angle).T
    corner = np.floor(middle - size / 2 + 1e-6)
    pixels = render(picture, scales, angle, np.concatenate([corner, corner + size]), rng, 1.0)

    whole, ignore = (
        turned(boxes * np.tile(scales, 2), angle) - np.tile(corner, 2)
        for boxes in (source.people, source.ignore)
    )
    shown, ignore = (boxes.clip(0, np.tile(size, 2)) for boxes in (whole, ignore))
    sides, sizes = whole[:, 2:] - whole[:, :2], _sizes(shown)
    counts = (
        (shown[:, 2:] - shown[:, :2] >= LEAST_SHOWN * sides).all(axis=1)
        & (shown[:, 1] - whole[:, 1] <= MAX_SCALPED * sides[:, 1])
        & (sizes >= SIZES[0])
        & (sizes <= SIZES[1])
    )
    ignore = np.concatenate([ignore, shown[~counts & (sizes < BACKGROUND_SIZE)]])
    ignore = ignore[(ignore[:, 2:] > ignore[:, :2]).all(axis=1)]
    return Sample(pixels, shown[counts], ignore, source.has_bystanders)


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).max(axis=1)


def _between(low: float, high: float, rng: np.random.Generator) -> float:
    """Draw evenly in the log."""
    return low * (high / low) ** rng.random()


def _any(pictures: Sequence[Image.Image], rng: np.random.Generator) -> Image.Image:
    return pictures[int(rng.integers(len(pictures)))]
