"""A user's array on a GPU, as it lies there."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.driver import Copy
from gpuped.devices.gpu import Gpu
from gpuped.devices.kernels import Kernels

KERNELS = Kernels(Path(__file__).with_name("kernels.cu"))
THREADS = 256
WIDEST_LOAD = 16  # bytes


@dataclass(frozen=True, eq=False, slots=True)
class Strided:
    """An array with any strides, in bytes, whose first element is `offset` bytes into `memory`."""

    device: Gpu
    memory: Any
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int
    strides: tuple[int, ...]

    @classmethod
    def of(cls, array: DeviceArray) -> "Strided":
        strides = _c_strides(array.shape, array.dtype)
        return cls(array.device, array.memory, array.shape, array.dtype, array.offset, strides)

    def __getitem__(self, index: slice) -> "Strided":
        """Slice the first axis."""
        taken, step = range(self.shape[0])[index], self.strides[0]
        shape, strides = (len(taken), *self.shape[1:]), (step * taken.step, *self.strides[1:])
        return replace(self, shape=shape, offset=self.offset + taken.start * step, strides=strides)

    def first(self) -> "Strided":
        """Return the first element along the first axis."""
        return replace(self, shape=self.shape[1:], strides=self.strides[1:])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def address(self) -> int:
        return self.memory.ptr + self.offset

    @property
    def is_packed(self) -> bool:
        """Whether it is in C order, with no gaps."""
        return self.strides == _c_strides(self.shape, self.dtype)

    def span(self) -> tuple[DeviceArray, int]:
        """Return the bytes that the array reaches, and where among them its first element is."""
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        origin = -sum(reach for reach in reaches if reach < 0)
        nbytes = sum(map(abs, reaches)) + self.dtype.itemsize
        start = self.offset - origin
        return DeviceArray(self.device, self.memory, (nbytes,), np.dtype(np.uint8), start), origin

    def copy(self) -> "Strided":
        """Return a copy with the same strides, made on the caller's stream."""
        span, origin = self.span()
        copy = self.device.empty(span.shape, np.uint8)
        self.device.submit(Copy(copy, span))
        return replace(self, memory=copy.memory, offset=origin)

    def packed(self) -> DeviceArray:
        """Return the array as kernels need it: in C order and aligned, copied if it is not."""
        array = DeviceArray(self.device, self.memory, self.shape, self.dtype, self.offset)
        if not array.size or (self.is_packed and array.address % WIDEST_LOAD == 0):
            return array
        span, origin = self.span()
        axes = self.device.upload(np.array([self.shape, self.strides], np.int64).T)
        copy = self.device.empty(self.shape, self.dtype)
        arguments = (span, axes, copy.ndim, origin, self.dtype.itemsize, copy.size, copy)
        KERNELS.launch("gather", -(-copy.size // THREADS), THREADS, *arguments)
        return copy


def _c_strides(shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape)))
