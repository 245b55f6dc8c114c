"""Turn a video's timestamps into times that start at 0 and always go forward.

A stamp is believed unless the frames after it contradict it. Then it is one of two things:

- a *stray*, left by damage: later stamps go on from before it, and it gets a time in between;
- a *restart* of the clock: later stamps go on from it, and time goes on from the frame before.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median_low
from typing import TypeVar

Item = TypeVar("Item")

WITNESSES = 12  # frames that are awaited before an odd stamp is judged
REGULAR_STEP = 2.5  # frames' lengths; a stamp that is no further ahead needs no witnesses
LONGEST_GAP = 60  # seconds; in a stream, a longer leap is a jump of the clock
# In an MPEG file it is a pause, up to half the turn of its clock; any further is a step back.
LONGEST_PAUSE = 13 * 3600


@dataclass
class Timeline:
    """Everything is in the stream's ticks.

    >>> stamps = [500, 510, 9999, 530, 540, 20, 30, 40]
    >>> [time for time, _ in Timeline(longest_gap=1000).place((s, 10, None) for s in stamps)]
    [0, 10, 20, 30, 40, 50, 60, 70]
    """

    longest_gap: float
    witnesses: int = WITNESSES
    origin: float | None = None  # the stamp of time 0; by default the first frame's
    latest: float | None = None  # the time of the frame before
    until: float = 0  # the time at which that frame ends
    sure_gap: float = math.inf  # a longer one is believed only if later stamps go on from it
    restarted: float | None = None  # the time of the first restart

    def place(
        self, frames: Iterable[tuple[int | None, float, Item]]
    ) -> Iterator[tuple[float, Item]]:
        """Given each frame's stamp, its length and itself, yield its time and itself."""
        held: deque[tuple[int | None, float, Item]] = deque()
        for frame in frames:
            held.append(frame)
            while held and (len(held) > self.witnesses or self._is_regular(held[0][0], held[0][1])):
                yield self._next(held)
        while held:
            yield self._next(held)

    def _is_regular(self, stamp: int | None, length: float) -> bool:
        if stamp is None or self.origin is None or self.latest is None:
            return True
        return 0 < stamp - self.origin - self.latest <= min(REGULAR_STEP * length, self.longest_gap)

    def _next(self, held: deque[tuple[int | None, float, Item]]) -> tuple[float, Item]:
        stamp, length, item = held.popleft()
        if stamp is None:
            time = self.until
        elif self.origin is None:
            self.origin, time = stamp - self.until, self.until
        elif self._is_regular(stamp, length):
            time = stamp - self.origin
        else:
            time = self._judge(stamp, [later for later, _, _ in held if later is not None])
        self.latest, self.until = time, time + length
        return time, item

    def _judge(self, stamp: int, later_stamps: list[int]) -> float:
        origin, latest = self.origin, self.latest
        assert origin is not None and latest is not None

        def fits(time: float) -> bool:
            return latest < time <= latest + min(self.longest_gap, self.sure_gap)

        time, later = stamp - origin, [stamp - origin for stamp in later_stamps]
        goes_on = bool(later) and fits(median_low(later))
        is_overtaken = goes_on and median_low(later) < time
        if fits(time) and not is_overtaken:
            return time
        if goes_on:  # a stray
            return min(self.until, (latest + min(filter(fits, later))) / 2)
        is_borne_out = bool(later) and 0 < median_low(later) - time <= self.sure_gap
        if is_borne_out and latest < time <= latest + self.longest_gap:  # a pause
            return time
        if is_borne_out and self.restarted is None:
            self.restarted = self.until
        self.origin = stamp - self.until  # a restart
        return self.until
