"""The rows of `events.csv` and `totals.csv`, as Python gets them and as text."""

import csv
import io
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from gpuped.counting.survey import Survey
from gpuped.counting.totals import Interval

_RUN_BY_SPREADSHEETS = tuple("=+-@")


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


def take_rows(source: str, survey: Survey) -> tuple[list[EventRow], list[TotalRow]]:
    """Take away the events and the finished intervals that a survey has ready."""
    events = [EventRow(source, survey.clock.moment(one.time), *one[1:]) for one in survey.events]
    totals = total_rows(source, survey, survey.totals.finished)
    survey.events, survey.totals.finished = [], []
    return events, totals


def total_rows(source: str, survey: Survey, intervals: Iterable[Interval]) -> list[TotalRow]:
    rows = []
    for interval in intervals:
        start, end = survey.clock.moment(interval.start), survey.clock.moment(interval.end)
        for place, tally in interval.tallies.items():
            row = TotalRow(source, start, end, place, round(interval.watched, 3))
            if interval.watched:
                row = row._replace(in_=tally.inward, out=tally.outward)
            if interval.watched and survey.is_zone[place]:
                row = row._replace(
                    mean_occupancy=round(tally.person_seconds / interval.watched, 3),
                    peak_occupancy=tally.peak,
                    mean_dwell=round(tally.dwell / tally.outward, 3) if tally.outward else None,
                )
            rows.append(row)
    return rows


def header(fields: Iterable[str]) -> str:
    return ",".join(field.rstrip("_") for field in fields) + "\n"


def csv_text(rows: Iterable[EventRow | TotalRow]) -> str:
    """Return rows as lines, in which a spreadsheet will run nothing."""
    lines = io.StringIO()
    writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for row in rows:
        safe = row._replace(source=_guarded(row.source, "./"), place=_guarded(row.place, "'"))
        writer.writerow(map(_cell, safe))
    return lines.getvalue()


def _guarded(text: str, prefix: str) -> str:
    return prefix + text if text.lstrip().startswith(_RUN_BY_SPREADSHEETS) else text


def _cell(value: Any) -> Any:
    return value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else value
