"""Look-ups: the best pose near each of some boxes, from the cells and regions about them alone."""

from typing import NamedTuple

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.stages.look_up import cpu, cuda
from gpuped.stages.look_up.layout import EVIDENCE_COLUMNS, SITE_COLUMNS
from gpuped.stages.planes import FRAME, STEP, Planes, step_height
from gpuped.stages.poses.body import Body
from gpuped.stages.regions import Regions
from gpuped.stages.rows import SUBPIXEL, Rows

__all__ = ["EVIDENCE_COLUMNS", "Wanted", "best_poses", "find_sites", "mark_wanted"]


class Wanted(NamedTuple):
    """Masks of uint8, which hold 1 for the work that some look-up needs."""

    cells: Array  # (cells,)
    regions: Array  # (bands, slots)


def find_sites(planes: Planes, ladder: Planes, body: Body, boxes: Rows) -> Array:
    """Return (capacity, SITE_COLUMNS) int32: the cells within one of each box's centre.

    A box belongs to the plane of `ladder` that is nearest to it in height, and has no site unless
    that is among `planes`. A site is moved inwards until every part rests on the plane.
    """
    frame, step = planes.table[:-1, FRAME], planes.table[:-1, STEP]
    heights = np.rint(SUBPIXEL * step_height(step[:, None] + np.array([-0.5, 0.5]))).astype(
        np.int64
    )
    frames, steps = ladder.table[:-1, FRAME], ladder.table[:-1, STEP]
    heights[step == steps[np.searchsorted(frames, frame)], 0] = -(2**32)
    heights[step == steps[np.searchsorted(frames, frame, "right") - 1], 1] = 2**32
    sites = boxes.device.empty((boxes.capacity, SITE_COLUMNS), np.int32)
    (cuda if boxes.device.is_gpu else cpu).find_sites(planes, heights, body.extent, boxes, sites)
    return sites


def mark_wanted(regions: Regions, planes: Planes, body: Body, sites: Array) -> Wanted:
    """Mark the cells that `best_poses` will read, and the regions of every level that feed them."""
    device = regions.device
    wanted = Wanted(
        device.zeros(planes.cells, np.uint8),
        device.zeros((len(planes.bands), regions.slots), np.uint8),
    )
    (cuda if device.is_gpu else cpu).mark_wanted(regions, planes, body.roaming, sites, *wanted)
    return wanted


def best_poses(planes: Planes, maps: Array, body: Body, sites: Array, evidence: Array) -> None:
    """Give each row of `evidence` that has a site the best score there, and that pose's parts.

    A limb takes its best cell within `body.travel` of those where it can rest; of equals, the
    lowest column and then the lowest row. Of equal roots the first in row-major order wins.
    """
    (cuda if device_of(maps).is_gpu else cpu).best_poses(planes, maps, body, sites, evidence)
