"""A tile about each candidate box, so that a second look at it is centred and to scale."""

from collections.abc import Sequence

from gpuped.stages.batch import Size
from gpuped.stages.cutouts import cpu, cuda
from gpuped.stages.pyramid.tiles import Tiles
from gpuped.stages.rows import Rows
from gpuped.stages.window import Window


def cut_out(boxes: Rows, sizes: Sequence[Size], window: Window, most: int) -> list[Tiles]:
    """Return a tile for each row, in order, in groups of `most`; `Window` says where it lies.

    On a GPU there is a tile for each row that the list could hold, and stages skip those past
    its end.
    """
    return (cuda if boxes.device.is_gpu else cpu).cut_out(boxes, sizes, window, most)
