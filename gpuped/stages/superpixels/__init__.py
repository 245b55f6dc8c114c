"""Superpixels: a hierarchy of regions, by Ward merging of mutual nearest neighbours.

Every pixel of a half-size picture starts as a region. Joining two costs the squared distance of
their mean colours times `n_a · n_b / (n_a + n_b)`. In each round every region picks its cheapest
neighbour under a threshold, a hash breaking ties. It joins that neighbour if the two picked each
other and it is the smaller, or if the neighbour is twice its size, unless the neighbour itself
wants to move. The first rounds stay inside tiles. It is all in integers; no step depends on order.
"""

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.batch import Batch, pixel_offsets
from gpuped.stages.regions import FIRST_PIXEL, Regions, frame_table
from gpuped.stages.superpixels import cpu, cuda
from gpuped.stages.superpixels.layout import (
    FIRST_BYTE,
    FIRST_TILE,
    SHRINK,
    SHRUNK_BY,
    TILE,
    TILING_COLUMNS,
    Hierarchy,
)

__all__ = ["SHRINK", "Hierarchy", "label_maps", "segment", "shrink_map", "superpixels"]


def segment(batch: Batch, hierarchy: Hierarchy) -> Regions:
    """Cut every image of a batch into nested regions."""
    device = batch.device
    frames = frame_table(batch.sizes, hierarchy.shrink)
    starts = hierarchy.starts(np.diff(frames[:, FIRST_PIXEL]))
    tiling = np.zeros((len(frames), TILING_COLUMNS), np.int64)
    tiling[:-1, :FIRST_BYTE] = batch.sizes
    tiling[:, SHRUNK_BY] = hierarchy.shrink
    tiling[:, FIRST_BYTE] = pixel_offsets(batch.sizes)
    tiling[1:, FIRST_TILE] = (-(-frames[:-1, :FIRST_PIXEL] // TILE)).prod(axis=1).cumsum()
    labels = device.empty(int(frames[-1, FIRST_PIXEL]), np.int32)
    ancestors = device.zeros((int(starts[-1, -1]), len(hierarchy.areas)), np.int32)
    regions = Regions(labels, ancestors, frames, starts, hierarchy.shrink)
    thresholds = np.array(hierarchy.thresholds, np.int64)
    (cuda if device.is_gpu else cpu).segment(batch.pixels, tiling, thresholds, regions)
    return regions


def shrink_map(labels: Array, count: int, shrink: int) -> Regions:
    """Take every `shrink`-th pixel of an (H, W) integer map, whose regions are 0 to `count` − 1.

    Any other label becomes −1, which only the rays stage accepts.
    """
    device = device_of(labels)
    height, width = labels.shape
    shrunk = device.empty((-(-height // shrink), -(-width // shrink)), np.int32)
    (cuda if device.is_gpu else cpu).subsample(labels, count, shrink, shrunk)
    return Regions.flat(shrunk.reshape(-1), [(height, width)], [count], shrink)


def label_maps(regions: Regions, size: tuple[int, int]) -> Array:
    """Return the (levels, H, W) maps of one image's regions, each numbered from 0."""
    maps = regions.device.empty((regions.levels, *size), np.int32)
    (cuda if regions.device.is_gpu else cpu).expand(regions, maps)
    return maps


@public
def superpixels(image: Array, *, hierarchy: Hierarchy | None = None) -> Array:
    """Cut an image into a hierarchy of connected regions.

    Parameters
    ----------
    image : (H, W, 3) uint8
    hierarchy : Hierarchy, optional
        The least mean area and the least threshold of each level. Five levels by default.

    Returns
    -------
    (levels, H, W) int32
        Label maps, finest first, each numbered from 0 without gaps. Every region lies inside one
        region of the next level. Regions are made of 2 × 2 blocks of pixels.

    Examples
    --------
    >>> image = np.zeros((40, 60, 3), np.uint8)
    >>> image[10:30, 20:40] = 200
    >>> np.bincount(superpixels(image)[-1].ravel()).tolist()
    [2000, 400]
    """
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise InputError(f"expected an (H, W, 3) uint8 image, not {image.shape} {image.dtype}")
    size = image.shape[0], image.shape[1]
    batch = Batch.of_rgb(image.reshape(-1), (size,))
    return label_maps(segment(batch, hierarchy or Hierarchy()), size)
