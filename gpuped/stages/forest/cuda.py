"""The launch for forest evaluation."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.forest.trees import CLASSES, SKIPPED, Forest

ROWS_PER_BLOCK = 64
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    CLASSES=CLASSES,
    SKIPPED=SKIPPED,
    ROWS_PER_BLOCK=ROWS_PER_BLOCK,
)


def evaluate(
    forest: Forest,
    features: Array,
    heights: np.ndarray,
    reach: tuple[int, int],
    wanted: Array | None,
    scores: Array,
) -> None:
    device, (rows, width) = device_of(features), features.shape
    KERNELS.launch(
        "evaluate",
        (-(-rows // ROWS_PER_BLOCK), len(heights)),
        ROWS_PER_BLOCK,
        *(device.resident(forest.nodes), device.resident(forest.leaves)),
        *(len(forest.nodes), forest.depth, features, rows, width),
        *(device.upload(heights), *reach, wanted, scores),
        shared=(4 * (width + 1) + 2 * width) * ROWS_PER_BLOCK,
    )
