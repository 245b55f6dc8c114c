"""The centre of every region, and the lengths of rays cast from it."""

from typing import NamedTuple

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.rays import cpu, cuda
from gpuped.stages.rays.layout import DIRECTIONS, OCTAVE, RAY_FEATURES, RAYS, UNUSED
from gpuped.stages.regions import Regions
from gpuped.stages.superpixels import shrink_map

__all__ = ["DIRECTIONS", "OCTAVE", "RAYS", "RAY_FEATURES", "UNUSED", "Rays", "cast_rays", "rays_of"]

MAX_SPARSE_LABEL = 1 << 24  # in a map with fewer pixels; each label below the greatest takes a row


class Rays(NamedTuple):
    """One row for each region. A row without a region holds −1 and `UNUSED`."""

    centres: Array  # (regions, 2) int32: x and y
    log_lengths: Array  # (regions, RAY_FEATURES) int16: 256 · log2 of each ray, then of the mean


def rays_of(regions: Regions, wanted: Array | None = None) -> Rays:
    """Cast the rays of every slot of a batch, in label-map pixels.

    With a (bands, slots) uint8 mask, a slot that no band wants counts as holding no region.
    """
    device = regions.device
    rays = Rays(
        device.empty((regions.slots, 2), np.int32),
        device.empty((regions.slots, RAY_FEATURES), np.int16),
    )
    (cuda if device.is_gpu else cpu).cast(regions, wanted, *rays)
    return rays


@public
def cast_rays(labels: Array, count: int | None = None) -> Rays:
    """Find each region's centre, and cast 32 Bresenham rays from it.

    The centre is the region's pixel nearest to its rounded centroid; of equals, the first in
    row-major order. Ray 0 points up and the rest follow clockwise. A ray's length is the Euclidean
    distance along it to the first step that leaves the region or the map. The last column is the
    mean number of steps.

    Parameters
    ----------
    labels : (H, W) integers
        Such as those of scikit-image's `slic`, `felzenszwalb` and `label`.
    count : int, optional
        The regions 0 to `count` − 1 are measured, and other labels are in no region. By default
        it is the greatest label plus one, for which a map on a GPU is read back.

    Returns
    -------
    Rays
        `centres` (count, 2) and `log_lengths` (count, 33); a length is `2 ** (log_length / 256)`.
        Row `i` is label `i`. One that the map lacks, often 0, has the centre (−1, −1).

    Examples
    --------
    >>> labels = np.zeros((20, 20), int)
    >>> labels[2:17, 6:13] = 1
    >>> rays = cast_rays(labels)
    >>> rays.centres[1].tolist()
    [9, 9]
    >>> (2 ** (rays.log_lengths[1, :32:8] / 256)).tolist()
    [8.0, 4.0, 8.0, 4.0]
    """
    if labels.dtype.kind not in "biu" or labels.ndim != 2 or not labels.size:
        raise InputError(f"expected an (H, W) integer map, not {labels.shape} {labels.dtype}")
    if count is None:
        count = max(int(device_of(labels).download(labels).max()), 0) + 1
        if count > max(labels.size + 1, MAX_SPARSE_LABEL):
            raise InputError(
                f"the label {count - 1:,} would need as many rows; renumber the map first, "
                "such as with skimage.segmentation.relabel_sequential"
            )
    if not 1 <= count < 2**31 - 1:
        raise InputError(f"count must be a positive 32-bit integer, not {count}")
    return rays_of(shrink_map(labels, count, 1))
