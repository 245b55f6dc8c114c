"""Write down a pipeline's work instead of doing it, and plan where its buffers will lie."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.driver import Launch, Operation, Zero
from gpuped.devices.gpu import Gpu
from gpuped.errors import DeviceError

ALIGNMENT = 256  # as of CUDA's own allocations
COUNTER_BYTES = 16  # zeroed buffers up to this size are counters


@dataclass(frozen=True, eq=False)
class Buffer:
    """Memory that has no place yet."""

    nbytes: int


@dataclass(frozen=True)
class ArenaLayout:
    """Where buffers lie in an arena: the counters, the output, then all others.

    One memset thus clears every counter, and one copy fetches them with the output's first rows.
    """

    offsets: dict[Buffer, int]
    counter_bytes: int
    nbytes: int


class Recorder(Gpu):
    """Stands in for a GPU while a pipeline runs once."""

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu.name, gpu.driver)
        self.gpu = gpu
        self.operations: list[Operation] = []
        self.tables: dict[Buffer, bytes] = {}
        self.counters: list[Buffer] = []

    def allocate(self, nbytes: int) -> Buffer:
        return Buffer(nbytes)

    def submit(self, operation: Operation) -> None:
        if isinstance(operation, Zero) and operation.target.nbytes <= COUNTER_BYTES:
            self.counters.append(operation.target.memory)
        else:
            self.operations.append(operation)

    def upload(self, host: np.ndarray) -> DeviceArray:
        array = self.empty(host.shape, host.dtype)
        self.tables[array.memory] = host.tobytes()
        return array

    def resident(self, host: np.ndarray) -> DeviceArray:
        return replace(self.gpu.resident(host), device=self)

    def download(self, array: DeviceArray) -> NoReturn:
        raise DeviceError("a recorded pipeline cannot wait for the device")

    def layout(self, source: DeviceArray, output: DeviceArray) -> ArenaLayout:
        """Place the buffers so that those never in use at once share memory.

        `source` is filled before the first operation, and `output` is read after the last.
        """
        offsets = {buffer: COUNTER_BYTES * index for index, buffer in enumerate(self.counters)}
        offsets[output.memory] = counter_bytes = aligned(COUNTER_BYTES * len(self.counters))
        base = nbytes = counter_bytes + aligned(output.nbytes)
        lives = {source.memory: [0, 0]}  # first and last use, in order of first use
        for step, operation in enumerate(self.operations):
            for buffer in _buffers(operation):
                if buffer not in offsets and buffer not in self.tables:
                    lives.setdefault(buffer, [step, step])[1] = step
        taken: list[tuple[int, int, int]] = []  # start, stop, last use
        for buffer, (first, last) in lives.items():
            taken = sorted(span for span in taken if span[2] >= first)
            start, size = base, aligned(buffer.nbytes)
            for other_start, other_stop, _ in taken:
                if start + size <= other_start:
                    break
                start = other_stop
            taken.append((start, start + size, last))
            offsets[buffer], nbytes = start, max(nbytes, start + size)
        return ArenaLayout(offsets, counter_bytes, nbytes)


def aligned(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT


def _buffers(operation: Operation) -> Iterator[Buffer]:
    values = operation.arguments if isinstance(operation, Launch) else (operation.target,)
    for value in values:
        if isinstance(value, DeviceArray) and isinstance(value.memory, Buffer):
            yield value.memory
