"""New scores for candidates: a weighted sum of what each source says."""

from dataclasses import dataclass
from typing import NamedTuple

from gpuped.devices import Array
from gpuped.stages.fusion import cpu, cuda
from gpuped.stages.rows import Rows

SCORE_LIMIT = 1 << 30


@dataclass(frozen=True)
class Blend:
    """The weights of a candidate's score so far, of the SVM's, of RRR's, and of the trees'."""

    own: float = 0.0
    svm: float = 0.0
    regions: float = 0.0
    trees: float = 0.0
    most_gain: int | None = None  # by which a score may rise

    def __post_init__(self) -> None:
        if not all(abs(weight) <= 1e6 for weight in self.weights):
            raise ValueError("its weights must be finite, and no more than a million")
        if not 0 <= (self.most_gain or 0) <= SCORE_LIMIT:
            raise ValueError("its greatest gain is out of range")

    @property
    def weights(self) -> tuple[float, ...]:
        return self.own, self.svm, self.regions, self.trees


class Opinions(NamedTuple):
    """What each source says, row for row with a list of boxes; None if it was not asked."""

    svm: Array | None = None  # float32
    regions: Array | None = None  # as `Rrr.look_up` returns them
    trees: Array | None = None  # int32


def set_aside(boxes: Rows, least: int, sure: int, gain: int, doubtful: Rows, settled: Rows) -> None:
    """Append to `settled` the boxes that score `sure` or more, each with `gain` added.

    Append to `doubtful` the others that score `least` or more.
    """
    (cuda if boxes.device.is_gpu else cpu).set_aside(boxes, least, sure, gain, doubtful, settled)


def rescore(boxes: Rows, opinions: Opinions, blend: Blend, min_score: int, out: Rows) -> None:
    """Append the boxes that no trees have rejected, and whose new score reaches `min_score`.

    The sum is taken in float32, in the order of `Blend`'s fields, and cut to a whole number. A box
    takes its body parts from the regions.
    """
    twin = cuda if boxes.device.is_gpu else cpu
    gain = 4 * SCORE_LIMIT if blend.most_gain is None else blend.most_gain
    twin.rescore(boxes, *opinions, blend.weights, SCORE_LIMIT, gain, min_score, out)
