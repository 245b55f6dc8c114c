"""Real, distinct frames of any size: crops and mosaics, never enlargements."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from pathlib import Path

import numpy as np

from bench.results import ADL, FACTORY, PETS, PRW, SHANGHAI
from gpuped import load
from gpuped.diagnostics.frames import first_frames
from gpuped.io.datasets import Example, read_dataset
from gpuped.stages.batch import Size

CROWD_TILE = (160, 64)
PICTURES = 12  # from each dataset
SCORED_PICTURES = 4  # from each of those two cameras
BUSY = 8
SHIFT = 16  # pixels by which frames of one picture differ, at the least
KEY_FRAME_EVERY = 50


@dataclass(frozen=True)
class Frames:
    pictures: Sequence[np.ndarray]

    def take(self, size: Size, count: int) -> list[np.ndarray]:
        """Return frames that differ in their picture, their offset or their mirroring."""
        return [self._frame(size, index) for index in range(count)]

    def _frame(self, size: Size, index: int) -> np.ndarray:
        lap, first = divmod(index, len(self.pictures))
        pictures = [*self.pictures[first:], *self.pictures[:first]]
        spare = np.maximum(np.subtract(pictures[0].shape[:2], size), SHIFT)
        top, left = (np.array([37, 61]) * index + spare // 2) % spare
        frame = mosaic(pictures, (top + size[0], left + size[1]))[top:, left:]
        return np.ascontiguousarray(frame[:, :: -1 if lap % 2 else 1])


@dataclass(frozen=True)
class Footage:
    street: Frames
    busy: Frames  # at 640×480, each has BUSY people or more
    crowd: Frames
    cameras: Sequence[np.ndarray] = ()  # whole frames of Factory and PRW

    @classmethod
    def read(cls, data: Path) -> "Footage":
        pictures = {}
        for folder in (PETS, SHANGHAI, PRW, ADL, FACTORY):
            examples = read_dataset(data / folder)
            spread = examples[:: max(len(examples) // PICTURES, 1)][:PICTURES]
            pictures[folder] = [example.read_image() for example in spread]
        street = chain.from_iterable(
            zip(pictures[PETS], pictures[PRW], pictures[ADL], strict=False)
        )
        step = PICTURES // SCORED_PICTURES
        cameras = [each for name in (PRW, FACTORY) for each in pictures[name][::step]]
        busy = [
            picture
            for folder in (PETS, ADL)
            for picture in _busy_pictures(read_dataset(data / folder))
        ]
        return cls(Frames(list(street)), Frames(busy), Frames(pictures[SHANGHAI]), cameras)

    @classmethod
    def bundled(cls) -> "Footage":
        """The samples, and for a crowd their people shoulder to shoulder."""
        pictures, (height, width), people = first_frames([], PICTURES), CROWD_TILE, []
        for picture in pictures:
            centres = load(device="cpu").detect(picture).xyxy.reshape(-1, 2, 2).mean(axis=1)
            for left, top in (centres - (width / 2, height / 2)).clip(0).astype(int):
                people.append(picture[top:, left:][:height, :width])
        return cls(Frames(pictures), Frames(pictures), Frames(people))


def _busy_pictures(examples: Sequence[Example]) -> list[np.ndarray]:
    """Return some crops in which `Frames.take` leaves BUSY people's middles at 640×480."""
    crops = []
    for example in examples:
        middles = example.boxes.reshape(-1, 2, 2).mean(axis=1)
        size = np.array([640, 480])
        corner = np.median(middles, axis=0) - size / 2 if len(middles) else size * 0
        corner = corner.clip(0, np.subtract(example.size[::-1], size + SHIFT)).astype(int)
        if ((middles >= corner + SHIFT) & (middles < corner + size)).all(axis=1).sum() >= BUSY:
            crops.append((example, corner))
    spread = crops[:: max(2 * len(crops) // PICTURES, 1)][: PICTURES // 2]
    return [one.read_image()[y : y + 480 + SHIFT, x : x + 640 + SHIFT] for one, (x, y) in spread]


def mosaic(pictures: Sequence[np.ndarray], size: Size) -> np.ndarray:
    """Fill a frame row by row; a row is as tall as the shortest picture in it."""
    frame, supply, top = np.empty((*size, 3), np.uint8), cycle(pictures), 0
    while top < size[0]:
        left, height = 0, size[0]
        while left < size[1]:
            piece = next(supply)[: size[0] - top, : size[1] - left]
            frame[top : top + piece.shape[0], left : left + piece.shape[1]] = piece
            left, height = left + piece.shape[1], min(height, piece.shape[0])
        top += height
    return frame


def patterns(height: int, width: int) -> dict[str, np.ndarray]:
    """Pictures that have made other libraries slow."""
    dots = np.zeros((height, width), np.uint8)
    dots[::4, ::4] = 255
    noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    ramp = np.linspace(0, 255, width).astype(np.uint8) + np.zeros((height, 1), np.uint8)
    return {"dots": dots, "noise": noise, "ramp": ramp}


def save_video(path: Path, pictures: Iterable[np.ndarray]) -> None:
    """Encode RGB pictures of one size as H.264."""
    import av

    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", 25, {"preset": "veryfast", "g": str(KEY_FRAME_EVERY)})
        for index, pixels in enumerate(pictures):
            if index == 0:
                stream.height, stream.width = (side // 2 * 2 for side in pixels.shape[:2])
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        output.mux(stream.encode(None))
