"""What the report shows of a source's time, in a size that does not grow with it."""

from typing import Any

from gpuped.counting.clock import DAY, Clock
from gpuped.counting.totals import Interval, Totals, bounds

MOST_BARS = 100
# Seconds for each bar. Each is a multiple of the one before, so that bars can be merged.
BAR_WIDTHS = (1, 5, 10, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, DAY)
PAUSE = 2.0  # seconds with nobody in view that end a stretch
MOST_STRETCHES = 1000


class Overview:
    """Totals at whatever interval suits a chart, and the stretches in which anyone was in view."""

    def __init__(self, places: list[str], clock: Clock, time: float) -> None:
        self.totals, self.began = Totals(places, BAR_WIDTHS[0], clock, time), time
        self.stretches: list[list[float]] = []  # start, end, and the most people at once
        self.pause = PAUSE
        self._clock = clock
        self._bars: list[Interval] = []  # only those that were watched

    def see(self, people: int, time: float, until: float) -> None:
        """Note a frame with people in it."""
        if self.stretches and time - (last := self.stretches[-1])[1] <= self.pause:
            last[1], last[2] = until, max(last[2], people)
            return
        self.stretches.append([time, until, people])
        while len(self.stretches) > MOST_STRETCHES:
            stretches, self.stretches, self.pause = self.stretches, [], 2 * self.pause
            for start, end, most in stretches:
                self.see(int(most), start, end)

    def gather(self) -> None:
        """Take in the intervals that have finished, and widen the bars if they are too many."""
        totals = self.totals
        intervals, totals.finished = totals.finished, []
        while totals.time - self.began > MOST_BARS * totals.every:
            wider = (width for width in BAR_WIDTHS if width > totals.every)
            totals.every = next(wider, 2 * totals.every)
            intervals, self._bars = self._bars + intervals, []
        self._merge(self._bars, intervals)

    def bars(self) -> list[Interval]:
        """Return the intervals that were watched, so far."""
        self.gather()
        bars: list[Interval] = []
        self._merge(bars, [*self._bars, self.totals.current])
        return bars

    def save(self) -> list[Any]:
        self.gather()
        bars = [bar.save() for bar in self._bars]
        return [self.began, self.pause, [*map(list, self.stretches)], bars, self.totals.save()]

    def restore(self, state: list[Any]) -> None:
        self.began, self.pause, stretches, bars, totals = state
        self.stretches = [*map(list, stretches)]
        self._bars = [Interval.restored(bar) for bar in bars]
        self.totals.restore(totals)

    def _merge(self, bars: list[Interval], intervals: list[Interval]) -> None:
        for interval in intervals:
            if not interval.watched:
                continue
            if not bars or interval.start >= bars[-1].end:
                bars.append(Interval(*bounds(interval.start, self.totals.every, self._clock)))
            bars[-1].add(interval)
