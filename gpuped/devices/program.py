"""Recorded work, bound to memory and ready to run any number of times."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.driver import Launch, Operation, Stream, Zero
from gpuped.devices.recorder import ArenaLayout, Buffer, Recorder, aligned


class Program:
    """A recording, with its buffers in `arena`. Programs on one stream may share an arena."""

    def __init__(self, recorder: Recorder, layout: ArenaLayout, arena: DeviceArray) -> None:
        self._places = {buffer: (arena, offset) for buffer, offset in layout.offsets.items()}
        padded = [table.ljust(aligned(len(table)), b"\0") for table in recorder.tables.values()]
        tables = recorder.gpu.upload(np.frombuffer(b"".join(padded), np.uint8))
        offset = 0
        for buffer, table in zip(recorder.tables, padded, strict=True):
            self._places[buffer] = (tables, offset)
            offset += len(table)
        clear = Zero(arena.part(0, layout.counter_bytes))
        self.operations = [clear, *map(self._bind, recorder.operations)]
        self._has_run = False
        self._graph: Any = None

    def place(self, array: DeviceArray) -> DeviceArray:
        """Return the real array behind a recorded one."""
        if not isinstance(array.memory, Buffer):
            return array
        home, offset = self._places[array.memory]
        return DeviceArray(
            home.device, home.memory, array.shape, array.dtype, offset + array.offset
        )

    def run(self, stream: Stream) -> None:
        """Queue the work: launch by launch at first, and as one graph once it proves to repeat."""
        if self._has_run and self._graph is None:
            self._graph = stream.capture(self.operations)  # if spoiled, the next run tries again
        if self._graph is not None:
            stream.replay(self._graph)
            return
        for operation in self.operations:
            stream.submit(operation)
        self._has_run = True

    def _bind(self, operation: Operation) -> Operation:
        if isinstance(operation, Zero):
            return Zero(self.place(operation.target))
        assert isinstance(operation, Launch)  # a recorder makes no copies
        arguments = tuple(
            self.place(value) if isinstance(value, DeviceArray) else value
            for value in operation.arguments
        )
        return replace(operation, arguments=arguments)
