"""Count one source from start to end, through whatever gaps it has."""

import heapq
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpuped.counting.clock import Clock
from gpuped.counting.counter import HORIZON, Counter, Event
from gpuped.counting.overview import Overview
from gpuped.counting.places import Place, kinds_of
from gpuped.counting.totals import Totals
from gpuped.io.formats import Record

# Time between two frames was not watched if it is both of these.
SHORTEST_GAP = 3.0  # seconds
GAP_FRAMES = 4  # times what the frames' numbers and the usual rate explain
SETTLE_EVERY = 1.0  # seconds

_WATCHED, _UNWATCHED = "watched", "unwatched"  # kinds of event that only the totals hear of


class Survey:
    """Takes tracked records. Its owner takes away `events` and `totals.finished` as they fill.

    A recording's events come in order of time, a few seconds late. If it is `live` they come as
    soon as they are certain.
    """

    def __init__(
        self, places: Sequence[Place], every: float, clock: Clock, time: float, live: bool
    ) -> None:
        self.counter: Counter | None = None  # from the first record, which gives its size
        self.clock, self._places, self._live = clock, places, live
        self.is_zone = kinds_of(places)
        names, time = list(self.is_zone), round(time, 3)
        self.totals, self.overview = Totals(names, every, clock, time), Overview(names, clock, time)
        self.events: list[Event] = []
        self.time, self._frame = time, -1  # of the last record
        self._step = 0.0  # seconds between the last two records
        self._period = SHORTEST_GAP / GAP_FRAMES  # the usual seconds from one frame to the next
        self._is_watching, self._settled_at = False, time
        self._unsettled: list[tuple[float, int, Event]] = []  # a heap
        self._serial = 0  # keeps the order of events at one time

    def push(self, record: Record) -> None:
        assert record.time is not None and record.frame is not None
        time = max(record.time, self.time)
        if self._is_watching:
            self._keep_pace(time - self.time, max(record.frame - self._frame, 1))
        if not self._is_watching:
            self._is_watching = True
            self._queue(Event(time, 0, "", _WATCHED))
        self.time, self._frame = time, record.frame
        self.counter = self.counter or Counter((record.height, record.width), self._places)
        people, (height, width) = record.found, self.counter.size
        if record.height != height or record.width != width:  # the camera has changed its size
            scale = np.array([width / record.width, height / record.height] * 2)
            people = replace(people, xyxy=people.xyxy * scale)
        for event in self.counter.update(people, time):
            self._queue(event)
        if len(people):
            self.overview.see(len(people), time, time + self._step)
        if time - self._settled_at >= SETTLE_EVERY:
            self._settled_at = time
            self._settle(time - HORIZON)

    def pause(self, until: float = 0.0) -> None:
        """End all visits: at `until` if that is after the last frame, or when the next was due."""
        if not (self._is_watching and self.counter):
            return
        self.time = until if until > self.time else self.time + max(self._step, 0.001)
        for event in self.counter.finish(self.time):
            self._queue(event)
        self._queue(Event(self.time, 0, "", _UNWATCHED))
        self._is_watching = False
        self._settle(self.time)

    def finish(self, until: float) -> None:
        """Pause for good, and finish the last interval."""
        self.pause(until)
        if self.counter:
            self.totals.finished.append(self.totals.current)

    def wait(self, time: float) -> None:
        """Let the clock run on while nothing is watched."""
        if not self._is_watching and time > self.time:
            self.time = time
            self._settle(time)

    def save(self) -> dict[str, Any]:
        """Return all that `restore` needs, for JSON. What has filled must have been taken away."""
        return {
            "pace": [self.time, self._frame, self._step, self._period, self._settled_at],
            "watching": self._is_watching,
            "unsettled": [event for *_, event in sorted(self._unsettled)],
            "size": self.counter and self.counter.size,
            "counter": self.counter and self.counter.save(),
            "totals": self.totals.save(),
            "overview": self.overview.save(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.time, self._frame, self._step, self._period, self._settled_at = state["pace"]
        self._is_watching = state["watching"]
        events = [Event(*fields) for fields in state["unsettled"]]
        self._unsettled = [(event.time, serial, event) for serial, event in enumerate(events)]
        self._serial = len(events)
        if state["counter"]:
            self.counter = Counter(state["size"], self._places)
            self.counter.restore(state["counter"])
        self.totals.restore(state["totals"])
        self.overview.restore(state["overview"])

    def _keep_pace(self, step: float, frames: int) -> None:
        usual = self._period
        if step:  # it grows only slowly, so that one gap does not excuse the next
            self._period = min(step / frames, GAP_FRAMES * usual)
        if step > max(SHORTEST_GAP, GAP_FRAMES * frames * usual):
            self.pause()
        else:
            self._step = step

    def _queue(self, event: Event) -> None:
        event = event._replace(time=round(event.time, 3))
        heapq.heappush(self._unsettled, (event.time, self._serial, event))
        self._serial += 1
        if self._live and event.place:
            self.events.append(event)

    def _settle(self, until: float) -> None:
        """Add up the time before `until`, in which no more events can turn up."""
        until, both = round(until, 3), (self.totals, self.overview.totals)
        while self._unsettled and self._unsettled[0][0] <= until:
            event = heapq.heappop(self._unsettled)[-1]
            for totals in both:
                if event.place:
                    totals.add(event)
                else:
                    totals.advance(event.time)
                    totals.is_watched = event.event == _WATCHED
            if event.place and not self._live:
                self.events.append(event)
        for totals in both:
            totals.advance(until)
        self.overview.gather()
