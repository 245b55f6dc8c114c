"""OpenCV's HOG people detector, behind gpuped's interface."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy.special import expit

from gpuped import Detections
from gpuped.defaults import DEFAULT_MIN_HEIGHT
from gpuped.evaluation.matching import share_inside
from gpuped.io.images import as_rgb

PERSON = 100  # pixels: about the height of the person in the 64×128 window
INSET = np.array([0.18, 0.1])  # of the window's width and height, on each side of the person


@dataclass(frozen=True)
class Hog:
    """`cv2.HOGDescriptor` with its default people SVM. Confidence is the margin's sigmoid.

    Threads are OpenCV's own: see `cv2.setNumThreads`.
    """

    hit_threshold: float = -0.5
    stride: int = 8
    scale: float = 1.05
    border: int = 32  # lets the window's margin hang over the image's edge
    overlap: float | None = 0.65  # of the smaller box, for suppression; None keeps every window

    def detect(
        self,
        image: Any,
        min_height: float = DEFAULT_MIN_HEIGHT,
        max_height: float | None = None,
        threshold: float | None = None,
    ) -> Detections:
        """Find people. The window is fixed, so the image is resized to reach `min_height`."""
        pixels = as_rgb(image)
        size, zoom = pixels.shape[1::-1], PERSON / min_height
        if zoom != 1:
            pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom)
        levels = 64 if max_height is None else int(math.log(max_height / min_height, self.scale))
        windows, margins = self._windows(pixels, levels + 1)
        corner, sides = windows[:, :2] - self.border, windows[:, 2:]
        boxes = np.hstack([corner + INSET * sides, corner + (1 - INSET) * sides]) / zoom
        found = Detections(
            boxes.clip(0, size * 2).astype(np.float32), expit(margins).astype(np.float32)
        )
        found = self._suppress(found[np.lexsort((*windows.T, -margins))])
        return found[found.confidence >= (threshold or 0)]

    def detect_batch(self, images: Iterable[Any], **options: Any) -> list[Detections]:
        return [self.detect(image, **options) for image in images]

    def _windows(self, pixels: np.ndarray, levels: int) -> tuple[np.ndarray, np.ndarray]:
        padded = cv2.copyMakeBorder(pixels, *(self.border,) * 4, cv2.BORDER_REPLICATE)
        if padded.shape[0] < 128 or padded.shape[1] < 64:  # OpenCV crashes on these
            return np.empty((0, 4)), np.empty(0)
        hog = cv2.HOGDescriptor((64, 128), (16, 16), (8, 8), (8, 8), 9, 1, -1, 0, 0.2, True, levels)
        hog.setSVMDetector(np.asarray(cv2.HOGDescriptor.getDefaultPeopleDetector()))
        windows, margins = hog.detectMultiScale(
            padded,
            hitThreshold=self.hit_threshold,
            winStride=(self.stride, self.stride),
            scale=self.scale,
            groupThreshold=0,
        )
        return np.reshape(windows, (-1, 4)), np.ravel(margins)

    def _suppress(self, found: Detections) -> Detections:
        if self.overlap is None:
            return found
        keep = np.ones(len(found), bool)
        for row, box in enumerate(found.xyxy):
            if keep[row]:
                rest = found.xyxy[row + 1 :]
                shared = np.maximum(share_inside(box, rest), share_inside(rest, box))
                keep[row + 1 :] &= shared <= self.overlap
        return found[keep]
