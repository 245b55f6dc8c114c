"""Greedy suppression: going down the scores, keep a box unless a kept one overlaps it too much.

The boxes about a kept one may then vote on where it lies.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.stages.batch import Size
from gpuped.stages.rows import CANDIDATE_COLUMNS, PARTS, SCORE, SUBPIXEL, X0, Rows
from gpuped.stages.suppression import cpu, cuda
from gpuped.stages.suppression.grid import RATIO_ONE, bucket_sides

MAX_COORDINATE = 1 << 20  # pixels; areas times RATIO_ONE then fit 64 bits
MAX_SPAN = 1 << 16


@dataclass(frozen=True)
class Overlap:
    """Boxes clash when their intersection exceeds `union` of their union, or `smaller` of one.

    A kept box that shares more than `nested` of the smaller area with a better one loses `penalty`
    from its score. That sinks a person's own legs or torso, while someone who is plainly there
    still shows beside or behind another.

    With a `span`, each kept box moves to the weighted mean of the candidates whose IoU with it is
    over a half. A weight is `span`, less what that candidate's score lacks of the kept one's.
    If the weights add up to less than `quorum`, it loses that share of `doubt` which they lack.
    """

    union: float = 1.0
    smaller: float = 0.65  # of the smaller box's area
    span: int = 0
    nested: float = 1.0
    penalty: int = 0
    quorum: int = 0
    doubt: int = 0

    def __post_init__(self) -> None:
        if not all(0 <= share <= 1 for share in self.shares):
            raise InputError("overlap shares must lie in [0, 1]")
        if not all(0 <= score <= MAX_SPAN for score in (self.span, self.penalty, *self.support)):
            raise InputError(f"a span, penalty, quorum or doubt must be from 0 to {MAX_SPAN}")

    @property
    def support(self) -> tuple[int, int]:
        return self.quorum, self.doubt

    @property
    def shares(self) -> tuple[float, ...]:
        return self.union, self.smaller, self.nested


KEEP_ALL = Overlap(union=1.0, smaller=1.0)


def suppress_rows(candidates: Rows, kept: Rows, sizes: Sequence[Size], overlap: Overlap) -> None:
    """Append to `kept` the candidates that survive in each image.

    Of equal scores, the row whose remaining columns sort first wins.
    """
    shares = tuple(round(share * RATIO_ONE) for share in overlap.shares)
    sides = bucket_sides(sizes)
    if candidates.device.is_gpu:
        cuda.suppress(
            candidates, kept, sides, shares, overlap.penalty, overlap.span, *overlap.support
        )
        return
    cpu.suppress(candidates, kept, sides, shares, overlap.penalty)
    if overlap.span:
        cpu.vote(candidates, kept, sides, overlap.span, *overlap.support)


def suppress(
    xyxy: np.ndarray, scores: np.ndarray, *, union: float = 1.0, smaller: float = 0.65
) -> np.ndarray:
    """Return the indices of the boxes that survive greedy suppression, best first.

    Parameters
    ----------
    xyxy : (N, 4) host array
        Boxes in pixels; they are rounded to sixteenths.
    scores : (N,) host array
        Of equal scores, the lower index wins.
    union, smaller : float
        A box is dropped when its intersection with a kept one exceeds this share of their union,
        or of the smaller of the two. Shares are rounded to 1/1024.

    Examples
    --------
    >>> boxes = np.array([[0, 0, 40, 100], [2, 0, 42, 100], [60, 0, 100, 100]])
    >>> suppress(boxes, np.array([0.5, 0.9, 0.7])).tolist()
    [1, 2]
    """
    xyxy, scores = np.asarray(xyxy, np.float64), np.asarray(scores, np.float64)
    if scores.ndim != 1 or xyxy.shape != (len(scores), 4):
        raise InputError(f"expected shapes (N, 4) and (N,), not {xyxy.shape} and {scores.shape}")
    if np.isnan(scores).any() or not (np.abs(xyxy) <= MAX_COORDINATE).all():
        raise InputError(f"scores must not be NaN, and boxes must lie within ±{MAX_COORDINATE} px")
    order = np.argsort(-scores, kind="stable")
    rows = np.zeros((len(order), CANDIDATE_COLUMNS), np.int32)
    rows[:, SCORE] = -np.arange(len(order))
    rows[:, X0:PARTS] = np.rint(xyxy[order] * SUBPIXEL)
    candidates, kept = Rows(CPU, 0, CANDIDATE_COLUMNS), Rows(CPU, 0, CANDIDATE_COLUMNS)
    candidates.extend([rows])
    side = int(xyxy.max(initial=1))
    suppress_rows(candidates, kept, [(side, side)], Overlap(union, smaller))
    return order[-kept.data[:, SCORE]]
