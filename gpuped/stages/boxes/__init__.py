"""Boxes that hug the person in each window."""

from gpuped.devices import Array, device_of
from gpuped.stages.boxes import cpu, cuda
from gpuped.stages.boxes.fit import BoxFit
from gpuped.stages.pyramid.tiles import Tiles
from gpuped.stages.rows import Rows

__all__ = ["BoxFit", "fit_boxes"]


def fit_boxes(cells: Array, tiles: Tiles, hits: Rows, fit: BoxFit, candidates: Rows) -> None:
    """Append a candidate for each hit, with its score and the box that `fit` finds in its cells."""
    (cuda if device_of(cells).is_gpu else cpu).fit_boxes(cells, tiles, hits, fit, candidates)
