"""From a pipeline's integer rows to each image's `Detections`."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gpuped.detections import Detections
from gpuped.detectors.model import Model
from gpuped.stages.batch import Size
from gpuped.stages.rows import IMAGE, PARTS, SCORE, SUBPIXEL, X0


def best_first(rows: np.ndarray) -> np.ndarray:
    """Sort by image, falling score and box. No two boxes that survive suppression are equal."""
    keys = rows[:, :PARTS].astype(np.int64)
    keys[:, SCORE] *= -1
    pairs = (keys[:, ::2] << 32) + keys[:, 1::2]
    return rows[np.lexsort(pairs.T[::-1])]


def spans(rows: np.ndarray, count: int) -> list[slice]:
    """Return where each of `count` images has its sorted rows."""
    edges = np.searchsorted(rows[:, IMAGE], np.arange(count + 1)).tolist()
    return [slice(*edge) for edge in pairwise(edges)]


def to_detections(
    rows: np.ndarray, sizes: Sequence[Size], model: Model, threshold: float
) -> list[Detections]:
    """Turn sorted rows into boxes inside their images and the scene, all images at once."""
    confidence = model.calibration.confidence(rows[:, SCORE])
    wanted = confidence >= threshold
    rows, confidence = rows[wanted], confidence[wanted]
    corners = np.array(sizes, np.float32).reshape(-1, 1, 2)[rows[:, IMAGE], :, ::-1]
    points = rows[:, X0 : PARTS + 2 * model.part_count].astype(np.float32) / SUBPIXEL
    points = np.minimum(np.maximum(points.reshape(-1, 2 + model.part_count, 2), 0), corners)
    xyxy, parts = points[:, :2].reshape(-1, 4).copy(), points[:, 2:].copy()
    found = [
        Detections(xyxy[span], confidence[span], parts[span] if model.part_count else None)
        for span in spans(rows, len(sizes))
    ]
    if scene := model.scene:
        return [one[scene.allows(one.xyxy, size)] for one, size in zip(found, sizes, strict=True)]
    return found
