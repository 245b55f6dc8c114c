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
    keys = (rows[:, IMAGE].astype(np.int64) << 32) - rows[:, SCORE]
    order = keys.argsort()
    keys, rows = keys[order], rows.take(order, axis=0)
    # Sorting by all six columns takes several times as long, so only the ties are.
    if (repeats := keys[1:] == keys[:-1]).any():
        tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        rows[tied] = rows[tied[np.lexsort([*rows[tied, X0:PARTS].T[::-1], keys[tied]])]]
    return rows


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
    rows, confidence = rows.compress(wanted, axis=0), confidence[wanted]
    limits = np.array(sizes, np.float32).reshape(-1, 2)[:, [1, 0] * (2 + model.part_count)]
    points = rows[:, X0 : PARTS + 2 * model.part_count].astype(np.float32) / SUBPIXEL
    points = np.minimum(np.maximum(points, 0), limits.take(rows[:, IMAGE], axis=0))
    xyxy, parts = points[:, :4].copy(), points[:, 4:].reshape(len(rows), model.part_count, 2).copy()
    found = [
        Detections(xyxy[span], confidence[span], parts[span] if model.part_count else None)
        for span in spans(rows, len(sizes))
    ]
    if scene := model.scene:
        return [one[scene.allows(one.xyxy, size)] for one, size in zip(found, sizes, strict=True)]
    return found
