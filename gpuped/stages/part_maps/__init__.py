"""Part maps: the forest's verdicts and the regions' outlines, pooled into cells at each height."""

import numpy as np

from gpuped.devices import Array
from gpuped.stages.part_maps import cpu, cuda
from gpuped.stages.part_maps.layout import CHANNELS, GAINS, LINK_SHIFT, LINK_SIZE, outline_table
from gpuped.stages.planes import Planes
from gpuped.stages.regions import Regions

__all__ = ["CHANNELS", "LINK_SCORES", "mix_levels", "pool_maps", "trace_outlines"]

LINK_SCORES = (np.arange(LINK_SIZE) - LINK_SIZE // 2 + 0.5) * (1 << LINK_SHIFT)
"""The forest score that each entry of a link table stands for."""


def trace_outlines(regions: Regions) -> Array:
    """Return one uint16 code for each pixel: which way its region ends, and how coarse that is."""
    codes = regions.device.empty(regions.labels.shape, np.uint16)
    (cuda if regions.device.is_gpu else cpu).trace_outlines(regions, codes)
    return codes


def mix_levels(regions: Regions, scores: Array, link: np.ndarray, parts: int) -> Array:
    """Return (bands, slots, GAINS) uint8: each finest region's part verdicts, and their sum.

    `link` turns the forest's `scores` into bytes. A region's verdict on a part is the mean over
    those of its ancestors that the forest judged.
    """
    gains = regions.device.empty((scores.shape[0], regions.slots, GAINS), np.uint8)
    (cuda if regions.device.is_gpu else cpu).mix_levels(regions, scores, link, parts, gains)
    return gains


def pool_maps(
    regions: Regions, planes: Planes, codes: Array, gains: Array, wanted: Array | None = None
) -> Array:
    """Return (cells, CHANNELS) int8 in 0 to 127: means under a triangular window two cells wide.

    Outline channels hold the square root of the length of outline in the cell. With a (cells,)
    uint8 mask, only the wanted cells are defined.
    """
    maps = regions.device.empty((planes.cells, CHANNELS), np.int8)
    twin = cuda if regions.device.is_gpu else cpu
    twin.pool(regions, planes, codes, outline_table(planes.bands), gains, wanted, maps)
    return maps
