"""Arrays in a GPU's memory."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from gpuped.devices.gpu import Gpu


@dataclass(frozen=True, eq=False, slots=True)
class DeviceArray:
    """A C-ordered array that only kernels and copies can touch."""

    device: "Gpu"
    memory: Any  # from the device's driver, and freed with its last array
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int = 0  # bytes into `memory`

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def address(self) -> int:
        return self.memory.ptr + self.offset

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"this array is on {self.device.name}; use device.download")

    def __bool__(self) -> NoReturn:
        self.__array__()

    def reshape(self, *shape: Any) -> "DeviceArray":
        """Return the same elements in another shape."""
        return replace(self, shape=np.broadcast_to(0, self.size).reshape(*shape).shape)

    def view(self, dtype: DTypeLike) -> "DeviceArray":
        """Return the same bytes as another type, which rescales the last axis."""
        dtype = np.dtype(dtype)
        length, spare = divmod(self.shape[-1] * self.dtype.itemsize, dtype.itemsize)
        if spare:
            raise ValueError(f"the last axis of {self.shape} does not hold whole {dtype} values")
        return replace(self, shape=(*self.shape[:-1], length), dtype=dtype)

    def part(self, start: int, nbytes: int) -> "DeviceArray":
        """Return some of the array's bytes."""
        if not 0 <= start <= start + nbytes <= self.nbytes:
            raise ValueError(f"bytes {start} to {start + nbytes} are not among {self.nbytes}")
        return DeviceArray(self.device, self.memory, (nbytes,), _BYTE, self.offset + start)


_BYTE = np.dtype(np.uint8)
