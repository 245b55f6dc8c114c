"""When a recording began, and which camera it is of, as its name or a user says."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from gpuped.errors import InputError

LONGEST_BREAK = 3.0  # seconds between two frames, or two files, across which people are followed

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_YEAR = r"(?:19|20)\d\d"
# Each has three groups, and the orders in which they may be read.
_DATES = {
    rf"({_YEAR})[-_./ ](\d\d?)[-_./ ](\d\d|\d(?!\d))": ("ymd",),
    rf"({_YEAR})[-_/]?(\d\d)[-_/]?(\d\d)": ("ymd",),
    rf"(\d\d?)[-_./ ](\d\d?)[-_./ ]({_YEAR})": ("dmy", "mdy"),
    rf"(\d\d?)[-_. ]*({_MONTH})[-_., ]*({_YEAR})": ("dmy",),
    rf"({_MONTH})[-_. ]*(\d\d?)[-_., ]+({_YEAR})": ("mdy",),
    rf"(\d\d)(\d\d)({_YEAR})": ("dmy", "mdy"),
}
_SHORT_DATE = r"(\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"  # only with a whole time after it
_TIME = (
    r"(?P<hour>\d\d|\d(?=[-_.:h]))[-_.:h]?(?P<minute>\d\d)"
    r"(?:[-_.:m]?(?P<second>\d\d)(?:(?:[.,]|[-_]?(?=\d{3}(?!\d)))(?P<part>\d{1,9}))?s?)?(?!\d)"
    r"(?:[-_ ]?(?P<half>[ap])\.?m(?![a-z])\.?)?"
    r"(?:(?P<zone>z|[-_ ]?(?:utc|gmt)(?:[-+]\d\d?(?::?\d\d)?)?| ?\+\d\d(?::?\d\d)?| ?-\d\d:\d\d)"
    r"(?![a-z\d]))?"
)
_BETWEEN = r"(?:[-_., t]{0,3}| at )"
_UNIX = re.compile(r"(?<![\da-z])(1[4-9]\d{8})(?:\.?(\d{3}))?(?![\da-z])")
_CAMERA = re.compile(r"(?<![a-z])(?:cam|camera|ch|channel|kamera)[-_ ]?(?:\d+|[a-z](?![a-z]))")
# After the time, recorders put the end, flags and serial numbers, and users what marks a copy.
_NOISE = re.compile(
    r"\[.*?]|\(.*?\)|\bcopy\b|\d\d(?:[-.]\d\d)+|(?=[a-f]*\d)[\da-f]{4,}|\d{3}", re.I
)
_DATED_FOLDER = re.compile(
    r"(?<!\d)(?:20\d\d(?:[-_./]\d\d?(?:[-_./]\d\d?)?|[01]\d(?:/?[0-3]\d)?)"
    r"|\d\d?[-_.]\d\d?[-_.]20\d\d|\d{4}20\d\d)(?:[-_ ]?(?:[0-2]\d|AM|PM))?(?!\d)"
)
_DIRECTIVES = {
    **dict.fromkeys("ymdHIMS", r"\d\d?"),
    **dict.fromkeys("bBaAp", r"[a-z]+"),
    **{"Y": r"\d{4}", "j": r"\d{3}", "f": r"\d{1,6}", "z": r"(?:Z|[-+]\d\d:?\d\d)", "%": "%"},
}
EXAMPLE = '"2026-05-04 08:30"'


class NamedTime(NamedTuple):
    """What a path says."""

    start: float  # Unix seconds
    precision: float  # seconds: the true start may be up to so much later
    rest: str  # of the file's name, which may say which camera it is
    day: datetime  # as it is written


class _Reading(NamedTuple):
    order: str  # such as "dmy"
    moment: datetime
    precision: float
    rest: str


def read_start(start: str | datetime) -> datetime:
    """Return a time as a user typed it.

    >>> print(read_start("2026/05/04 8.30 pm"), read_start("4 May 2026"))
    2026-05-04 20:30:00 2026-05-04 00:00:00
    """
    if isinstance(start, datetime):
        moments = {start}
    else:
        text = " ".join(str(start).split())
        moments = {
            moment
            for date, orders in _DATES.items()
            if (found := re.fullmatch(rf"{date}(?:{_BETWEEN}{_TIME})?", text, re.I))
            for order in orders
            if (moment := _moment(found.groups()[:3], order, found))
        }
        with suppress(ValueError):  # the rarer forms of ISO 8601, but for fractions of an hour
            moments = moments or {datetime.fromisoformat(text.replace(".", "?"))}
    if len(moments) > 1:
        ways = " or ".join(f'"{moment:%Y-%m-%d %H:%M}"' for moment in sorted(moments))
        raise InputError(f"the start {start!r} can be read two ways; write {ways}")
    if not moments or not 1900 <= min(moments).year <= 9000:
        raise InputError(f"a start is a date and a time, as in {EXAMPLE}, not {start!r}")
    return moments.pop()


def times_in_names(
    paths: Sequence[str], zone: tzinfo, pattern: str | None = None, asks: bool = True
) -> list[NamedTime | None]:
    """Return the time in each path, by a `strptime` pattern or in recorders' usual spellings.

    A date that can be read two ways is read as the others must be. If they do not settle it
    either, it raises `InputError`; or unless it `asks`, that path has no time.
    """
    whole = [os.path.abspath(path).replace(os.sep, "/") for path in paths]  # noqa: PTH100
    readings = [_by_pattern(path, pattern) if pattern else _readings(path) for path in whole]
    doubts = [some for some in readings if some and some[0].order != "fixed"]
    orders = {
        "fixed",
        *set.intersection(*({one.order for one in some} for some in doubts), {"ymd", "dmy", "mdy"}),
    }
    times: list[NamedTime | None] = []
    for path, some in zip(paths, readings, strict=True):
        some = [one for one in some if one.order in orders] or some
        if len({one.moment for one in some}) > 1:
            if asks:
                raise InputError(_question(path, some))
            some = []
        if pattern and not some:
            raise InputError(f"{path}: its name does not fit --start {pattern}")
        times.append(_placed(some[0], zone, path) if some else None)
    return times


def camera_of(path: str, named: NamedTime | None) -> str:
    """Return what is left of a path without its time, or else without its running number.

    >>> path = "nvr/2026-05-04/ch2_20260504083000.mp4"
    >>> camera_of(path, times_in_names([path], UTC)[0]), camera_of("cam1/part07.ts", None)
    ('nvr/ch2', 'cam1/part')
    """
    folder, name = os.path.split(os.path.normpath(path))
    if named:
        folder, rest = _without_date(folder.replace(os.sep, "/"), named.day), named.rest
    else:
        stem = _stem(name)
        tag = _CAMERA.search(stem.lower())
        rest = stem[: tag.end()] if tag else re.sub(r"\d+", "", stem)
    return os.path.join(folder, rest.strip("-_. ")).rstrip(os.sep)  # noqa: PTH118


def camera_tag(path: str) -> str:
    """Return the cameras that a path names outright, such as "cam2"."""
    return " ".join(re.sub(r"[-_ ]0*", "", tag) for tag in _CAMERA.findall(path.lower()))


def snapped(start: float, precision: float, end: float) -> float:
    """Return `end`, of the file before, if a name's rounded `start` may well mean that."""
    earliest, latest = (-0.999, precision - 0.001) if precision else (-0.05, 0.05)
    return end if earliest < end - start < latest else start


