"""The CPU as a device: its arrays are NumPy's own."""

import numpy as np
from numpy.typing import DTypeLike

from gpuped.devices.base import Device, Shape

# glibc gives freed memory back to the system once there is twice as much as the largest block that
# it has seen freed. A 1080p frame's buffers pass that, and faulting them in again for each frame
# adds half to its time. This block, freed at once and untouched, is about the largest that counts.
np.empty(30 << 20, np.uint8)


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
