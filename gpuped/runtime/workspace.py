"""Drive one model on one GPU: keep its plans and its memory, and keep the card fed."""

import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuped.detectors.model import Model, Run, Search, grow
from gpuped.devices.array import DeviceArray
from gpuped.devices.driver import CardDriver, Copy
from gpuped.devices.gpu import Gpu
from gpuped.devices.recorder import Recorder
from gpuped.errors import DeviceMemoryError
from gpuped.runtime.buffers import DeviceBuffer, Slot
from gpuped.runtime.chunks import Chunk, Cost, split
from gpuped.runtime.plan import Plan, Reply
from gpuped.runtime.plans import Plans
from gpuped.stages.pixels.cuda import check_extremes
from gpuped.stages.pixels.rasters import Stack

IN_FLIGHT = 3  # one chunk runs and one is uploaded, while the next is staged
STAGERS = 4  # threads that may copy pixels at once; each needs a slot of pinned memory
LEAST_BUDGET = 1 << 20


@dataclass(eq=False)
class ChunkInFlight:
    """A chunk on its way through the card."""

    chunk: Chunk
    search: Search
    cost: Cost
    done: Any = None  # an event
    reply: Reply | None = None  # once it is done


class Workspace:
    """All chunks run on one stream, so their plans share one arena. Uploads have a second stream.

    Threads hold the lock only to queue work or to read a reply, and not while they stage pixels or
    wait for the card. A thread that needs a slot finishes the oldest chunk, whoever's it is, so no
    caller depends on another to collect its results.
    """

    def __init__(self, model: Model, gpu: Gpu, memory_budget: int) -> None:
        self.model, self.gpu = model, gpu
        self.memory_budget = memory_budget  # which is lower while the card is short of memory
        self._full_budget, self._wanted_bytes = memory_budget, 0
        self.plans = Plans()
        # By `_scale`: the lists of a crowded batch would slow every later single frame.
        self.grown: dict[int, dict[str, int]] = defaultdict(dict)
        self._arena = DeviceBuffer(gpu)
        self._idle: list[Slot] = []
        self._in_flight: dict[ChunkInFlight, tuple[Plan, Slot]] = {}  # oldest first
        self._work, self._uploads = gpu.driver.new_stream(), gpu.driver.new_stream()
        self._lock, self._stagers = threading.RLock(), threading.Semaphore(STAGERS)
        weakref.finalize(self, _outlast, gpu.driver, self._in_flight).atexit = False

    @property
    def nbytes(self) -> int:
        """How much of the card's memory its buffers hold."""
        with self._lock:
            slots = [*self._idle, *(slot for _, slot in self._in_flight.values())]
            return self._arena.nbytes + sum(slot.landing.nbytes for slot in slots)

    def submit(
        self, stacks: Sequence[Stack], first: int, search: Search, cost: Cost
    ) -> list[ChunkInFlight]:
        """Queue images, numbered from `first`, for `collect`. They must not change until then."""
        if self.memory_budget < self._full_budget:
            self._recover()
        return self._start(stacks, first, search, cost)

    def collect(self, in_flight: Sequence[ChunkInFlight]) -> list[np.ndarray]:
        """Wait for chunks in flight, and return blocks of their candidate rows."""
        waiting, blocks = deque(in_flight), []
        while waiting:
            sent = waiting.popleft()
            chunk, (rows, overflows, extremes) = sent.chunk, self._finish(sent)
            if extremes is not None:
                check_extremes(extremes, chunk.dtype)
            if overflows:
                waiting += self._start(chunk.stacks, chunk.first, sent.search, sent.cost)
            else:
                blocks.append(rows)
        return blocks

    def _start(
        self, stacks: Sequence[Stack], first: int, search: Search, cost: Cost
    ) -> list[ChunkInFlight]:
        run = self._launch if self.model.stays_on_device else self._run_directly
        chunks, in_flight = deque(split(stacks, first, cost, self.memory_budget)), []
        while chunks:
            sent, budget = ChunkInFlight(chunks[0], search, cost), self.memory_budget
            try:
                run(sent)
                in_flight.append(sent)
                chunks.popleft()
                continue
            except DeviceMemoryError:
                if budget <= LEAST_BUDGET:
                    self._set_budget(self._full_budget)
                    raise
            # Out here, no traceback holds the memory of the failed attempt.
            self._wanted_bytes = max(self._wanted_bytes, min(budget, sent.chunk.working_bytes))
            self._set_budget(max(min(budget, sent.chunk.working_bytes) // 2, LEAST_BUDGET))
            rest = [stack for chunk in chunks for stack in chunk.stacks]
            chunks = deque(split(rest, sent.chunk.first, cost, self.memory_budget))
        return in_flight

    def _launch(self, sent: ChunkInFlight) -> None:
        chunk = sent.chunk
        with self._stagers:
            slot = self._free_slot()
            with self._lock:
                chunk.spare = self.plans.spare_images(chunk, sent.search)
            staged = slot.source.take(chunk.source_bytes)
            chunk.write_source(staged)
            with self._lock:
                plan = self._plan(chunk, sent.search)
                try:
                    self._queue(chunk, plan, slot, staged)
                    sent.done = self._work.mark()
                    self._in_flight[sent] = plan, slot
                except BaseException:
                    for stream in (self._uploads, self._work):  # before the slot's memory goes
                        self.gpu.driver.wait(stream.mark())
                    raise

    def _queue(self, chunk: Chunk, plan: Plan, slot: Slot, staged: np.ndarray) -> None:
        source = plan.source.part(0, staged.nbytes)
        if chunk.is_on_gpu:
            self._work.follow(self.gpu.driver.current_stream().mark())  # it may yet be drawing them
        if chunk.is_on_gpu or not self._in_flight:
            self._work.submit(Copy(source, staged))
        else:  # the arena is busy, so the pixels land beside it
            landing = slot.landing.take(staged.nbytes)
            self._uploads.submit(Copy(landing, staged))
            self._work.follow(self._uploads.mark())
            self._work.submit(Copy(source, landing))
        plan.program.run(self._work)
        self._work.submit(Copy(slot.reply.take(plan.reply.nbytes), plan.reply))

    def _finish(self, sent: ChunkInFlight) -> Reply:
        if sent.reply is None:
            self.gpu.driver.wait(sent.done)
        with self._lock:
            if sent.reply is None:  # another thread may have been waiting for it too
                plan, slot = self._in_flight[sent]
                reply = plan.read(slot.reply.take(plan.reply.nbytes))
                reply = reply._replace(rows=sent.chunk.own_rows(reply.rows))
                if reply.overflows:
                    grow(self.grown[_scale(sent.chunk)], reply.overflows)
                    self.plans.discard(plan)
                sent.reply, _ = reply, self._in_flight.pop(sent)
                self._idle.append(slot)
            return sent.reply

    def _free_slot(self) -> Slot:
        while True:
            with self._lock:
                if self._idle:
                    return self._idle.pop()
                if len(self._in_flight) < IN_FLIGHT:
                    return Slot(self.gpu)
                oldest = next(iter(self._in_flight))
            self._finish(oldest)

    def _plan(self, chunk: Chunk, search: Search) -> Plan:
        outline = chunk.outline()
        plan = self.plans.take(outline, search)
        if plan is None:
            grown = self.grown[_scale(chunk)]
            run = Run(Recorder(self.gpu), search, self.memory_budget, grown=grown)
            plan = Plan(self.model, outline, run, self._arena_of)
            self.plans.add(outline, search, plan)
        return plan

    def _run_directly(self, sent: ChunkInFlight) -> None:
        chunk = sent.chunk
        source = np.zeros(chunk.source_bytes, np.uint8)
        chunk.write_source(source)
        with self._lock:
            batch, extremes = chunk.outline().batch(self.gpu.upload(source))
            run = Run(self.gpu, sent.search, self.memory_budget, grown=self.grown[_scale(chunk)])
            rows = chunk.own_rows(run.complete(self.model.find, batch))
        sent.reply = Reply(rows, [], None if extremes is None else self.gpu.download(extremes))

    def _arena_of(self, nbytes: int) -> DeviceArray:
        if self._arena.nbytes < nbytes:
            self._vacate_arena()
        return self._arena.take(nbytes)

    def _vacate_arena(self) -> None:
        for sent in list(self._in_flight):
            self._finish(sent)
        self.plans.clear()  # they point into it
        self._arena.release()

    def _set_budget(self, budget: int) -> None:
        """Give all memory back, and start afresh."""
        with self._lock:
            self._vacate_arena()
            self._idle.clear()
            self.grown.clear()
            self.gpu.driver.trim()
            self.memory_budget = budget
            if budget == self._full_budget:
                self._wanted_bytes = 0

    def _recover(self) -> None:
        """Go back to the full budget once the chunk that failed would fit, with half to spare."""
        if self.gpu.driver.free_bytes() + self.nbytes >= 1.5 * self._wanted_bytes:
            self._set_budget(self._full_budget)


def _scale(chunk: Chunk) -> int:
    """Return a number that chunks of about as many images share."""
    return (len(chunk.sizes) + chunk.spare).bit_length()


def _outlast(driver: CardDriver, in_flight: dict[ChunkInFlight, tuple[Plan, Slot]]) -> None:
    """Keep the memory of chunks that nobody collected until the card is done with it."""
    for sent in in_flight:
        driver.wait(sent.done)
