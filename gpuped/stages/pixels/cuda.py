"""Turn images that are already on a GPU into RGB bytes there, as `as_rgb` does on the host."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.kernels import Kernels
from gpuped.devices.strided import Strided
from gpuped.io.depth import LEVELS, STEP, byte_table, check_range
from gpuped.io.images import colour_channels
from gpuped.stages.batch import ALIGNMENT, Size, pixel_offsets

THREADS = 256
BLOCK_BYTES = 12 * THREADS
VIEW_COLUMNS = 4
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"), ALIGNMENT=ALIGNMENT, LEVELS=LEVELS, STEP=STEP
)


def as_rgb_stacks(images: Strided) -> list[Strided]:
    """Return an (N, H, W) or (N, H, W, C) array as (n, H, W, 3) uint8 views, in order.

    Bytes stay where they are. Deeper images are converted one by one; only their histograms
    visit the host.
    """
    colours = colour_channels(images.shape[1:], images.dtype)
    if images.dtype != np.uint8:
        bytes_ = (_to_bytes(images[n : n + 1].packed(), colours) for n in range(images.shape[0]))
        return [as_rgb_stacks(Strided.of(image))[0] for image in bytes_]
    if images.shape[3:] == (3,):
        return [images]
    strides = (*images.strides[:3], images.strides[3] if colours == 3 else 0)
    return [replace(images, shape=(*images.shape[:3], 3), strides=strides)]


def view_table(stacks: Sequence[Strided]) -> np.ndarray:
    """Return the address and the three strides of each image in RGB stacks."""
    table = np.array([(stack.address, *stack.strides) for stack in stacks], np.int64)
    counts = np.array([stack.shape[0] for stack in stacks])
    table = table.repeat(counts, axis=0)
    place_in_stack = np.arange(len(table)) - (counts.cumsum() - counts).repeat(counts)
    table[:, 1] = table[:, 0] + place_in_stack * table[:, 1]
    return table[:, 1:].copy()


def pack_views(views: DeviceArray, sizes: Sequence[Size]) -> DeviceArray:
    """Gather the images of a `view_table` as a batch's pixels, in one launch."""
    offsets = pixel_offsets(sizes)
    blocks = np.cumsum([0, *-(-np.diff(offsets) // BLOCK_BYTES)])
    places = views.device.upload(np.column_stack([blocks[:-1], offsets[:-1], sizes]))
    pixels = views.device.empty(offsets[-1], np.uint8)
    arguments = (views, places, len(sizes), pixels)
    KERNELS.launch("pack_images", blocks[-1], THREADS, *arguments, indirect=True)
    return pixels


def _to_bytes(image: DeviceArray, colours: int) -> DeviceArray:
    device, dtype = image.device, image.dtype
    levels = device.empty((*image.shape[:3], colours), np.uint16)
    channels = image.size * colours // levels.size
    histogram = device.zeros(LEVELS, np.uint32)
    extremes = device.upload(np.array([2**31 - 1, 1 - 2**31], np.int32))
    blocks = -(-levels.size // THREADS)
    KERNELS.launch(
        "count_levels",
        blocks,
        THREADS,
        *(image, ord(dtype.kind), dtype.itemsize, levels.size, channels, colours),
        *(levels, histogram, extremes),
    )
    keys = device.download(extremes)
    low, high = np.copysign(np.abs(keys).view(np.float32), keys).tolist()
    check_range(dtype, *((low, high) if dtype.kind == "f" else (int(low), int(high))))
    table = device.upload(byte_table(device.download(histogram).astype(np.int64)))
    result = device.empty(levels.shape, np.uint8)
    KERNELS.launch("look_up_levels", blocks, THREADS, levels, levels.size, table, result)
    return result
