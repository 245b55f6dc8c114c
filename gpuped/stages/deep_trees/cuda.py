"""Launches for deep trees."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages.batch import Size
from gpuped.stages.deep_trees import trees as layout
from gpuped.stages.deep_trees.trees import DeepTrees
from gpuped.stages.rows import COLUMNS, Rows
from gpuped.stages.window import WIDTH_ONE

THREADS = 256
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    THREADS=THREADS,
    CELL_PITCH=layout.CELL_PITCH,
    STRIDE=layout.STRIDE,
    REJECTED=layout.REJECTED,
    SHIFT_BITS=layout.SHIFT_BITS,
    MAX_SHIFT=layout.MAX_SHIFT,
    WIDTH_ONE=WIDTH_ONE,
    **COLUMNS,
)


def judge_windows(
    cells: Array,
    trees: DeepTrees,
    per_width: int,
    sizes: Sequence[Size],
    span: range,
    boxes: Rows,
    scores: Array,
) -> None:
    device = boxes.device
    scoring, refining = (
        (device.resident(tests), device.resident(one.leaves), len(one), one.depth)
        for tests, one in zip(_by_word(trees), (trees.scoring, trees.refining), strict=True)
    )
    KERNELS.launch(
        "judge_windows",
        len(span),
        THREADS,
        *(cells, *trees.shape, boxes.count, span.start, *scoring, trees.floor, *refining),
        *(per_width, device.upload(np.array(sizes, np.int32)), boxes.data, scores),
        shared=2 * trees.corners,
    )


@lru_cache(16)
def _by_word(trees: DeepTrees) -> list[np.ndarray]:
    """Return tests as (depth, 5, trees) words, so that successive trees lie side by side."""
    return [tests.view(np.uint32).transpose(1, 2, 0).copy() for tests in trees.tests]
