"""Times and lengths of time, as users give and read them."""

import math
import os
import re
from bisect import bisect
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from gpuped.errors import InputError

HOUR, DAY = 3600, 86_400
_EPOCH = datetime.fromtimestamp(0, UTC)
_MONDAY = 978_307_200_000  # 1 January 2001, from which intervals are counted
_UNITS = {
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], DAY),
}
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.1, 366 * DAY


@dataclass(frozen=True)
class Clock:
    """What a camera's times mean: Unix time, shown in a zone; or with none, seconds of video."""

    zone: str | None = None  # such as "Europe/Berlin" or "+02:00"

    @cached_property
    def tzinfo(self) -> tzinfo:
        return read_zone(self.zone or "UTC")

    def moment(self, time: float) -> float | datetime:
        """Return a time as users get it."""
        return datetime.fromtimestamp(time, self.tzinfo) if self.zone else time

    def shown(self, time: float) -> str:
        """Return a time as a clock or a player shows it."""
        if isinstance(moment := self.moment(time), datetime):
            return f"{moment:%Y-%m-%d %H:%M:%S}"
        minutes, seconds = divmod(round(time), 60)
        hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
        return f"{hours}:{seconds:02}"

    def today(self) -> date:
        return datetime.now(self.tzinfo).date()

    def day(self, day: date) -> tuple[float, float]:
        """Return when a day starts and ends."""
        start = datetime(day.year, day.month, day.day, tzinfo=self.tzinfo)
        return start.timestamp(), (start + timedelta(days=1)).timestamp()

    def edges(self, start: int, end: int, every: int) -> np.ndarray:
        """Return the edges of the intervals that cover a stretch. All are in milliseconds.

        They follow the clock on the wall, so a day may last 23 or 25 hours.
        """
        margin = every + min(every, HOUR * 1000) + 1
        changes, offsets = self._offsets(start - margin, end + margin)
        base = _MONDAY * bool(self.zone)
        pieces = []
        for place, offset in enumerate(offsets):
            low, high = changes[place], changes[place + 1]
            pieces.append(np.arange(low + (base - low - offset) % every, high, every))
            before = offsets[max(place - 1, 0)]
            if (base - low - before) % every < offset - before:  # the clocks skipped an edge
                pieces.append(np.array([low]))
        edges = np.unique(np.concatenate(pieces))
        first, last = np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, end)
        return edges[first : max(last, first + 1) + 1]

    def texts(self, times: np.ndarray) -> list[str]:
        """Return times in milliseconds as a CSV file has them: ISO 8601 in quotes, or seconds."""
        if not (self.zone and len(times)):
            return list(map(repr, (times / 1000).tolist()))
        changes, offsets = self._offsets(int(times.min()), int(times.max()) + 1)
        pieces = np.searchsorted(changes, times, "right") - 1
        walls = np.datetime_as_string((times + np.array(offsets)[pieces]).astype("datetime64[ms]"))
        ends = [offset_text(timedelta(milliseconds=offset)) for offset in offsets]
        return [
            f'"{wall}{ends[at]}"' for wall, at in zip(walls.tolist(), pieces.tolist(), strict=True)
        ]

    def _offsets(self, start: int, end: int) -> tuple[list[int], list[int]]:
        """Cut a stretch where the clocks change. Return the cuts, and the offsets between them."""

        def offset_at(second: int) -> int:
            shift = (_EPOCH + timedelta(seconds=second)).astimezone(self.tzinfo).utcoffset()
            return round((shift or timedelta()).total_seconds() * 1000)

        changes, offsets = [start], [offset_at(start // 1000)]
        for week in range(start // 1000, end // 1000, 7 * DAY) if self.zone else ():
            seconds = range(week, min(week + 7 * DAY, end // 1000) + 1)
            if offset_at(seconds[-1]) != offsets[-1]:
                change = week + bisect(seconds, False, key=lambda at: offset_at(at) != offsets[-1])
                changes.append(1000 * change)
                offsets.append(offset_at(change))
        return [*changes, end], offsets


def read_zone(name: str) -> tzinfo:
    """Return the time zone with a name such as "Europe/Berlin" or "+02:00"."""
    with suppress(ValueError, LookupError, OSError):
        if name == "UTC":
            return UTC
        return datetime.strptime(name, "%z").tzinfo or UTC if name[0] in "+-" else ZoneInfo(name)
    raise InputError(f"a time zone is named as Europe/Berlin or +02:00 is, not {name!r}")


def machine_zone() -> str:
    """Return the name of this machine's time zone; or if it has none, its offset today."""
    named = os.environ.get("TZ") or os.path.realpath("/etc/localtime")
    with suppress(InputError):
        read_zone(name := named.lstrip(":").rpartition("zoneinfo/")[2])
        return name
    return offset_text(datetime.now().astimezone().utcoffset() or timedelta())


def zone_of(moment: datetime, usual: str) -> str:
    """Return the zone in which a time reads as it was written: if it can, the `usual` one."""
    offset = moment.utcoffset()
    if isinstance(moment.tzinfo, ZoneInfo) and moment.tzinfo.key:
        return moment.tzinfo.key
    if offset is None or offset == moment.astimezone(read_zone(usual)).utcoffset():
        return usual
    return offset_text(offset)


def offset_text(offset: timedelta) -> str:
    hours, minutes = divmod(abs(round(offset.total_seconds() / 60)), 60)
    return f"{'-' if offset < timedelta() else '+'}{hours:02}:{minutes:02}"


def milliseconds(seconds: float) -> int:
    """The store's unit of time."""
    return round(seconds * 1000)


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
