"""Turn tracked people into events."""

import collections
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuped.counting.crossings import (
    CONFIDENCE,
    CORNERS,
    EVENT,
    FORGET,
    IDENTITY,
    PLACE,
    STANDING,
    STAY,
    TIME,
    observe,
)
from gpuped.counting.feet import INSET, PERSON, VIEW
from gpuped.counting.places import Place, Shapes, area, fit_places, read_places
from gpuped.detections import Detections, as_detections
from gpuped.errors import InputError
from gpuped.packing import pack, unpack
from gpuped.stages.batch import Size
from gpuped.tracking.tracker import next_time

KINDS = ("in", "out", "enter", "leave")
HORIZON = FORGET + STAY + 0.5  # seconds: no event is dated back further
HEAT_ROWS = 72
NOBODY = Detections(np.empty((0, 4), "f4"), np.empty(0, "f4"), tracker_id=np.empty(0, np.int64))


class Event(NamedTuple):
    """Someone crossed a line (`in`, `out`), or came into or left a zone (`enter`, `leave`)."""

    time: float  # seconds
    person: int
    place: str
    event: str


class Counter:
    """Counts tracked people at lines and in zones, one frame at a time.

    Parameters
    ----------
    size : (height, width)
        Of the frames, as in `frame.shape[:2]`.
    lines, zones : dict, list or path, optional
        Coordinates by name, as in `{"door": (384, 0, 384, 576)}`; or a LabelMe file. With neither,
        the whole frame is a zone.

    Attributes
    ----------
    counts : collections.Counter
        How many events there have been, as in `counts["door", "in"]`.

    Examples
    --------
    >>> counter = Counter((200, 200), lines={"door": (100, 0, 100, 200)})
    >>> for time, x in enumerate([40, 120]):
    ...     box = np.array([[x, 50, x + 40, 150]])
    ...     counter.update(Detections(box, np.ones(1), tracker_id=np.array([7])), time)
    []
    [Event(time=0.5, person=7, place='door', event='in')]
    """

    def __init__(self, size: Size, lines: Shapes = None, zones: Shapes = None) -> None:
        if len(size) != 2 or min(size) < 1:
            raise InputError(f"size must be a frame's height and width, not {size!r}")
        self.size = height, width = int(size[0]), int(size[1])
        self.places = fit_places(read_places(lines, zones), self.size)
        self.counts: collections.Counter[tuple[str, str]] = collections.Counter()
        columns = math.ceil(HEAT_ROWS * width / height)
        self.heat = np.zeros((HEAT_ROWS, columns), np.float32)  # seconds of feet in each cell
        self._places, self._points = _outlines(self.places, self.size)
        self._frame = float(width), float(height)
        self._view = np.zeros(1, VIEW)
        self._time, self._count = -math.inf, 0
        self._began = math.inf  # the time of the first frame, or of the first since `finish`
        self._hold(np.zeros(0, PERSON), np.zeros(0, STANDING), 0)

    def update(self, people: Detections, time: float) -> list[Event]:
        """Take a frame's tracked people, and return the events that are now certain.

        These may date from a few seconds before `time`, which is in seconds.
        """
        time = next_time(time, self._time)
        self._began = min(self._began, time)
        return self._observe(as_detections(people), time, FORGET)

    def finish(self, time: float | None = None) -> list[Event]:
        """Return the last events: whoever is still in a zone leaves it at `time`, or just now."""
        self._began = math.inf
        if not self._count:
            return []
        return self._observe(
            NOBODY, next_time(self._time if time is None else time, self._time), -1.0
        )

    def change_places(self, places: Sequence[Place]) -> list[Event]:
        """Go on with other places. Return the events that end the visits to zones that have gone.

        A zone that has kept its name keeps its visitors, even if it has moved.
        """
        places, people = fit_places(places, self.size), self._people[: self._count]
        standings, events = np.zeros((self._count, len(places)), STANDING), []
        for old, own in zip(self.places, self._standings[: self._count].T, strict=True):
            kept = [n for n, new in enumerate(places) if _continues(new, old)]
            standings[:, kept] = own[:, None]
            left = [] if kept else people["identity"][own["is_inside"] > 0].tolist()
            events += [Event(self._time, person, old.name, "leave") for person in left]
        self.places, (self._places, self._points) = places, _outlines(places, self.size)
        self._hold(people, standings, self._count)
        self.counts.update((event.place, event.event) for event in events)
        return events

    def save(self) -> dict[str, Any]:
        """Return all that `restore` needs, for JSON."""
        return {
            "time": max(self._time, -1e300),
            "began": min(self._began, 1e300),
            "view": pack(self._view),
            "people": pack(self._people[: self._count]),
            "standings": pack(self._standings[: self._count]),
            "heat": pack(self.heat),
        }

    def restore(self, state: dict[str, Any]) -> None:
        people = unpack(state["people"], PERSON)
        self._time, self._began, self._count = state["time"], state["began"], len(people)
        self._hold(people, unpack(state["standings"], STANDING), len(people))
        self._view = unpack(state["view"], VIEW)
        self.heat = unpack(state["heat"], self.heat.dtype).reshape(self.heat.shape)

    def _observe(self, people: Detections, time: float, forget: float) -> list[Event]:
        sightings = _sightings(people, time)
        if self._count + len(sightings) > len(self._people):
            self._hold(self._people, self._standings, 2 * (self._count + len(sightings)))
        self._count, written = observe(
            self._people,
            self._standings,
            self._count,
            self._places,
            self._points,
            sightings,
            time,
            self._began,
            forget,
            self._frame,
            self._view,
            self.heat,
            self._events,
        )
        earliest, self._time = self._time - HORIZON, time
        if not written:
            return []
        events = [
            Event(max(moment, earliest), person, self.places[place].name, KINDS[kind])
            for moment, person, place, kind in self._events[:written].tolist()
        ]
        self.counts.update((event.place, event.event) for event in events)
        return events

    def _hold(self, people: np.ndarray, standings: np.ndarray, room: int) -> None:
        """Keep these in arrays with room for so many people."""
        self._people = np.resize(people, room)
        self._standings = np.resize(standings, (room, len(self.places)))
        self._events = np.zeros(3 * self._standings.size, EVENT)


