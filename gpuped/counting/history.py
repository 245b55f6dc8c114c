"""One camera's stored counts, and their totals over any intervals. Times here are milliseconds."""

import json
import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuped.counting.clock import DAY, Clock, milliseconds
from gpuped.counting.counter import KINDS
from gpuped.counting.spans import CARRIED, MOTION, PRESENCE, VISIT, WATCHED

LONGEST_BLANK = 10_000  # intervals that were not watched; more than this in a row become one
FEWEST_PASSAGES = 3  # of things over a line, before anything is concluded from them
NEAR = 2000  # milliseconds between a passage and the crossing or the sighting that explains it
_FOR_EVER = 2**62
_IN, _OUT, _ENTER, _LEAVE = range(4)


class EventRow(NamedTuple):
    source: str
    time: float | datetime  # seconds, or the clock time if that is known
    person: int
    place: str
    event: str  # "in" or "out" at a line, "enter" or "leave" at a zone


class TotalRow(NamedTuple):
    """One place in one interval. A figure that is unknown, or that a line lacks, is None."""

    source: str
    start: float | datetime
    end: float | datetime
    place: str
    watched: float  # seconds; if 0, all the figures are None
    in_: int | None = None  # crossings of a line, or entries to a zone
    out: int | None = None
    mean_occupancy: float | None = None  # people, over the time that was watched
    peak_occupancy: int | None = None
    mean_dwell: float | None = None  # seconds, of the visits that ended in the interval


class Tally(NamedTuple):
    """One place in all of a history."""

    is_zone: bool
    watched: float  # seconds
    inward: int
    outward: int
    inside: int  # at the end; for a line, in minus out since midnight
    mean_occupancy: float | None
    peak: int | None
    mean_dwell: float | None


@dataclass(frozen=True)
class Totals:
    """One place's figures, each with a value for every interval."""

    is_zone: bool
    watched: np.ndarray
    inward: np.ndarray
    outward: np.ndarray
    occupied: np.ndarray  # the sum of everyone's time in a zone
    peak: np.ndarray  # the most in a zone at once; for a line, the most inside
    dwell: np.ndarray  # the whole length of the visits that ended

    def figures(self) -> list[tuple[Any, ...]]:
        """Return the columns of `TotalRow` from `watched` on, for each interval."""
        columns = [self.watched, self.inward, self.outward]
        columns += [self.occupied, self.peak, self.dwell] * self.is_zone
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        figures = {row: _figures(*row) for row in set(rows)}  # most intervals are like another
        return [figures[row] for row in rows]


def _figures(watched: int, inward: int, outward: int, *zone: float) -> tuple[Any, ...]:
    if not (watched or inward or outward):
        return 0.0, None, None, None, None, None
    if not zone:
        return watched / 1000, inward, outward, None, None, None
    occupied, peak, dwell = zone
    mean = round(occupied / watched, 3) if watched else None
    stay = round(dwell / outward / 1000, 3) if outward else None
    return watched / 1000, inward, outward, mean, peak, stay


