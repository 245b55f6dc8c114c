"""Real, distinct frames of any size: crops and mosaics, never enlargements."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from gpuped import Detector
from gpuped.stages.batch import Size

CROWD_TILE = (160, 64)


@dataclass(frozen=True)
class Frames:
    pictures: Sequence[np.ndarray]

    def take(self, size: Size, count: int) -> list[np.ndarray]:
        """Return frames that differ in their picture, their offset or their mirroring."""
        return [self._frame(size, index) for index in range(count)]

    def crowd(self, size: Size, detector: Detector) -> np.ndarray:
        """Return a mosaic of the people that a detector finds, shoulder to shoulder."""
        pictures, (height, width), tiles = (
            self.pictures[:: len(self.pictures) // 8 + 1],
            CROWD_TILE,
            [],
        )
        for picture, found in zip(pictures, detector.detect_batch(pictures, 90, 150), strict=True):
            for x, y in (found.xyxy.reshape(-1, 2, 2).mean(axis=1) - (width / 2, height / 2)).clip(
                0
            ):
                tiles.append(picture[int(y) :, int(x) :][:height, :width])
        if not tiles:
            raise SystemExit("a crowd needs frames with people 90 to 150 pixels tall")
        return mosaic(tiles, size)

    def _frame(self, size: Size, index: int) -> np.ndarray:
        lap, first = divmod(index, len(self.pictures))
        pictures = [*self.pictures[first:], *self.pictures[:first]]
        spare = np.maximum(np.subtract(pictures[0].shape[:2], size), 16)
        top, left = (np.array([37, 61]) * index + spare // 2) % spare
        frame = mosaic(pictures, (top + size[0], left + size[1]))[top:, left:]
        return np.ascontiguousarray(frame[:, :: -1 if lap % 2 else 1])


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
