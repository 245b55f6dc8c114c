"""Launches for deep trees."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages.batch import Size
from gpuped.stages.cascade.trees import TALL, pack_splits
from gpuped.stages.deep_trees import trees as layout
from gpuped.stages.deep_trees.trees import DeepTrees, Ensemble
from gpuped.stages.rows import COLUMNS, Rows
from gpuped.stages.window import WIDTH_ONE

THREADS = 256
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    THREADS=THREADS,
    CELL_PITCH=layout.CELL_PITCH,
    MAX_DEPTH=layout.MAX_DEPTH,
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
        (*map(device.resident, (_packed(one, trees.shape), one.leaves)), len(one), one.depth)
        for one in (trees.scoring, trees.refining)
    )
    KERNELS.launch(
        "judge_windows",
        len(span),
        THREADS,
        *(cells, *trees.shape, boxes.count, span.start, *scoring, trees.floor, *refining),
        *(per_width, device.upload(np.array(sizes, np.int32)), boxes.data, scores),
        shared=2 * trees.corners,
    )


@lru_cache(32)
def _packed(ensemble: Ensemble, shape: tuple[int, int, int]) -> np.ndarray:
    """Return the splits as (depth, trees, 2) words, so that successive trees lie side by side.

    Every candidate reads them all, so they are small: the four values of `pack_splits` in 16 bits
    each, with the step down counted in rows.
    """
    _, channels, cols = shape
    splits = ensemble.splits.swapaxes(0, 1)
    packed = pack_splits(splits, channels, cols + 1)
    packed[..., 2] = splits[..., TALL] << 8 | packed[..., 2] & 255
    return packed.astype(np.int16, order="C").view(np.uint32)
