"""What a stage may ask of the device that its arrays live on."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

Array: TypeAlias = Any
"""A C-ordered NumPy array on the CPU, or an opaque array with `shape` and `dtype` on a GPU."""

Shape: TypeAlias = int | tuple[int, ...]


class Device(ABC):
    """The CPU, a CUDA card or the simulator."""

    name: str
    is_gpu: bool

    @abstractmethod
    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        """Allocate an array that holds garbage."""

    @abstractmethod
    def zeros(self, shape: Shape, dtype: DTypeLike) -> Array:
        """Allocate an array of zeros."""

    @abstractmethod
    def upload(self, host: np.ndarray) -> Array:
        """Place a host array, such as a table of offsets, on the device for kernels to read."""

    @abstractmethod
    def resident(self, host: np.ndarray) -> Array:
        """Like `upload`, for weights that never change: copied once, kept while `host` lives."""

    @abstractmethod
    def download(self, array: Array) -> np.ndarray:
        """Wait for the device and return the array on the host."""
