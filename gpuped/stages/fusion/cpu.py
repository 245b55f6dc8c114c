"""New scores on the CPU."""

import numpy as np

from gpuped.stages.deep_trees import REJECTED
from gpuped.stages.rows import PARTS, SCORE, Rows


def set_aside(boxes: Rows, least: int, sure: int, gain: int, doubtful: Rows, settled: Rows) -> None:
    scores = boxes.data[:, SCORE]
    best = boxes.data[scores >= sure]
    best[:, SCORE] += gain
    settled.extend([best])
    doubtful.extend([boxes.data[(scores >= least) & (scores < sure)]])


def rescore(
    boxes: Rows,
    svm: np.ndarray | None,
    regions: np.ndarray | None,
    trees: np.ndarray | None,
    weights: tuple[float, ...],
    limit: int,
    most_gain: int,
    min_score: int,
    out: Rows,
) -> None:
    if not boxes.capacity:
        return
    rows = boxes.data.copy()
    sources = rows[:, SCORE], svm, None if regions is None else regions[:, 0], trees
    sums = np.zeros(len(rows), np.float32)
    for weight, source in zip(weights, sources, strict=True):
        if source is not None:
            sums += np.float32(weight) * source.astype(np.float32)
    scores = np.minimum(np.maximum(sums, -limit), limit).astype(np.int64)
    rows[:, SCORE] = np.minimum(scores, rows[:, SCORE] + np.int64(most_gain))
    if regions is not None:
        rows[:, PARTS:] = regions[:, 1:]
    wanted = rows[:, SCORE] >= min_score
    if trees is not None:
        wanted &= trees != REJECTED
    out.extend([rows[wanted]])
