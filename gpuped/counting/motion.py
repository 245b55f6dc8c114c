"""Note when anything moves over a line, so that a camera in which nobody is found can be told."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from gpuped.counting.places import Place, fit_places
from gpuped.counting.spans import MOTION, Spans
from gpuped.counting.step import Counting
from gpuped.counting.watching import MOVED
from gpuped.errors import InputError
from gpuped.io.frames import Size
from gpuped.jobs.camera import Step, Update
from gpuped.packing import pack, unpack

LEAST_SAMPLES = 3  # of those under a line, that something as big as a person changes
LIGHTS = 0.5  # of a picture: if more has changed, it was the light or the camera
PAUSE = 1.0  # seconds of stillness that end a passage


class Motion(Step):
    """Compares each thumbnail with the one before, along each line that is being counted."""

    def __init__(self, spans: Spans, counting: Counting) -> None:
        self._spans, self._counting = spans, counting
        self._previous: np.ndarray | None = None
        self._cells: dict[str, np.ndarray] = {}  # of a flat thumbnail, under each line
        self._cells_are_for: object = None

    def take(self, update: Update) -> list[Update]:
        for record in update.records:
            if record.thumbnail is not None:
                size = self._counting.size or (record.height, record.width)
                self._find_lines(self._counting.places, size, record.thumbnail.shape)
                self._see(record.thumbnail, record.time or 0.0)
        if update.is_break:
            self._previous = None
            self._end_passages()
        return [update]

    def _find_lines(self, places: Sequence[Place], size: Size, shape: tuple[int, ...]) -> None:
        if self._cells_are_for == (places, size, shape):
            return
        if self._cells:
            self._end_passages()
        self._cells, self._cells_are_for = {}, (places, size, shape)
        with suppress(InputError):  # counting will say so
            lines = [place for place in fit_places(places, size) if not place.is_zone]
            self._cells = {line.name: _cells(line, size, shape) for line in lines}

    def _end_passages(self) -> None:
        for kind, place, _ in list(self._spans.open):
            if kind == MOTION:
                self._spans.close(kind, place)

    def _see(self, thumbnail: np.ndarray, time: float) -> None:
        samples, previous = thumbnail.astype(np.int16).ravel(), self._previous
        self._previous = samples
        if not self._cells or previous is None or previous.shape != samples.shape:
            return
        has_moved = abs(samples - previous) > MOVED
        is_local = np.count_nonzero(has_moved) < LIGHTS * len(samples)
        for name, cells in self._cells.items():
            if is_local and np.count_nonzero(has_moved[cells]) >= LEAST_SAMPLES:
                self._spans.begin(MOTION, name, time).end = time
            elif (span := self._spans.open.get((MOTION, name, 0))) and time - span.end > PAUSE:
                self._spans.close(MOTION, name)

    def save(self) -> Any:
        return None if self._previous is None else pack(self._previous)

    def restore(self, state: Any) -> None:
        self._previous = state and unpack(state, np.int16)


def _cells(line: Place, size: Size, shape: tuple[int, ...]) -> np.ndarray:
    corners = np.array(line.points)[:, ::-1] / size * shape
    points = np.vstack([np.linspace(*ends, 2 * max(shape)) for ends in pairwise(corners)])
    return np.unique(np.ravel_multi_index(tuple(points.astype(int).T), shape, "clip"))
