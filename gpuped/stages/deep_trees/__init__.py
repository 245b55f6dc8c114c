"""Deep boosted trees on candidates: one ensemble scores each, and another refines its box."""

from collections.abc import Sequence

from gpuped.devices import Array
from gpuped.stages.batch import Size
from gpuped.stages.deep_trees import cpu, cuda
from gpuped.stages.deep_trees.trees import REJECTED, DeepTrees, Ensemble
from gpuped.stages.rows import Rows
from gpuped.stages.window import Window

__all__ = ["REJECTED", "DeepTrees", "Ensemble", "judge_windows"]


def judge_windows(
    cells: Array,
    trees: DeepTrees,
    window: Window,
    sizes: Sequence[Size],
    span: range,
    boxes: Rows,
    scores: Array,
) -> None:
    """Write the int32 scores of the rows in `span`, and move their boxes in place.

    `cells` holds those rows' windows in order. A score is the sum of the leaves reached, or
    `REJECTED` if that is below the floor after any whole number of strides. Unless it is, each
    edge of the box moves by the sum of its leaves, rounded down, and the box then lies inside its
    image, at least a pixel wide and tall.
    """
    twin = cuda if boxes.device.is_gpu else cpu
    twin.judge_windows(cells, trees, window.fixed_per_width, sizes, span, boxes, scores)
