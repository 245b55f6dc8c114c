"""Launches for new scores."""

from pathlib import Path

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages.rows import COLUMNS, Rows

THREADS = 128
KERNELS = Kernels(Path(__file__).with_name("kernels.cu"), **COLUMNS)


def rescore(
    boxes: Rows,
    scores: Array,
    evidence: Array | None,
    weights: tuple[float, ...],
    limit: int,
    min_score: int,
    out: Rows,
) -> None:
    KERNELS.launch(
        "rescore",
        -(-boxes.capacity // THREADS),
        THREADS,
        *(
            boxes.data,
            boxes.count,
            boxes.capacity,
            scores,
            evidence,
            *weights,
            float(limit),
            min_score,
        ),
        *(out.data, out.count, out.capacity),
    )
