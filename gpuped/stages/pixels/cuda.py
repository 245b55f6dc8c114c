"""Launches that turn images on a GPU into packed RGB bytes there."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.kernels import Kernels
from gpuped.io import depth
from gpuped.stages.pixels.colour import MAP_BITS, TO_RGB
from gpuped.stages.pixels.rasters import RASTER, Size, pixel_offsets

THREADS = 256
HISTOGRAM_BYTES = 4 * depth.LEVELS
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    MAP_BITS=MAP_BITS,
    TO_RGB=TO_RGB.tolist(),
    **RASTER,
    **depth.RULE,
)


def pack_rgb(
    memory: DeviceArray | None, rasters: DeviceArray, sizes: Sequence[Size]
) -> DeviceArray:
    device, offsets = rasters.device, pixel_offsets(sizes)
    pixels = device.empty(offsets[-1], np.uint8)
    arguments = memory, rasters, device.upload(offsets), pixels
    KERNELS.launch("pack_rgb", _grid(offsets), THREADS, *arguments, indirect=memory is None)
    return pixels


def pack_deep(
    rasters: DeviceArray, dtype: np.dtype, sizes: Sequence[Size]
) -> tuple[DeviceArray, DeviceArray]:
    """Apply the rule of `gpuped.io.depth` to images at their addresses, with no wait.

    Returns the packed RGB pixels, and the extremes that `check_extremes` must see in the end.
    """
    device, offsets, count = rasters.device, pixel_offsets(sizes), len(sizes)
    images, grid = (rasters, ord(dtype.kind), dtype.itemsize), _grid(offsets)
    histograms = device.zeros((count, depth.LEVELS), np.uint32)
    extremes = device.zeros(2, np.uint32)
    KERNELS.launch("count_levels", grid, THREADS, *images, histograms, extremes, indirect=True)
    bands = device.empty((count, 2), np.int32)
    KERNELS.launch("choose_bands", count, THREADS, histograms, bands)
    pixels = device.empty(offsets[-1], np.uint8)
    arguments = *images, bands, device.upload(offsets), pixels
    KERNELS.launch("pack_levels", grid, THREADS, *arguments, indirect=True)
    return pixels, extremes


def check_extremes(extremes: np.ndarray, dtype: np.dtype) -> None:
    """Refuse the images of `pack_deep` as the host would, given its two uint32 on the host."""
    below, high = extremes.view(np.float32).tolist()
    low = 0 - below
    depth.check_range(dtype, *((low, high) if dtype.kind == "f" else (int(low), int(high))))


def _grid(offsets: np.ndarray) -> tuple[int, int]:
    """Give a thread to every three bytes of the largest packed image, in each image."""
    return -(-int(np.diff(offsets).max()) // (3 * THREADS)), len(offsets) - 1
