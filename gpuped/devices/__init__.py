"""Where arrays live and kernels run: the CPU, CUDA cards and the simulator, behind one seam."""

import numpy as np

from gpuped.devices.base import Array, Device
from gpuped.devices.cpu import CPU
from gpuped.devices.foreign import public
from gpuped.devices.selection import get_device

__all__ = ["CPU", "Array", "Device", "device_of", "get_device", "public"]


def device_of(array: Array) -> Device:
    """Return the device that holds `array`."""
    return CPU if isinstance(array, np.ndarray) else array.device