class History:
    """A camera's events and spans, from `start` and before `end` if those are given."""

    def __init__(
        self, db: sqlite3.Connection, name: str, start: int | None = None, end: int | None = None
    ) -> None:
        query = "SELECT id, zone, places, height, width, picture, heat FROM cameras WHERE name = ?"
        row: Any = db.execute(query, (name,)).fetchone() or (0, None, "{}", *[None] * 4)
        camera, zone, places, height, width, self.picture, self.heat = row
        self.name, self.clock, self.size = name, Clock(zone), height and (height, width)
        self.outlines = {place: points for place, (_, points) in json.loads(places).items()}
        self.places = {place: is_zone for place, (is_zone, _) in json.loads(places).items()}
        self._bounds = -_FOR_EVER if start is None else start, _FOR_EVER if end is None else end

        def select(columns: str, table: str, start: str = "start", end: str = "end") -> list[Any]:
            query = f"SELECT {columns} FROM {table} WHERE camera = ? AND {end} >= ? AND {start} < ?"
            return db.execute(query, (camera, *self._bounds)).fetchall()

        self.stretches = _table(select("start, end", "stretches"), 2).clip(*self._bounds)
        numbers = {place: number for number, place in enumerate(self.places)}
        kinds = {kind: number for number, kind in enumerate(KINDS)}
        events = select("time, person, place, event", "events", "time", "time")
        rows = [
            (time, who, numbers[at], kinds[kind]) for time, who, at, kind in events if kind in kinds
        ]
        table = _table(rows, 4)
        # Those of one moment go by person and place, however they came to be known.
        self.events = table[np.lexsort(table.T[2::-1])]  # time, person, place, kind
        spans = defaultdict(list)
        for span in select("kind, place, start, end, value, is_open", "spans"):
            spans[span[:2]].append(span[2:])
        self._spans = {key: _table(sorted(rows), 4) for key, rows in spans.items()}
        query = "SELECT problem FROM files WHERE camera = ? AND problem NOT NULL ORDER BY start"
        self.problems = [problem for (problem,) in db.execute(query, (camera,))]

    def spans(self, kind: str, place: str = "") -> np.ndarray:
        """Return rows of start, end, value and whether it is open, in order."""
        return self._spans.get((kind, place), _table([], 4))

    @cached_property
    def covered(self) -> np.ndarray:
        """The start and end of each part of the time in which anything is known."""
        moments = self.events[self.events[:, 3] != _LEAVE, :1] + [0, 1]
        watched = [self.spans(WATCHED, place)[:, :2].clip(*self._bounds) for place in self.places]
        starts, ends = self.stretches[self.stretches[:, 0] < self.stretches[:, 1]].T[..., None]
        tips = starts + np.array([0, 1]), ends - np.array([1, 0])  # one may hold a gap of a year
        return union(np.vstack([*tips, moments, *watched]))

    @cached_property
    def watched(self) -> np.ndarray:
        """The same of the time in which any place was watched."""
        spans = [self.spans(WATCHED, place)[:, :2] for place in self.places]
        return union(np.vstack([_table([], 2), *spans]).clip(*self._bounds))

    def edges(self, every: float) -> np.ndarray:
        """Return the edges of intervals of so many seconds, over all that is covered."""
        length, covered = milliseconds(every), self.covered
        if not len(covered):
            return np.zeros(0, np.int64)
        is_far = covered[1:, 0] - covered[:-1, 1] > LONGEST_BLANK * length
        parts = np.split(covered, is_far.nonzero()[0] + 1)
        edges = [self.clock.edges(int(part[0, 0]), int(part[-1, 1]), length) for part in parts]
        return np.concatenate(edges)

    def totals(self, place: str, edges: np.ndarray) -> Totals:
        """A visit that ends on an edge belongs to the interval before, and all else to the next."""
        times, kinds = self._events_at(place)
        within = edges.clip(*self._bounds)

        def each(wanted: np.ndarray, side: Any, weights: np.ndarray | None = None) -> np.ndarray:
            intervals = (np.searchsorted(edges, wanted, side) - 1).clip(0, len(edges) - 2)
            return np.bincount(intervals, weights, len(edges) - 1)

        watched = _overlap(union(self.spans(WATCHED, place)[:, :2]), within)
        inward = each(times[(kinds == _IN) | (kinds == _ENTER)], "right")
        outward = each(times[kinds == _OUT], "right") + each(times[kinds == _LEAVE], "left")
        visits = self.spans(VISIT, place)
        ended = visits[(visits[:, 3] == 0) & (visits[:, 1] < self._bounds[1])]
        dwell = each(ended[:, 1], "left", ended[:, 1] - ended[:, 0])
        peak = _peaks(*self.inside(place), within)
        occupied = _overlap(visits, within)
        totals = Totals(self.places[place], watched, inward, outward, occupied, peak, dwell)
        for figure in CARRIED:
            starts, _, values, _ = self.spans(figure, place).T
            is_within = (within[0] <= starts) & (starts < within[-1])
            intervals = np.searchsorted(edges, starts[is_within], "right") - 1
            combine = np.maximum if figure == "peak" else np.add
            combine.at(getattr(totals, figure), intervals, values[is_within])
        return totals

    def inside(self, place: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the times at which the number inside changes, and that number from then on.

        For a line it is those who came in minus those who went out since midnight, and at least 0.
        """
        if self.places[place]:
            visits = self.spans(VISIT, place)
            ends = visits[:, 1] + visits[:, 3]  # so that an open one lasts to the very end
            times, order = np.unique(np.append(visits[:, 0], ends), return_inverse=True)
            return times, np.bincount(order, np.repeat([1, -1], len(visits))).cumsum().astype(int)
        times, kinds = self._events_at(place)
        midnights = self.edges(DAY)[:-1] if self.clock.zone else times[:0]
        balance = np.append(0, np.where((kinds == _IN) | (kinds == _ENTER), 1, -1).cumsum())
        changes = np.unique(np.append(times, midnights))
        resets = np.append(-_FOR_EVER, midnights)[np.searchsorted(midnights, changes, "right")]
        levels = (
            balance[np.searchsorted(times, changes, "right")]
            - balance[np.searchsorted(times, resets)]
        )
        return changes, np.maximum(levels, 0)

    def summary(self) -> dict[str, Tally]:
        edges = np.array([self.covered[0, 0], self.covered[-1, 1]] if len(self.covered) else [0, 1])
        tallies = {}
        for place, is_zone in self.places.items():
            watched, inward, outward, *rest = self.totals(place, edges).figures()[0]
            if is_zone:
                inside = int(self.spans(VISIT, place)[:, 3].sum())
            else:
                inside = int(np.append(0, self.inside(place)[1])[-1])
            tallies[place] = Tally(is_zone, watched, inward or 0, outward or 0, inside, *rest)
        return tallies

    def unread_lines(self) -> dict[str, tuple[int, int]]:
        """Return the lines over which things move while nobody is found, as from straight above.

        Each has how many times something did, and how many of those nobody was found for.
        """
        unread = {}
        for place in self.places:
            passages = self.spans(MOTION, place)[:, :2]
            crossings = self._events_at(place)[0][:, None] + [-NEAR, NEAR]
            seen = _overlap(self.spans(PRESENCE), passages.ravel())[::2]
            is_seen = 2 * seen > passages[:, 1] - passages[:, 0]
            is_counted = _overlap(crossings, (passages + np.array([0, 1])).ravel())[::2] > 0
            missed = int(
                np.count_nonzero(~is_seen & ~is_counted & (passages[:, 1] > passages[:, 0]))
            )
            if missed >= max(FEWEST_PASSAGES, 2 * int((is_seen | is_counted).sum())):
                unread[place] = len(passages), missed
        return unread

    def event_rows(self) -> list[EventRow]:
        places, moment = list(self.places), self.clock.moment
        return [
            EventRow(self.name, moment(time / 1000), person, places[place], KINDS[kind])
            for time, person, place, kind in self.events.tolist()
        ]

    def total_rows(self, every: float) -> list[TotalRow]:
        edges = self.edges(every)
        moments = [self.clock.moment(edge / 1000) for edge in edges.tolist()]
        figures = {place: self.totals(place, edges).figures() for place in self.places if moments}
        return [
            TotalRow(self.name, moments[index], moments[index + 1], place, *rows[index])
            for index in range(len(moments) - 1)
            for place, rows in figures.items()
        ]

    def _events_at(self, place: str) -> tuple[np.ndarray, np.ndarray]:
        events = self.events[self.events[:, 2] == list(self.places).index(place)]
        return events[:, 0], events[:, 3]


def union(spans: np.ndarray, pause: int = 0) -> np.ndarray:
    """Return the time that any of these (N, 2) spans covers, with pauses up to `pause` joined."""
    spans = spans[spans[:, 1] > spans[:, 0]]
    if not len(spans):
        return spans
    starts, ends = spans[np.argsort(spans[:, 0])].T
    ends = np.maximum.accumulate(ends)
    is_apart = starts[1:] > ends[:-1] + pause
    return np.column_stack([starts[np.append(True, is_apart)], ends[np.append(is_apart, True)]])


def _table(rows: list[Any], columns: int) -> np.ndarray:
    return np.array(rows, np.int64).reshape(-1, columns)


def _overlap(spans: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the sum of the spans' time between each edge and the next."""

    def passed(marks: np.ndarray) -> np.ndarray:
        marks = np.sort(marks)
        count = np.searchsorted(marks, edges)
        return count * edges - np.append(0, marks.cumsum())[count]

    return np.diff(passed(spans[:, 0]) - passed(spans[:, 1]))


def _peaks(times: np.ndarray, levels: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the highest level between each edge and the next, given the times of its changes."""
    levels = np.append(0, levels)
    peaks = levels[np.searchsorted(times, edges[:-1], "right")]
    is_within = (edges[0] <= times) & (times < edges[-1])
    intervals = np.searchsorted(edges, times[is_within], "right") - 1
    np.maximum.at(peaks, intervals, levels[1:][is_within])
    return peaks
