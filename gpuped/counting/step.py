"""Counting as a camera's step, after tracking."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpuped.counting.counter import Counter, Event
from gpuped.counting.places import Place, fit_places
from gpuped.counting.spans import PRESENCE, VISIT, WATCHED, Spans
from gpuped.detectors.scene import Polygon, Scene
from gpuped.errors import InputError
from gpuped.io.formats import Record
from gpuped.io.frames import Size
from gpuped.jobs.camera import Step, Update

PAUSE = 2.0  # seconds with nobody in view that end a span of presence


def with_size(ignore: tuple[Polygon, ...], size: Size | None) -> tuple[Polygon, ...]:
    """Return polygons that know the frame that they are on, and so scale with it."""
    return tuple(replace(polygon, size=polygon.size or size) for polygon in ignore)


class Counting(Step):
    """Adds events to the updates, and notes the spans of visits and of watched time.

    Attributes
    ----------
    places : sequence of Place
        As users gave them. Any thread may set others, which apply from the next update.
    size : (height, width) or None
        Of the frames that the places are meant for: by default the first. Others are scaled to it.
    origin : float
        What is added to the timeline's times to make those of events.
    waits_for_places : bool
        If they do not fit the frame, count nothing until others come, instead of raising an error.
    """

    def __init__(self, places: Sequence[Place], spans: Spans) -> None:
        self.places = self._in_use = places
        self.size: Size | None = None
        self.origin, self.waits_for_places = 0.0, False
        self.fitted: Sequence[Place] = ()
        self._spans = spans
        self._counter: Counter | None = None  # while it is watching
        self._heat: np.ndarray | None = None  # of counters that have ended
        self._time = 0.0  # of the last record
        self._is_waiting = False

    def take(self, update: Update) -> list[Update]:
        events: list[Event] = []
        if self.places is not self._in_use:
            if self._is_waiting:
                update.camera.status.picture = None
            self._in_use, self._is_waiting = self.places, False
            events += self._change_places(self._counter) if self._counter else []
        for record in update.records:
            if counter := self._counter or self._begin(record, update):
                events += self._count(record, counter)
        if update.is_break:
            events += self._pause(max(update.until, self._time))
        update.events += [one._replace(time=round(one.time + self.origin, 3)) for one in events]
        return [update]

    def stretch_spans(self) -> None:
        """Bring the ends of open spans up to the last record."""
        for span in self._spans.open.values():
            if span.kind in (WATCHED, VISIT):
                span.end = max(self._time, span.start)

    def take_heat(self) -> np.ndarray | None:
        """Return the seconds that feet have spent in each cell since the last call."""
        self._gather_heat()
        heat, self._heat = self._heat, None
        return heat

    def save(self) -> dict[str, Any]:
        counter = self._counter and self._counter.save()
        return {"time": self._time, "size": self.size, "counter": counter}

    def restore(self, state: dict[str, Any]) -> None:
        self._time, self.size = state["time"], state["size"] and tuple(state["size"])
        if state["counter"] and self.size:
            self._counter = Counter(self.size, self._in_use)
            self._counter.restore(state["counter"])
            self.fitted = self._counter.places

    def _begin(self, record: Record, update: Update) -> Counter | None:
        if self._is_waiting:
            return None
        size, camera = self.size or (record.height, record.width), update.camera
        try:
            Scene(ignore=camera.ignore).check_size(size)
            self.fitted = fit_places(self._in_use, size)
        except InputError as error:
            if not self.waits_for_places:
                raise (
                    error if camera.options.live else InputError(f"{camera.name}: {error}")
                ) from None
            self._is_waiting = True
            camera.status.picture = "failed", f"{camera.name}: {error}"
            logging.getLogger("gpuped").error(camera.status.picture[1])
            return None
        self.size, self._counter = size, Counter(size, self._in_use)
        camera.ignore = with_size(camera.ignore, size)
        for place in self.fitted:
            self._spans.begin(WATCHED, place.name, record.time or 0.0)
        return self._counter

    def _change_places(self, counter: Counter) -> list[Event]:
        try:
            events = self._noted(counter.change_places(self._in_use))
        except InputError:  # the next record will say why
            return self._pause(self._time)
        for name in {old.name for old in self.fitted} - {new.name for new in counter.places}:
            self._spans.close(WATCHED, name, self._time)
        self.fitted = counter.places
        for place in self.fitted:
            self._spans.begin(WATCHED, place.name, self._time)
        return events

    def _count(self, record: Record, counter: Counter) -> list[Event]:
        people, (height, width) = record.found, counter.size
        self._time = time = record.time or 0.0
        if record.height != height or record.width != width:  # the camera has changed its size
            scale = np.array([width / record.width, height / record.height] * 2)
            earlier = None if people.earlier is None else people.earlier * [1, 1, *scale]
            people = replace(people, xyxy=people.xyxy * scale, earlier=earlier)
        presence = self._spans.open.get((PRESENCE, "", 0))
        if presence and time - presence.end > PAUSE:
            self._spans.close(PRESENCE, "")
        if len(people):
            presence = self._spans.begin(PRESENCE, "", time)
            presence.end, presence.value = time, max(presence.value, len(people))
        return self._noted(counter.update(people, time))

    def _pause(self, until: float) -> list[Event]:
        """End all visits."""
        events = self._noted(self._counter.finish(until)) if self._counter else []
        self._gather_heat()
        self._counter = None
        for kind, place, _ in list(self._spans.open):
            if kind in (WATCHED, PRESENCE):
                self._spans.close(kind, place, until if kind == WATCHED else None)
        return events

    def _noted(self, events: list[Event]) -> list[Event]:
        for event in events:
            if event.event == "enter":
                self._spans.begin(VISIT, event.place, event.time, event.person)
            elif event.event == "leave":
                self._spans.close(VISIT, event.place, event.time, event.person)
        return events

    def _gather_heat(self) -> None:
        if self._counter:
            heat = self._counter.heat
            if self._heat is None or self._heat.shape != heat.shape:
                self._heat = np.zeros_like(heat)
            self._heat += heat
            heat.fill(0)
