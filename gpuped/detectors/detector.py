"""The detector that users call."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpuped.detections import Detections
from gpuped.detectors.model import Model, Run, Search
from gpuped.devices import get_device
from gpuped.io.images import as_rgb
from gpuped.stages.batch import Batch
from gpuped.stages.rows import PARTS, SCORE, SUBPIXEL, X0

DEFAULT_MIN_HEIGHT = 64


class Detector:
    """A model on a device."""

    def __init__(self, model: Model, device: str = "auto") -> None:
        self.model = model
        self.device = get_device(device)

    def detect(self, image: Any, **options: Any) -> Detections:
        """Find the people in one image."""
        return self.detect_batch([image], **options)[0]

    def detect_batch(
        self,
        images: Iterable[Any],
        min_height: float = DEFAULT_MIN_HEIGHT,
        max_height: float | None = None,
        threshold: float | None = None,
    ) -> list[Detections]:
        """Find the people in each image."""
        calibration = self.model.calibration
        threshold = calibration.threshold if threshold is None else threshold
        search = Search(min_height, max_height, calibration.least_score(threshold))
        results = []
        for image in images:
            batch = Batch.pack([as_rgb(image)], self.device)
            rows = self.model.find(batch, Run(self.device, search)).download()
            rows = rows[np.argsort(-rows[:, SCORE].astype(np.int64), kind="stable")]
            points = (rows[:, X0:] / SUBPIXEL).astype(np.float32).reshape(-1, 5, 2)
            points = points.clip(0, np.array(batch.sizes[0][::-1], np.float32))
            count = self.model.part_count
            parts = points[:, (PARTS - X0) // 2 :][:, :count] if count else None
            boxes = points[:, :2].reshape(-1, 4)
            found = Detections(boxes, calibration.confidence(rows[:, SCORE]), parts)
            results.append(found[found.confidence >= threshold])
        return results
