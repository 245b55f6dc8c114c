"""Times and lengths of time, as users give and read them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from gpuped.errors import InputError

DAY = 86_400
_UNITS = {
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], DAY),
}
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.1, 366 * DAY


@dataclass(frozen=True)
class Clock:
    """What a source's seconds mean: by default, just seconds from its first frame."""

    start: datetime | None = None  # the clock time of second 0
    is_unix: bool = False  # they are Unix time, shown in this machine's zone

    def moment(self, time: float) -> float | datetime:
        """Return a time as users get it."""
        if self.is_unix:
            return datetime.fromtimestamp(time, UTC).astimezone()
        return time if self.start is None else self.start + timedelta(seconds=time)

    def since_midnight(self, time: float) -> float:
        """Return the seconds by which to cut intervals, so that they start on the hour."""
        moment = self.moment(time)
        if not isinstance(moment, datetime):
            return time
        return (moment.replace(tzinfo=None) - datetime(2001, 1, 1)).total_seconds()  # a Monday

    def save(self) -> list[Any]:
        return [self.start and self.start.isoformat(), self.is_unix]

    @classmethod
    def restored(cls, state: list[Any]) -> "Clock":
        start, is_unix = state
        return cls(start and datetime.fromisoformat(start), is_unix)


def read_interval(every: str | float | timedelta) -> float:
    """Return a length of time in seconds.

    >>> read_interval("15min"), read_interval("1.5 h"), read_interval(20)
    (900.0, 5400.0, 20.0)
    """
    if isinstance(every, timedelta):
        every = every.total_seconds()
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([a-z]*)", str(every).strip().lower())
    seconds = float(match[1]) * _UNITS.get(match[2], math.nan) if match else math.nan
    if not SHORTEST_INTERVAL <= seconds <= LONGEST_INTERVAL:
        raise InputError(
            f"an interval runs from 0.1s to 366d, as in 30s, 15min or 1h; not {every!r}"
        )
    return seconds


def read_start(start: str | datetime) -> datetime:
    """Return the clock time of a recording's first frame."""
    try:
        moment = start if isinstance(start, datetime) else datetime.fromisoformat(start.strip())
    except ValueError:
        moment = None
    if moment is None or not 1900 <= moment.year <= 9000:
        raise InputError(f'a start is a date and a time, as in "2026-05-04 08:30", not {start!r}')
    return moment


def read_starts(starts: Sequence[str], recordings: Sequence[str]) -> dict[str, datetime]:
    """Return each recording's start by its name, if starts are given."""
    if starts and len(starts) != len(recordings):
        raise InputError(
            f"give --start once for each recording, in their order: {len(recordings)}, "
            f"not {len(starts)}"
        )
    return dict(zip(recordings, map(read_start, starts), strict=False))


def lasting(seconds: float) -> str:
    """Return a length of time in words.

    >>> lasting(5.64), lasting(60), lasting(139.4), lasting(90_000)
    ('5.6 s', '1 min', '2 min 19 s', '1 d 1 h')
    """
    if round(seconds, 1) < 60:
        return f"{round(seconds, 1):g} s"
    whole = round(seconds)
    counts = whole // DAY, whole % DAY // 3600, whole % 3600 // 60, whole % 60
    parts = list(zip(counts, ("d", "h", "min", "s"), strict=True))
    first = next(index for index, count in enumerate(counts) if count)
    return " ".join(f"{count} {unit}" for count, unit in parts[first : first + 2] if count)
