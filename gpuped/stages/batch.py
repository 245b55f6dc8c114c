"""The images that one pass of a pipeline searches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpuped.devices import Array, Device, device_of
from gpuped.devices.array import DeviceArray
from gpuped.stages.pixels import cpu, cuda
from gpuped.stages.pixels.rasters import Size, Stack, packed_rasters, pixel_offsets, raster_table
from gpuped.stages.pixels.staging import stage, staged_bytes, table_bytes
from gpuped.yuv import Yuv

__all__ = ["Batch", "Size", "pixel_offsets"]


@dataclass(frozen=True, eq=False)
class Batch:
    """Images of any sizes, layouts and colour spaces, on one device.

    On a GPU, the starts in `rasters` count from `memory`, or are addresses if that is None. On the
    CPU they are addresses, in the arrays that `memory` keeps alive.
    """

    sizes: tuple[Size, ...]
    rasters: Array  # (images, RASTER_COLUMNS) int64
    memory: Any
    packed: Array | None = None  # `pixels`, if the images already lie that way

    @property
    def device(self) -> Device:
        return device_of(self.rasters)

    @cached_property
    def pixels(self) -> Array:
        """The images as RGB in one flat uint8 array, each in C order at its `pixel_offsets`."""
        if self.packed is not None:
            return self.packed
        if self.device.is_gpu:
            return cuda.pack_rgb(self.memory, self.rasters, self.sizes)
        return cpu.pack_rgb(self.rasters, self.sizes)

    @classmethod
    def pack(cls, images: Sequence[np.ndarray | Yuv], device: Device) -> "Batch":
        """Place host images on `device`: uint8 RGB, RGBA or grey with any strides, or `Yuv`."""
        stacks = [Stack.of(image) for image in images]
        if any(plane.dtype != np.uint8 for stack in stacks for plane in stack.planes):
            raise TypeError("a batch is made of uint8 images")
        sizes = tuple(stack.size for stack in stacks)
        if not device.is_gpu:
            return cls(sizes, raster_table(stacks), stacks, _if_packed(images))
        start = table_bytes(len(stacks))
        source = np.zeros(start + sum(map(staged_bytes, stacks)), np.uint8)
        source[:start].view(np.int64)[:] = np.ravel(stage(stacks, source, start))
        return cls.of_staged(device.upload(source), sizes)

    @classmethod
    def of_staged(cls, source: DeviceArray, sizes: tuple[Size, ...]) -> "Batch":
        """Wrap an upload of the images' rasters, and then their staged bytes."""
        rasters = source.part(0, table_bytes(len(sizes))).view(np.int64)
        return cls(sizes, rasters.reshape(len(sizes), -1), source)

    @classmethod
    def of_rgb(cls, pixels: Array, sizes: tuple[Size, ...]) -> "Batch":
        """Wrap images that are already as `pixels` says."""
        device = device_of(pixels)
        first = 0 if device.is_gpu else pixels.ctypes.data
        return cls(sizes, device.upload(packed_rasters(sizes, first)), pixels, pixels)


def _if_packed(images: Sequence[np.ndarray | Yuv]) -> np.ndarray | None:
    match images:
        case [np.ndarray(shape=(_, _, 3)) as image] if image.flags.carray:
            return image.reshape(-1)
    return None
