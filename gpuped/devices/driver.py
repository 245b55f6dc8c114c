"""The seam between gpuped and CUDA. CuPy stands on one side of it, or else the simulator."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.source import KernelSource


@dataclass(frozen=True, eq=False, slots=True)
class Launch:
    """A kernel call whose shape and arguments have been checked."""

    source: KernelSource
    kernel: str
    grid: tuple[int, ...]  # x, y, z
    block: tuple[int, ...]
    shared: int  # bytes of dynamic shared memory
    arguments: tuple[DeviceArray | np.generic, ...]
    indirect: bool  # it also reads arrays whose addresses it finds in a table


@dataclass(frozen=True, eq=False, slots=True)
class Copy:
    """A copy between C-ordered arrays of as many bytes. It may touch a host array until it ends."""

    target: DeviceArray | np.ndarray
    source: DeviceArray | np.ndarray


@dataclass(frozen=True, eq=False, slots=True)
class Zero:
    target: DeviceArray


Operation = Launch | Copy | Zero


class Stream(ABC):
    """A queue of work, done in order, at some time before the host waits for it."""

    @abstractmethod
    def submit(self, operation: Operation) -> None: ...

    @abstractmethod
    def capture(self, operations: Sequence[Operation]) -> Any:
        """Return a graph of the operations, without running them. The caller keeps their arrays.

        Return None if another thread spoiled the capture, as by waiting for the whole card.
        """

    @abstractmethod
    def replay(self, graph: Any) -> None: ...

    @abstractmethod
    def mark(self, timed: bool = False) -> Any:
        """Return an event that happens when the work so far is done."""

    @abstractmethod
    def follow(self, event: Any) -> None:
        """Make later work wait for an event."""


class CardDriver(ABC):
    """One card. Failures are `DeviceError`, and `DeviceMemoryError` when memory runs out."""

    description: str

    @abstractmethod
    def allocate(self, nbytes: int) -> Any:
        """Return memory for work on the current stream. Its `ptr` is a multiple of 256."""

    @abstractmethod
    def allocate_pinned(self, nbytes: int) -> np.ndarray:
        """Return host bytes that the card can copy while it computes."""

    @abstractmethod
    def free_bytes(self) -> int: ...

    @abstractmethod
    def trim(self) -> None:
        """Give memory that has been freed, but is kept for reuse, back to other programs."""

    @abstractmethod
    def current_stream(self) -> Stream:
        """Return the stream that the calling thread's own arrays are ordered on."""

    @abstractmethod
    def new_stream(self) -> Stream: ...

    @abstractmethod
    def wait(self, event: Any) -> None:
        """Block the host until an event has happened."""

    @abstractmethod
    def seconds_between(self, start: Any, stop: Any) -> float:
        """Return the time between two timed events that have happened."""
