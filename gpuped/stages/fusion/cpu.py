"""New scores on the CPU."""

import numpy as np

from gpuped.stages.rows import PARTS, SCORE, Rows


def rescore(
    boxes: Rows,
    scores: np.ndarray,
    evidence: np.ndarray | None,
    weights: tuple[float, ...],
    limit: int,
    min_score: int,
    out: Rows,
) -> None:
    own, svm, regions = np.array(weights, np.float32)
    rows = boxes.data.copy()
    sums = own * rows[:, SCORE].astype(np.float32) + svm * scores
    if evidence is not None:
        sums += regions * evidence[:, 0].astype(np.float32)
        rows[:, PARTS:] = evidence[:, 1:]
    rows[:, SCORE] = sums.clip(-limit, limit)
    out.extend([rows[rows[:, SCORE] >= min_score]])
