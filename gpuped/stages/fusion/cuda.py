"""Launches for new scores."""

from pathlib import Path

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages.deep_trees import REJECTED
from gpuped.stages.rows import COLUMNS, Rows

THREADS = 128
KERNELS = Kernels(Path(__file__).with_name("kernels.cu"), REJECTED=REJECTED, **COLUMNS)


def set_aside(boxes: Rows, least: int, sure: int, gain: int, doubtful: Rows, settled: Rows) -> None:
    KERNELS.launch(
        "set_aside",
        -(-boxes.capacity // THREADS),
        THREADS,
        *(boxes.data, boxes.count, boxes.capacity, least, sure, gain),
        *(doubtful.data, doubtful.count, doubtful.capacity),
        *(settled.data, settled.count, settled.capacity),
    )


def rescore(
    boxes: Rows,
    svm: Array | None,
    regions: Array | None,
    trees: Array | None,
    weights: tuple[float, ...],
    limit: int,
    most_gain: int,
    min_score: int,
    out: Rows,
) -> None:
    KERNELS.launch(
        "rescore",
        -(-boxes.capacity // THREADS),
        THREADS,
        *(boxes.data, boxes.count, boxes.capacity, svm, regions, trees),
        *(*weights, float(limit), most_gain, min_score),
        *(out.data, out.count, out.capacity),
    )
