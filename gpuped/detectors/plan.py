"""A model's pipeline, recorded for one shape of chunk."""

from collections.abc import Callable

import numpy as np

from gpuped.detectors.chunks import Chunk
from gpuped.detectors.model import Model, Run
from gpuped.devices.array import DeviceArray
from gpuped.devices.program import Program
from gpuped.devices.recorder import Recorder
from gpuped.stages.rows import CANDIDATE_COLUMNS

FETCHED = "fetched boxes"  # grows like a list, and under this name
FETCHED_PER_IMAGE = 64


class Plan:
    """Fill `source`, run `program`, copy `reply` to the host and `read` it.

    `run.device` is a fresh `Recorder`, and `arena_of` lends at least the bytes asked for.
    """

    def __init__(
        self, model: Model, chunk: Chunk, run: Run, arena_of: Callable[[int], DeviceArray]
    ) -> None:
        recorder = run.device
        assert isinstance(recorder, Recorder)
        source = recorder.empty(chunk.source_bytes(), np.uint8)
        kept = model.find(chunk.batch(source), run)
        layout = recorder.layout(source, kept.data)
        arena = arena_of(layout.nbytes)
        self.program = Program(recorder, layout, arena)
        self.source = self.program.place(source)

        # How many boxes there are is unknown until they arrive, so a generous guess is fetched.
        guess = max(FETCHED_PER_IMAGE * len(chunk.sizes), run.grown.get(FETCHED, 0))
        fetched = min(guess, kept.capacity)
        self.reply = arena.part(0, layout.counter_bytes + 4 * CANDIDATE_COLUMNS * fetched)
        self._first_word = layout.counter_bytes // 4
        lists = [*run.lists, (FETCHED, kept)]
        self._names = [name for name, _ in lists]
        self._count_words = np.array([layout.offsets[rows.count.memory] // 4 for _, rows in lists])
        self._capacities = np.array([*(rows.capacity for _, rows in run.lists), fetched])

    def read(self, reply: np.ndarray) -> tuple[np.ndarray, list[tuple[str, int]]]:
        """Return a copy of the boxes, and the name and length of each list that overflowed."""
        words = reply.view(np.int32)
        counts = words[self._count_words]
        full = np.flatnonzero(counts > self._capacities)
        boxes = words[self._first_word :].reshape(-1, CANDIDATE_COLUMNS)[: counts[-1]]
        return boxes.copy(), [(self._names[index], int(counts[index])) for index in full]