def _readings(path: str) -> list[_Reading]:
    """The file's name may hold everything, or only what its folders lack."""
    folder, _, name = path.rpartition("/")
    name = _stem(name)
    spelled = []
    for date, orders in (*_DATES.items(), (_SHORT_DATE, ("ymd", "dmy", "mdy"))):
        for found in re.finditer(rf"(?<!\d){date}{_BETWEEN}{_TIME}", name, re.I):
            is_whole = date != _SHORT_DATE or found["second"]
            if is_whole and (some := _each_way(found, orders, found, _rest(name, found))):
                spelled.append((found.end(), -found.start(), some))
                break
    if spelled:  # of the ways to read the first time in the name, the one that uses all its digits
        first_end = min(end for end, *_ in spelled)
        rivals = (one for one in spelled if -one[1] < first_end)
        return max(rivals, key=lambda one: one[:2])[2]
    if unix := _UNIX.search(name.lower()):
        moment = datetime.fromtimestamp(float(f"{unix[1]}.{unix[2] or 0}"), UTC)
        rest = re.sub(r"\d\dM\d\dS", "", _rest(name, unix))
        return [_Reading("fixed", moment, 1, rest)]
    for date, orders in _DATES.items():
        for day in reversed([*re.finditer(rf"(?<!\d){date}(?=\d\d\b|\D|$)", folder, re.I)]):
            for clock, rest in _times_below(folder[day.end() :], name):
                if some := _each_way(day, orders, clock, rest):
                    return some
    return []


def _times_below(folders: str, name: str) -> Iterator[tuple[re.Match[str], str]]:
    """Yield the time of day, given the name of a file and its folders below that of the date."""
    if (found := re.search(rf"(?<!\d){_TIME}", name, re.I)) and found["second"]:
        yield found, _rest(name, found)
    hour = re.match(r"[-_ ]?(\d\d)\b", folders) or re.search(r"/(\d\d)\b", folders)
    if hour and re.fullmatch(r"\d\d([-_.m]?\d\ds?)?", name, re.I):
        is_frigate = re.fullmatch(r"/\d\d/[^/]+", folders) and "." in name  # it writes UTC
        if found := re.fullmatch(_TIME, f"{hour[1]}:{name}{'Z' * bool(is_frigate)}", re.I):
            yield found, ""
    elif (found := re.fullmatch(_TIME, name, re.I)) and not name.isdecimal():  # a running number
        yield found, ""


