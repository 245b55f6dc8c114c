"""A GPU as a device: each request goes to the caller's stream as it comes."""

import weakref

import numpy as np
from numpy.typing import DTypeLike

from gpuped.devices.array import DeviceArray
from gpuped.devices.base import Device, Shape
from gpuped.devices.driver import CardDriver, Copy, Operation, Zero


class Gpu(Device):
    """A CUDA card or a simulated one."""

    is_gpu = True

    def __init__(self, name: str, driver: CardDriver) -> None:
        self.name = name
        self.driver = driver
        self.residents: dict[int, DeviceArray] = {}  # by the id of the host array

    def allocate(self, nbytes: int) -> object:
        return self.driver.allocate(nbytes)

    def submit(self, operation: Operation) -> None:
        self.driver.current_stream().submit(operation)

    def synchronize(self) -> None:
        """Wait for the work on the caller's stream."""
        self.driver.wait(self.driver.current_stream().mark())

    def empty(self, shape: Shape, dtype: DTypeLike) -> DeviceArray:
        like = np.broadcast_to(np.zeros((), dtype), shape)
        return DeviceArray(self, self.allocate(like.nbytes), like.shape, like.dtype)

    def zeros(self, shape: Shape, dtype: DTypeLike) -> DeviceArray:
        array = self.empty(shape, dtype)
        if array.size:
            self.submit(Zero(array))
        return array

    def upload(self, host: np.ndarray) -> DeviceArray:
        array = self.empty(host.shape, host.dtype)
        self._copy_and_wait(Copy(array, np.ascontiguousarray(host)))
        return array

    def resident(self, host: np.ndarray) -> DeviceArray:
        if id(host) not in self.residents:
            self.residents[id(host)] = self.upload(host)
            weakref.finalize(host, self.residents.pop, id(host), None).atexit = False
        return self.residents[id(host)]

    def download(self, array: DeviceArray) -> np.ndarray:
        host = np.empty(array.shape, array.dtype)
        self._copy_and_wait(Copy(host, array))
        return host

    def _copy_and_wait(self, copy: Copy) -> None:
        if copy.source.size:
            self.submit(copy)
            self.synchronize()
