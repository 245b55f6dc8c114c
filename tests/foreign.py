"""Arrays as other libraries hand them over."""

import numpy as np

from gpuped.devices.selection import is_card
from gpuped.devices.strided import Strided


class DLPackOnly:
    """An array that offers DLPack and nothing else."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class InterfaceOnly:
    """An array that offers `__cuda_array_interface__` and nothing else, as Numba's do."""

    def __init__(self, array, version=3):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | {"version": version}
        if version < 3:
            del self.__cuda_array_interface__["stream"]


def on_device(gpu, view):
    """Return a NumPy view on a GPU with the same strides: as CuPy's array on a real card."""
    low, high = np.lib.array_utils.byte_bounds(view)
    owner = view
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    start = low - owner.ctypes.data
    memory = gpu.upload(owner.ravel("K").view(np.uint8)[start : start + high - low]).memory
    offset = view.ctypes.data - low
    if is_card(gpu):
        import cupy

        return cupy.ndarray(view.shape, view.dtype, memory + offset, view.strides)
    return Strided(gpu, memory, view.shape, view.dtype, offset, view.strides)