def _each_way(
    day: re.Match[str], orders: Sequence[str], clock: re.Match[str], rest: str
) -> list[_Reading]:
    precision = 1 if clock["second"] else 60
    return [
        _Reading(order if len(orders) > 1 else "fixed", moment, precision, rest)
        for order in orders
        if (moment := _moment(day.groups()[:3], order, clock))
    ]


def _moment(date: Sequence[str], order: str, clock: re.Match[str]) -> datetime | None:
    year, month, day = (date[order.index(letter)] for letter in "ymd")
    number = int(month) if month.isdecimal() else _MONTHS.index(month[:3].lower()) + 1
    hour, minute, second = (int(clock[name] or 0) for name in ("hour", "minute", "second"))
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"].lower() == "p")
    # Three digits after a dash may be a running number, and are left to the precision.
    is_fraction = clock["part"] and clock.string[clock.start("part") - 1] not in "-_"
    micro = int(clock["part"][:6].ljust(6, "0")) if is_fraction else 0
    try:
        whole_year = int(year) + 2000 * (len(year) == 2)
        if len(year) == 2 and not 2010 <= whole_year <= datetime.now().year + 1:
            return None
        zone = clock["zone"] and _offset(clock["zone"])
        return datetime(whole_year, number, int(day), hour, minute, second, micro, zone or None)
    except ValueError:
        return None


def _offset(text: str) -> tzinfo:
    found = re.search(r"([-+])(\d\d?):?(\d\d)?$", text)
    shift = timedelta(hours=int(found[2]), minutes=int(found[3] or 0)) if found else timedelta()
    return timezone(-shift if found and found[1] == "-" else shift)


def _by_pattern(path: str, pattern: str) -> list[_Reading]:
    letters = re.findall(r"%(.)", pattern)
    if not ({*letters} <= {*_DIRECTIVES} and {"Y", "y"} & {*letters} and {"d", "j"} & {*letters}):
        raise InputError(f'--start {pattern} must spell a date and a time, as "%Y%m%d_%H%M%S" does')
    wanted = re.sub(r"%(.)", lambda found: _DIRECTIVES[found[1]], re.escape(pattern))
    starts = [found.start() for found in re.finditer(rf"(?<!\d)(?={wanted})", path, re.I)]
    name_at = path.rindex("/") + 1
    for start in sorted(starts, key=lambda start: (start < name_at, abs(start - name_at))):
        found = re.compile(wanted, re.I).match(path, start)
        assert found
        with suppress(ValueError, re.error):
            moment = datetime.strptime(found[0], pattern)
            stem = _stem(path[name_at:])
            before, after = stem[: max(start - name_at, 0)], stem[max(found.end() - name_at, 0) :]
            return [_Reading("fixed", moment, 1 if "S" in letters else 60, _joined(before, after))]
    return []


def _placed(reading: _Reading, zone: tzinfo, path: str) -> NamedTime:
    """When clocks go back an hour comes twice, and the time of the file's last change decides."""
    moment = reading.moment.replace(tzinfo=reading.moment.tzinfo or zone)
    start, later = moment.timestamp(), moment.replace(fold=1).timestamp()
    if later > start:
        with suppress(OSError):
            start = later if 0 <= os.path.getmtime(path) - later < 3600 else start  # noqa: PTH204
    return NamedTime(start, reading.precision, reading.rest, reading.moment)


def _question(path: str, readings: Sequence[_Reading]) -> str:
    ways = " or ".join(f"{one.moment.day} {one.moment:%B %Y}" for one in readings)
    return (
        f"{path}: its date may be {ways}; spell it out with a pattern, such as "
        '--start "%d-%m-%Y_%H-%M-%S", or give --start none to count in seconds'
    )


def _stem(name: str) -> str:
    return re.sub(r"\.(?:[a-z][a-z\d]{1,4}|26[45]|3gp)$", "", name, flags=re.I)


def _rest(name: str, found: re.Match[str]) -> str:
    return _joined(name[: found.start()], name[found.end() :])


def _joined(before: str, after: str) -> str:
    for date in _DATES:  # where the end is named too
        after = re.sub(rf"{date}{_BETWEEN}{_TIME}", "", after, flags=re.I)
    words = (
        [tag[0]]
        if (tag := _CAMERA.search(after.lower()))
        else re.split(r"[-_. ]+", _NOISE.sub("", after))
    )
    return "_".join(filter(None, [before.strip("-_. "), *words]))


def _without_date(folder: str, day: datetime) -> str:
    """Take the folders of years, months, days and this hour out of a path."""
    found = _DATED_FOLDER.search(folder)
    if not found:
        return folder
    below = _without_date(re.sub(rf"/{day:%H}(?=/|$)", "", folder[found.end() :], count=1), day)
    above = folder[: found.start()].rstrip("-_. ")
    return re.sub(r"/+", "/", above + below if above else below.lstrip("/-_. ")).rstrip("/")
