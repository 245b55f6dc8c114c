"""The report's charts over time, as SVG. They share one axis, so that they line up."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from gpuped.counting.clock import DAY, Clock, lasting
from gpuped.counting.totals import Interval, Tally, bounds

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 1000, 40, 32, 8, 24
TICK_STEPS = (
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    7200,
    10800,
    21600,
    43200,
    DAY,
)
MOST_TICKS = 9


@dataclass(frozen=True)
class Timeline:
    """The intervals that were watched, between `start` and `end`."""

    bars: Sequence[Interval]
    start: float
    end: float
    clock: Clock

    @property
    def has_gaps(self) -> bool:
        return any(self._unwatched())

    def crossings(self, place: str) -> str:
        """Draw a line's `in` upwards and its `out` downwards."""
        tallies = [bar.tallies[place] for bar in self.bars]
        top = _round_up(max([1, *(max(tally.inward, tally.outward) for tally in tallies)]))

        def columns(tally: Tally, _: float) -> list[tuple[str, float]]:
            return [("in", tally.inward), ("out", -tally.outward)]

        return self._chart(place, columns, -top, top)

    def occupancy(self, place: str) -> str:
        """Draw a zone's mean in front of its peak."""
        top = _round_up(max([1, *(bar.tallies[place].peak for bar in self.bars)]))

        def columns(tally: Tally, watched: float) -> list[tuple[str, float]]:
            return [("peak", tally.peak), ("mean", tally.person_seconds / watched)]

        return self._chart(place, columns, 0, top)

    def presence(self, stretches: Sequence[Sequence[float]]) -> str:
        """Draw a strip that is filled where anyone was in view."""
        height = 28
        marks = [
            self._block("mean", start, end, TOP, height, self.span(start, end))
            for start, end, _ in stretches
        ]
        return self._svg("When anyone was in view", height, marks)

    def span(self, start: float, end: float) -> str:
        return f"{self.shown(start)} to {self.shown(end)}"

    def shown(self, time: float) -> str:
        """Return a time as a clock or a player shows it."""
        moment = self.clock.moment(time)
        if isinstance(moment, datetime):
            return f"{moment:%Y-%m-%d %H:%M:%S}"
        minutes, seconds = divmod(round(time), 60)
        hours = f"{minutes // 60}:{minutes % 60:02}" if self.end >= 3600 else minutes
        return f"{hours}:{seconds:02}"

    def _chart(
        self,
        place: str,
        columns: Callable[[Tally, float], list[tuple[str, float]]],
        low: int,
        high: int,
    ) -> str:
        height = 130

        def y(value: float) -> float:
            return TOP + height * (high - value) / (high - low)

        marks = [
            f'<path class="rule" d="M{LEFT} {y(level):.1f}H{WIDTH - RIGHT}"/>'
            f'<text x="{LEFT - 6}" y="{y(level) + 4:.1f}" text-anchor="end">{abs(level):g}</text>'
            for level in (low, (low + high) / 2, high)
        ]
        for bar in self.bars:
            values = columns(bar.tallies[place], bar.watched)
            said = ", ".join(f"{kind} {abs(round(value, 1)):g}" for kind, value in values)
            title, gap = f"{self.span(bar.start, bar.end)}: {said}", (bar.end - bar.start) * 0.08
            marks += [
                self._block(kind, bar.start + gap, bar.end - gap, y(max(value, 0)), tall, title)
                for kind, value in values
                if (tall := y(0) - y(abs(value)))
            ]
        return self._svg("A chart over time", height, marks)

    def _svg(self, title: str, height: int, marks: list[str]) -> str:
        blanks = [
            self._block("blank", start, end, TOP, height, f"Not watched for {lasting(lost)}")
            for start, end, lost in self._unwatched()
        ]
        ticks = [
            f'<path class="rule" d="M{self._x(time):.1f} {TOP}v{height + 4}"/>'
            f'<text x="{self._x(time):.1f}" y="{TOP + height + 18}" text-anchor="middle">'
            f"{text}</text>"
            for time, text in self._ticks()
        ]
        return (
            f'<svg class="chart" viewBox="0 0 {WIDTH} {TOP + height + BOTTOM}" role="img" '
            f'aria-label="{title}">{"".join([*blanks, *ticks, *marks])}</svg>'
        )

    def _unwatched(self) -> Iterator[tuple[float, float, float]]:
        """Yield the start, the end and the lost seconds of what was not watched in full."""
        time = self.start
        for bar in self.bars:
            if bar.start > time:
                yield time, bar.start, bar.start - time
            start, time = max(bar.start, self.start), min(bar.end, self.end)
            if (lost := time - start - bar.watched) > 0.05:
                yield start, time, lost
        if self.end > time:
            yield time, self.end, self.end - time

    def _ticks(self) -> Iterator[tuple[float, str]]:
        start, end = self._ends()
        least = (end - start) / MOST_TICKS
        step = next((step for step in TICK_STEPS if step >= least), math.ceil(least / DAY) * DAY)
        time = bounds(start - 0.001, step, self.clock)[1]
        while time <= end:
            moment = self.clock.moment(time)
            if isinstance(moment, datetime):
                is_midnight = not self.clock.since_midnight(time) % DAY
                form = "%b %d" if is_midnight else "%H:%M" if step >= 60 else "%H:%M:%S"
                yield time, moment.strftime(form)
            else:
                yield time, self.shown(time)
            time = bounds(time, step, self.clock)[1]

    def _block(self, kind: str, start: float, end: float, y: float, tall: float, title: str) -> str:
        left, right = self._x(start), self._x(end)
        return (
            f'<rect class="{kind}" x="{left:.1f}" y="{y:.1f}" width="{max(right - left, 1):.1f}" '
            f'height="{tall:.1f}"><title>{title}</title></rect>'
        )

    def _ends(self) -> tuple[float, float]:
        if not self.bars:
            return self.start, max(self.end, self.start + 1)
        return min(self.start, self.bars[0].start), max(self.end, self.bars[-1].end)

    def _x(self, time: float) -> float:
        start, end = self._ends()
        return LEFT + (WIDTH - LEFT - RIGHT) * (time - start) / (end - start)


def _round_up(count: int) -> int:
    """Return an even number of at most two figures that is no less."""
    unit = 2 * 10 ** max(len(str(count)) - 2, 0)
    return math.ceil(count / unit) * unit
