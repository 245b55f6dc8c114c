"""Drive one model on one GPU: keep its plans and its memory, and keep the card fed."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuped.detectors.model import Model, Run, Search, grow
from gpuped.devices.array import DeviceArray
from gpuped.devices.driver import Copy
from gpuped.devices.gpu import Gpu
from gpuped.devices.recorder import Recorder
from gpuped.errors import DeviceMemoryError
from gpuped.runtime.chunks import Chunk, Stack, split
from gpuped.runtime.plan import Plan
from gpuped.stages.batch import Size
from gpuped.stages.rows import IMAGE

MAX_PLANS = 32
IN_FLIGHT = 2  # one chunk is uploaded while the one before it runs
LEAST_BUDGET = 1 << 20


@dataclass
class Flight:
    """A chunk on its way through the card."""

    chunk: Chunk
    plan: Plan
    slot: int  # whose staging buffers it holds
    reply: np.ndarray
    done: Any  # an event


class Workspace:
    """Callers take turns. All chunks run on one stream, so their plans share one arena."""

    def __init__(self, model: Model, gpu: Gpu, memory_budget: int) -> None:
        self.model, self.gpu, self.memory_budget = model, gpu, memory_budget
        self.plans: dict[object, Plan] = {}  # least recently used first
        self._buffers: dict[object, Any] = {}
        # By `_scale`: the lists of a crowded batch would slow every later single frame.
        self.grown: dict[int, dict[str, int]] = defaultdict(dict)
        self._work, self._uploads = gpu.driver.new_stream(), gpu.driver.new_stream()
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        """How much of the card's memory its buffers hold."""
        return sum(held.nbytes for held in self._buffers.values() if isinstance(held, DeviceArray))

    def find(
        self, stacks: Sequence[Stack], search: Search, cost: Callable[[Size], int]
    ) -> list[np.ndarray]:
        """Return blocks of candidate rows, whose IMAGE counts through `stacks`."""
        run = self._run_planned if self.model.stays_on_device else self._run_directly
        with self._lock:
            budget = self.memory_budget
            while True:
                try:
                    return run(deque(split(stacks, cost, self.memory_budget)), search)
                except DeviceMemoryError:
                    for held in (self.plans, self._buffers, self.grown):
                        held.clear()
                    if self.memory_budget <= LEAST_BUDGET:
                        self.memory_budget = budget
                        raise
                    self.memory_budget //= 2

    def _run_planned(self, chunks: deque[Chunk], search: Search) -> list[np.ndarray]:
        flights: deque[Flight] = deque()
        blocks = []
        try:
            while chunks or flights:
                if chunks and len(flights) < IN_FLIGHT:
                    previous = flights[-1] if flights else None
                    flights.append(self._start(chunks.popleft(), search, previous))
                    continue
                flight = flights.popleft()
                self.gpu.driver.wait(flight.done)
                rows, overflows = flight.plan.read(flight.reply)
                if overflows:
                    grow(self.grown[_scale(flight.chunk)], overflows)
                    self.plans = {
                        k: plan for k, plan in self.plans.items() if plan is not flight.plan
                    }
                    chunks.appendleft(flight.chunk)
                else:
                    rows[:, IMAGE] += flight.chunk.first
                    blocks.append(rows)
        except BaseException:
            for stream in (self._uploads, self._work):  # before their buffers are freed or reused
                self.gpu.driver.wait(stream.mark())
            raise
        return blocks

    def _start(self, chunk: Chunk, search: Search, previous: Flight | None) -> Flight:
        plan = self._plan(chunk, search)
        slot = (previous.slot + 1) % IN_FLIGHT if previous else 0
        staged = self._pinned(("source", slot), plan.source.nbytes)
        reply = self._pinned(("reply", slot), plan.reply.nbytes)
        chunk.write_source(staged)
        if chunk.is_on_gpu:
            self._work.follow(self.gpu.driver.current_stream().mark())  # it may yet be drawing them
        if chunk.is_on_gpu or not previous:
            self._work.submit(Copy(plan.source, staged))
        else:  # the arena is busy, so the pixels land beside it
            landing = self._memory(("landing", slot), staged.nbytes).part(0, staged.nbytes)
            self._uploads.submit(Copy(landing, staged))
            self._work.follow(self._uploads.mark())
            self._work.submit(Copy(plan.source, landing))
        plan.program.run(self._work)
        self._work.submit(Copy(reply, plan.reply))
        return Flight(chunk, plan, slot, reply, self._work.mark())

    def _plan(self, chunk: Chunk, search: Search) -> Plan:
        key = (chunk.sizes, chunk.is_on_gpu, search)
        plan = self.plans.pop(key, None)
        if plan is None:
            grown = self.grown[_scale(chunk)]
            run = Run(Recorder(self.gpu), search, self.memory_budget, grown=grown)
            plan = Plan(self.model, chunk, run, self._arena)
            if len(self.plans) == MAX_PLANS:
                del self.plans[next(iter(self.plans))]
        self.plans[key] = plan
        return plan

    def _run_directly(self, chunks: deque[Chunk], search: Search) -> list[np.ndarray]:
        blocks = []
        for chunk in chunks:
            source = np.zeros(chunk.source_bytes(), np.uint8)
            chunk.write_source(source)
            run = Run(self.gpu, search, self.memory_budget, grown=self.grown[_scale(chunk)])
            rows = run.complete(self.model.find, chunk.batch(self.gpu.upload(source)))
            rows[:, IMAGE] += chunk.first
            blocks.append(rows)
        return blocks

    def _arena(self, nbytes: int) -> DeviceArray:
        if len(self._buffers.get("arena", ())) < nbytes:
            self.plans.clear()  # they point into the one that is about to go
        return self._memory("arena", nbytes)

    def _memory(self, name: object, nbytes: int) -> DeviceArray:
        if len(self._buffers.get(name, ())) < nbytes:
            self._buffers.pop(name, None)
            self._buffers[name] = self.gpu.empty(_size_class(nbytes), np.uint8)
            self.gpu.synchronize()  # the caller's stream may not be done with recycled memory
        return self._buffers[name]

    def _pinned(self, name: object, nbytes: int) -> np.ndarray:
        if len(self._buffers.get(name, ())) < nbytes:
            self._buffers[name] = self.gpu.driver.allocate_pinned(_size_class(nbytes))
        return self._buffers[name][:nbytes]


def _scale(chunk: Chunk) -> int:
    """Return a number that chunks of about as many images share."""
    return len(chunk.sizes).bit_length()


def _size_class(nbytes: int) -> int:
    """Round up to one of four sizes an octave, so that growing inputs seldom reallocate."""
    step = 1 << max(nbytes.bit_length() - 3, 8)
    return -(-nbytes // step) * step
