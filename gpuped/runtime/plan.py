"""A model's pipeline, recorded for one outline of chunk."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuped.detectors.model import Model, Run
from gpuped.devices.array import DeviceArray
from gpuped.devices.program import Program
from gpuped.devices.recorder import Recorder
from gpuped.runtime.chunks import ChunkLayout
from gpuped.stages.rows import CANDIDATE_COLUMNS

FETCHED = "fetched boxes"  # grows like a list, and under this name
FETCHED_PER_IMAGE = 64


class Reply(NamedTuple):
    """What the card found in a chunk."""

    rows: np.ndarray
    overflows: list[tuple[str, int]]  # the name and length of each list that was too short
    extremes: np.ndarray | None  # of deep images' values


class Plan:
    """Fill `source`, run `program`, copy `reply` to the host and `read` it.

    `run.device` is a fresh `Recorder`, and `arena_of` lends at least the bytes asked for.
    """

    def __init__(
        self, model: Model, outline: ChunkLayout, run: Run, arena_of: Callable[[int], DeviceArray]
    ) -> None:
        recorder = run.device
        assert isinstance(recorder, Recorder)
        source = recorder.empty(outline.source_bytes, np.uint8)
        batch, extremes = outline.batch(source)
        kept = model.find(batch, run)
        layout = recorder.layout(source, kept.data)
        arena = arena_of(layout.nbytes)
        self.program = Program(recorder, layout, arena)
        self.source = self.program.place(source)

        # How many boxes there are is unknown until they arrive, so a generous guess is fetched.
        guess = max(FETCHED_PER_IMAGE * len(outline.sizes), run.grown.get(FETCHED, 0))
        fetched = min(guess, kept.capacity)
        self.reply = arena.part(0, layout.counter_bytes + 4 * CANDIDATE_COLUMNS * fetched)
        self._first_word = layout.counter_bytes // 4
        self._extremes_word = None if extremes is None else layout.offsets[extremes.memory] // 4
        lists = [(name, rows, rows.capacity) for name, rows in run.lists] + [
            (FETCHED, kept, fetched)
        ]
        self._lists = [
            (name, layout.offsets[rows.count.memory] // 4, capacity)
            for name, rows, capacity in lists
        ]

    def read(self, reply: np.ndarray) -> Reply:
        """Copy what matters out of the downloaded bytes."""
        words, at = reply.view(np.int32), self._extremes_word
        lengths = [(name, words.item(word), capacity) for name, word, capacity in self._lists]
        return Reply(
            words[self._first_word :].reshape(-1, CANDIDATE_COLUMNS)[: lengths[-1][1]].copy(),
            [(name, length) for name, length, capacity in lengths if length > capacity],
            None if at is None else words[at : at + 2].astype(np.uint32),
        )
