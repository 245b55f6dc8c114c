"""The report's charts over time, as SVG. They share one axis, so that they line up."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from gpuped.counting.clock import DAY, HOUR, lasting
from gpuped.counting.history import History, Totals, union

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 1000, 40, 32, 8, 24
STEPS = (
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
    *(HOUR * n for n in (1, 2, 3, 6, 12, 24)),
)
MOST_TICKS = 9
FEWEST_BARS, MOST_BARS = 6, 200


class Charts:
    """Of one history, which must cover some time.

    Attributes
    ----------
    every : float
        The seconds in each bar: those that were asked for, unless that is too many or too few.
    """

    def __init__(self, history: History, every: float) -> None:
        self._history, self._clock = history, history.clock
        self._start, self._end = int(history.covered[0, 0]), int(history.covered[-1, 1])
        length = (self._end - self._start) / 1000
        if length > MOST_BARS * every:
            every = _step(length / MOST_BARS)
        elif length < FEWEST_BARS * every:
            every = _step(length / (MOST_BARS / 2))
        self.every = every
        self.edges = self._clock.edges(self._start, self._end, round(1000 * every))
        self._titles = [self._clock.shown(edge / 1000) for edge in self.edges.tolist()]
        self._pixel = int(self.edges[-1] - self.edges[0]) // WIDTH  # milliseconds
        watched = union(history.watched, max(self._pixel, 50))
        gaps = np.concatenate([[self._start], watched.ravel(), [self._end]]).reshape(-1, 2)
        self.gaps = gaps[gaps[:, 1] - gaps[:, 0] > 50].tolist()

    def crossings(self, totals: Totals) -> str:
        """Draw a line's `in` upwards and its `out` downwards."""
        top = _round_up(max(1, totals.inward.max(), totals.outward.max()))
        return self._chart([("in", totals.inward), ("out", -totals.outward)], -top, top)

    def inside(self, totals: Totals) -> str:
        """Draw the most who were inside, and in front of that a zone's mean."""
        series = [("peak", totals.peak * (totals.watched > 0))]
        if totals.is_zone:
            series.append(("mean", totals.occupied / np.maximum(totals.watched, 1)))
        return self._chart(series, 0, _round_up(max(1, totals.peak.max())))

    def presence(self, spans: np.ndarray) -> str:
        """Draw a strip that is filled where anyone was in view."""
        height, spans = 28, union(spans[:, :2] + [0, 1], 2 * self._pixel)
        marks = [self._block("mean", start, end, TOP, height) for start, end in spans.tolist()]
        return self._svg("When anyone was in view", height, marks)

    def _chart(self, series: Sequence[tuple[str, np.ndarray]], low: int, high: int) -> str:
        height, edges = 130, self.edges.tolist()

        def y(value: float) -> float:
            return TOP + height * (high - value) / (high - low)

        marks = [
            f'<path class="rule" d="M{LEFT} {y(level):.1f}H{WIDTH - RIGHT}"/>'
            f'<text x="{LEFT - 6}" y="{y(level) + 4:.1f}" text-anchor="end">{abs(level):g}</text>'
            for level in (low, (low + high) / 2, high)
        ]
        for index in range(len(edges) - 1):
            start, end = edges[index : index + 2]
            values, gap = [(kind, float(one[index])) for kind, one in series], (end - start) * 0.08
            blocks = [
                self._block(kind, start + gap, end - gap, y(max(value, 0)), y(0) - y(abs(value)))
                for kind, value in values
                if value
            ]
            if blocks:
                said = ", ".join(f"{kind} {abs(round(value, 1)):g}" for kind, value in values)
                marks.append(
                    f"<g><title>{self._titles[index]}: {said}</title>{''.join(blocks)}</g>"
                )
        return self._svg("A chart over time", height, marks)

    def _svg(self, title: str, height: int, marks: list[str]) -> str:
        blanks = [
            f"<g><title>Not watched for {lasting((end - start) / 1000)}</title>"
            f"{self._block('blank', start, end, TOP, height)}</g>"
            for start, end in self.gaps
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

    def _ticks(self) -> Iterator[tuple[int, str]]:
        start, end = int(self.edges[0]), int(self.edges[-1])
        step = _step((end - start) / 1000 / MOST_TICKS)
        for time in self._clock.edges(start, end, 1000 * step).tolist():
            if not start <= time <= end:
                continue
            if isinstance(moment := self._clock.moment(time / 1000), datetime):
                is_midnight = not (moment.hour or moment.minute or moment.second)
                form = "%b %d" if is_midnight else "%H:%M" if step >= 60 else "%H:%M:%S"
                yield time, moment.strftime(form)
            else:
                yield time, self._clock.shown(time / 1000)

    def _block(self, kind: str, start: float, end: float, y: float, tall: float) -> str:
        left, right = self._x(start), self._x(end)
        return (
            f'<rect class="{kind}" x="{left:.1f}" y="{y:.1f}" width="{max(right - left, 1):.1f}" '
            f'height="{tall:.1f}"/>'
        )

    def _x(self, time: float) -> float:
        start, end = self.edges[0], self.edges[-1]
        return LEFT + (WIDTH - LEFT - RIGHT) * (time - start) / (end - start)


def _step(least: float) -> int:
    """Return a round number of seconds that is no less."""
    return next((step for step in STEPS if step >= least), math.ceil(least / DAY) * DAY)


def _round_up(count: int) -> int:
    """Return an even number of at most two figures that is no less."""
    unit = 2 * 10 ** max(len(str(count)) - 2, 0)
    return math.ceil(count / unit) * unit
