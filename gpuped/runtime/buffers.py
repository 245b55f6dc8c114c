"""Memory that a workspace keeps from one chunk to the next, and that grows as chunks need."""

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.gpu import Gpu


class DeviceBuffer:
    """Bytes on a card. They may be outgrown only while no queued work uses them."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._array: DeviceArray | None = None

    @property
    def nbytes(self) -> int:
        return 0 if self._array is None else self._array.nbytes

    def take(self, nbytes: int) -> DeviceArray:
        if self._array is None or self.nbytes < nbytes:
            self.release()
            array = self._gpu.empty(_size_class(nbytes), np.uint8)
            self._gpu.synchronize()  # the caller's stream may not be done with recycled memory
            self._array = array
        return self._array.part(0, nbytes)

    def release(self) -> None:
        if self._array is not None:
            self._array = None
            self._gpu.driver.trim()


class PinnedBuffer:
    """Bytes on the host that the card can copy while it computes."""

    def __init__(self, gpu: Gpu) -> None:
        self._driver = gpu.driver
        self._array = np.empty(0, np.uint8)

    def take(self, nbytes: int) -> np.ndarray:
        if len(self._array) < nbytes:
            self._array = self._driver.allocate_pinned(_size_class(nbytes))
        return self._array[:nbytes]


class Slot:
    """What one chunk has to itself on its way through the card."""

    def __init__(self, gpu: Gpu) -> None:
        self.source, self.reply = PinnedBuffer(gpu), PinnedBuffer(gpu)
        self.landing = DeviceBuffer(gpu)  # for its pixels, while the arena is busy


def _size_class(nbytes: int) -> int:
    """Round up to one of four sizes an octave, so that growing inputs seldom reallocate."""
    step = 1 << max(nbytes.bit_length() - 3, 8)
    return -(-nbytes // step) * step
