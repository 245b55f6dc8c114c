"""A CUDA card on the CPU: the same kernels, through the same launch code.

It says nothing about speed. Its streams put work off for as long as CUDA allows, so that a missing
wait gives a wrong result here every time, and not now and then on a card.
"""

import os
import threading
import time
import weakref
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuped.devices.driver import CardDriver, Copy, Launch, Operation, Stream
from gpuped.devices.simulator.build import missing_tools
from gpuped.devices.simulator.execution import GARBAGE, Memory, execute
from gpuped.errors import DeviceError, DeviceMemoryError

_lock = threading.RLock()  # the C++ runtime has one set of fibers
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@dataclass(eq=False)
class SimulatedEvent:
    stream: "SimulatedStream"
    time: float | None = None  # None until it happens


class SimulatedStream(Stream):
    def __init__(self, card: "Simulator") -> None:
        self.card = card
        self.queue: deque[Operation | SimulatedEvent] = deque()

    def submit(self, operation: Operation) -> None:
        counts = self.card.counts
        with _lock:
            if isinstance(operation, Launch):
                counts["launches"] += 1
            elif isinstance(operation, Copy) and isinstance(operation.source, np.ndarray):
                counts["uploaded bytes"] += operation.source.nbytes
            elif isinstance(operation.target, np.ndarray):
                counts["downloaded bytes"] += operation.target.nbytes
            self.queue.append(operation)

    def capture(self, operations: Sequence[Operation]) -> tuple[Operation, ...]:
        if self is self.card.default_stream:
            raise DeviceError("the default stream cannot be captured")
        self.card.counts["captures"] += 1
        return tuple(operations)

    def replay(self, graph: tuple[Operation, ...]) -> None:
        with _lock:
            self.card.counts["replays"] += 1
            self.queue.extend(graph)

    def mark(self, timed: bool = False) -> SimulatedEvent:
        event = SimulatedEvent(self)
        self.queue.append(event)
        return event

    def follow(self, event: SimulatedEvent) -> None:
        if event.stream is not self:
            self.queue.append(event)

    def run_until(self, event: SimulatedEvent) -> None:
        """Do this stream's work up to one of its events, and only what that needs of others'."""
        while event.time is None:
            item = self.queue.popleft()
            if not isinstance(item, SimulatedEvent):
                execute(item, self.card.checking, self.card.allocations)
            elif item.stream is self:
                item.time = time.perf_counter()
            else:
                item.stream.run_until(item)


class Simulator(CardDriver):
    """One simulated card. With `checking`, kernels run slower and their faults are named."""

    description = "simulator"

    def __init__(self, checking: bool = False, memory_cap: int = 4 << 30) -> None:
        if reason := missing_tools():
            raise DeviceError(reason)
        self.checking = checking
        self.memory_cap = memory_cap
        self.counts: Counter[str] = Counter()  # of what the host has asked for
        self.default_stream: Stream = SimulatedStream(self)
        self.allocations: weakref.WeakSet[Memory] = weakref.WeakSet()

    def allocate(self, nbytes: int) -> Memory:
        with _lock:
            if nbytes > self.free_bytes():
                raise DeviceMemoryError(f"the simulator has no room for {nbytes:,} more bytes")
            self.counts["allocations"] += 1
            memory = Memory(nbytes)
            self.allocations.add(memory)
            return memory

    def allocate_pinned(self, nbytes: int) -> np.ndarray:
        self.counts["allocations"] += 1
        return np.full(nbytes, GARBAGE, np.uint8)

    def free_bytes(self) -> int:
        with _lock:
            return self.memory_cap - sum(len(memory.bytes) for memory in self.allocations)

    def trim(self) -> None:
        pass

    def current_stream(self) -> Stream:
        return self.default_stream

    def new_stream(self) -> Stream:
        return SimulatedStream(self)

    def wait(self, event: SimulatedEvent) -> None:
        with _lock:
            self.counts["waits"] += 1
            event.stream.run_until(event)

    def seconds_between(self, start: SimulatedEvent, stop: SimulatedEvent) -> float:
        if start.time is None or stop.time is None:
            raise DeviceError("an event has not happened yet")
        return stop.time - start.time
