"""New scores on the CPU."""

import numpy as np

from gpuped.stages.deep_trees import REJECTED
from gpuped.stages.rows import PARTS, SCORE, Rows


def set_aside(boxes: Rows, least: int, sure: Rows, doubtful: Rows) -> None:
    is_sure = boxes.data[:, SCORE] >= least
    sure.extend([boxes.data[is_sure]])
    doubtful.extend([boxes.data[~is_sure]])


def rescore(
    boxes: Rows,
    svm: np.ndarray | None,
    regions: np.ndarray | None,
    trees: np.ndarray | None,
    weights: tuple[float, ...],
    limit: int,
    min_score: int,
    out: Rows,
) -> None:
    rows = boxes.data.copy()
    sources = rows[:, SCORE], svm, None if regions is None else regions[:, 0], trees
    sums = np.zeros(len(rows), np.float32)
    for weight, scores in zip(weights, sources, strict=True):
        if scores is not None:
            sums += np.float32(weight) * scores.astype(np.float32)
    rows[:, SCORE] = np.minimum(np.maximum(sums, -limit), limit)
    if regions is not None:
        rows[:, PARTS:] = regions[:, 1:]
    wanted = rows[:, SCORE] >= min_score
    if trees is not None:
        wanted &= trees != REJECTED
    out.extend([rows[wanted]])
