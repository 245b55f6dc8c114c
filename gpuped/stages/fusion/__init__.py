"""New scores for candidates: a weighted sum of what each source says."""

from dataclasses import astuple, dataclass

from gpuped.devices import Array
from gpuped.stages.fusion import cpu, cuda
from gpuped.stages.rows import Rows

SCORE_LIMIT = 1 << 30


@dataclass(frozen=True)
class Blend:
    """The weights of a candidate's own score, of the SVM's, and of RRR's."""

    own: float = 0.0
    svm: float = 4096.0
    regions: float = 0.0

    def __post_init__(self) -> None:
        if not all(abs(weight) <= 1e6 for weight in astuple(self)):
            raise ValueError("its weights must be finite, and no more than a million")


def rescore(
    boxes: Rows, scores: Array, evidence: Array | None, blend: Blend, min_score: int, out: Rows
) -> None:
    """Append the boxes whose new score reaches `min_score`.

    `scores` and `evidence` are the SVM's and `Rrr.look_up`'s, row for row with `boxes`. The sum is
    taken in float32, in the order of `Blend`'s fields, and cut to a whole number. A box takes its
    body parts from the evidence.
    """
    twin = cuda if boxes.device.is_gpu else cpu
    twin.rescore(boxes, scores, evidence, astuple(blend), SCORE_LIMIT, min_score, out)
