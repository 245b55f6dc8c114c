"""The CPU as a device: its arrays are NumPy's own."""

import numpy as np
from numpy.typing import DTypeLike

from gpuped.devices.base import Device, Shape


class Cpu(Device):
    name = "cpu"
    is_gpu = False

    def empty(self, shape: Shape, dtype: DTypeLike) -> np.ndarray:
        return np.empty(shape, dtype)

    def zeros(self, shape: Shape, dtype: DTypeLike) -> np.ndarray:
        return np.zeros(shape, dtype)

    def upload(self, host: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(host)

    def resident(self, host: np.ndarray) -> np.ndarray:
        return host

    def download(self, array: np.ndarray) -> np.ndarray:
        return array


CPU = Cpu()
