"""How well each body part fits at each cell, by one linear filter for each part."""

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.stages.part_scores import cpu, cuda
from gpuped.stages.part_scores.filters import WINDOW, Filters
from gpuped.stages.planes import Planes

__all__ = ["WINDOW", "Filters", "part_scores"]


def part_scores(planes: Planes, maps: Array, filters: Filters) -> Array:
    """Return (parts, cells) int32: each filter's answer at every cell of the part maps."""
    device = device_of(maps)
    scores = device.empty((len(filters.weights), planes.cells), np.int32)
    (cuda if device.is_gpu else cpu).correlate(planes, maps, filters, scores)
    return scores
