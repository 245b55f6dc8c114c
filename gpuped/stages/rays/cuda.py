"""Launches for region centres and rays."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages import regions as frame_layout
from gpuped.stages.rays import layout
from gpuped.stages.region_kernels import THREADS, blocks, constants
from gpuped.stages.regions import Regions

KERNELS = Kernels(Path(__file__).with_name("kernels.cu"), **constants(layout, frame_layout))


def cast(regions: Regions, wanted: Array | None, centres: Array, features: Array) -> None:
    device, labels, ancestors, slots = (
        regions.device,
        regions.labels,
        regions.ancestors,
        regions.slots,
    )
    frames, images, levels = device.upload(regions.frames), len(regions.starts), regions.levels
    homes = frames, device.upload(regions.starts), images, levels, slots
    moments, nearest = device.zeros((slots, 3), np.uint64), device.empty(slots, np.uint64)
    search = device.empty((slots, 2), np.int32), nearest
    by_pixel, by_slot = (blocks(labels.size), THREADS), (blocks(slots), THREADS)
    KERNELS.launch("sum_runs", *by_pixel, labels, frames, images, moments)
    KERNELS.launch("sum_ancestors", *by_slot, ancestors, *homes, moments)
    sizes = moments, wanted, 0 if wanted is None else len(wanted)
    KERNELS.launch("try_centroids", *by_slot, labels, ancestors, *homes, *sizes, *search)
    KERNELS.launch("seek_centres", *by_pixel, labels, ancestors, frames, images, levels, *search)
    KERNELS.launch(
        "cast",
        blocks(slots * layout.RAYS),
        THREADS,
        *(labels, ancestors, *homes, nearest),
        *(device.resident(layout.STEPS), device.resident(layout.LOGS), centres, features),
    )