def _sightings(people: Detections, time: float) -> np.ndarray:
    """Return a row for each box, after those in which any newcomer was not yet confirmed."""
    if people.tracker_id is None and len(people):
        raise InputError("only tracked people can be counted; give them to a Tracker first")
    earlier = 0 if people.earlier is None else len(people.earlier)
    rows = np.ones((earlier + len(people), CONFIDENCE + 1))
    if earlier:
        rows[:earlier, :CONFIDENCE] = people.earlier
    if len(people):
        now = rows[earlier:]
        now[:, TIME], now[:, IDENTITY] = time, people.tracker_id
        now[:, CORNERS:CONFIDENCE], now[:, CONFIDENCE] = people.xyxy, people.confidence
    return rows


def _continues(new: Place, old: Place) -> bool:
    return new == old or (new.is_zone and old.is_zone and new.name == old.name)


def _outlines(places: Sequence[Place], size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Return the places as a table of PLACE, and all their points."""
    table, outlines, first = np.zeros(len(places), PLACE), [], 0
    for index, place in enumerate(places):
        points, margin = np.array(place.points, np.float64), math.inf
        if place.is_zone:
            points = np.vstack([points, points[:1]])
            # A quarter of the width of a strip, and an eighth of a square's.
            margin = area(points) / np.hypot(*np.diff(points, axis=0).T).sum() / 2
        shares = points / size[::-1]
        beyond = np.hstack([shares < INSET, shares > 1 - INSET])  # each side of the frame
        runs_along_frame = (beyond & np.roll(beyond, -1, axis=0)).any(axis=1)
        table[index] = first, first + len(points), margin, place.is_zone
        outlines.append(np.column_stack([points, ~runs_along_frame]))
        first += len(points)
    return table, np.vstack(outlines)
