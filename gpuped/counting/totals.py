"""Add events up, interval by interval."""

from dataclasses import dataclass, field
from typing import Any

from gpuped.counting.clock import Clock
from gpuped.counting.counter import Event

LONGEST_BLANK = 10_000  # intervals that were not watched; more than this in a row become one


@dataclass
class Tally:
    """What happened at one place. For a zone, `inward` and `outward` count entries and exits."""

    inward: int = 0
    outward: int = 0
    person_seconds: float = 0.0
    peak: int = 0
    dwell: float = 0.0  # the whole length of the visits that ended

    def add(self, other: "Tally") -> None:
        self.inward += other.inward
        self.outward += other.outward
        self.person_seconds += other.person_seconds
        self.peak = max(self.peak, other.peak)
        self.dwell += other.dwell


@dataclass
class Interval:
    """A stretch of time, with a tally for each place by name."""

    start: float
    end: float
    watched: float = 0.0  # seconds
    tallies: dict[str, Tally] = field(default_factory=dict)

    def add(self, other: "Interval") -> None:
        self.watched += other.watched
        for name, tally in other.tallies.items():
            self.tallies.setdefault(name, Tally()).add(tally)

    def save(self) -> list[Any]:
        tallies = {name: list(vars(tally).values()) for name, tally in self.tallies.items()}
        return [self.start, self.end, self.watched, tallies]

    @classmethod
    def restored(cls, state: list[Any]) -> "Interval":
        start, end, watched, tallies = state
        return cls(start, end, watched, {name: Tally(*tally) for name, tally in tallies.items()})


class Totals:
    """Takes events in order of time, and puts each interval in `finished` once it is past."""

    def __init__(self, places: list[str], every: float, clock: Clock, time: float) -> None:
        self.every, self.time, self.is_watched = every, time, False
        self.finished: list[Interval] = []
        self._clock = clock
        self._entered: dict[str, dict[int, float]] = {name: {} for name in places}
        self.current = self.blank(*bounds(time, every, clock))

    def advance(self, time: float) -> None:
        """Let time pass. An interval that ends just then stays open."""
        while time > self.current.end:
            self._pass(self.current.end)
            self._turn(time)
        self._pass(time)

    def add(self, event: Event) -> None:
        self.advance(event.time)
        if self.time == self.current.end and event.event != "leave":
            self._turn(self.time)
        tally, entered = self.current.tallies[event.place], self._entered[event.place]
        if event.event in ("in", "enter"):
            tally.inward += 1
        else:
            tally.outward += 1
        if event.event == "enter":
            entered[event.person] = event.time
        elif event.event == "leave":
            tally.dwell += event.time - entered.pop(event.person)

    def save(self) -> list[Any]:
        entered = {name: list(people.items()) for name, people in self._entered.items()}
        return [self.every, self.time, self.is_watched, self.current.save(), entered]

    def restore(self, state: list[Any]) -> None:
        self.every, self.time, self.is_watched, current, entered = state
        self.current = Interval.restored(current)
        self._entered = {name: dict(people) for name, people in entered.items()}

    def _pass(self, time: float) -> None:
        if time <= self.time:
            return
        seconds, self.time = time - self.time, time
        if self.is_watched:
            self.current.watched += seconds
            for name, entered in self._entered.items():
                tally = self.current.tallies[name]
                tally.person_seconds += seconds * len(entered)
                tally.peak = max(tally.peak, len(entered))

    def _turn(self, heading_for: float) -> None:
        self.finished.append(self.current)
        start = self.current.end
        end = bounds(start, self.every, self._clock)[1]
        if not self.is_watched and heading_for - start > LONGEST_BLANK * self.every:
            end = bounds(heading_for, self.every, self._clock)[0]
        self.current = self.blank(start, end)

    def blank(self, start: float, end: float) -> Interval:
        return Interval(start, end, 0.0, {name: Tally() for name in self._entered})


def bounds(time: float, every: float, clock: Clock) -> tuple[float, float]:
    """Return the start and the end of the interval that holds `time`, to the millisecond."""
    into = round(clock.since_midnight(time) * 1000) % round(every * 1000) / 1000
    return round(time - into, 3), round(time - into + every, 3)
