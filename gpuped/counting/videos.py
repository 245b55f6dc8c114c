"""`gpuped.count`: the events and totals of a video, or of a recorder's files."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from gpuped.api import load
from gpuped.api.detector import Detector
from gpuped.counting.clock import read_interval
from gpuped.counting.history import EventRow, TotalRow
from gpuped.counting.listing import Starts
from gpuped.counting.places import Shapes, extent, read_places
from gpuped.counting.run import Count
from gpuped.defaults import DEFAULT_DECODER, DEFAULT_INTERVAL, DEFAULT_TIMEOUT
from gpuped.errors import InputError
from gpuped.io.video import source_name
from gpuped.jobs.footage import open_footage
from gpuped.jobs.job import Job

Location = str | os.PathLike[str]


class Counts(NamedTuple):
    """The rows of `events.csv` and `totals.csv`, as named tuples."""

    events: list[EventRow]
    totals: list[TotalRow]

    def of(self, place: str, event: str) -> int:
        """Return how often something happened, as in `counts.of("door", "in")`."""
        return sum(row.place == place and row.event == event for row in self.events)


def count(
    source: Location | Sequence[Location],
    detector: Detector | None = None,
    *,
    lines: Shapes = None,
    zones: Shapes = None,
    every: str | float | timedelta = DEFAULT_INTERVAL,
    start: str | datetime | Sequence[str | datetime] | None = None,
    timezone: str | None = None,
    camera: str | None = None,
    output: Location | None = None,
    draw: Location | None = None,
    overwrite: bool = False,
    resume: bool = False,
    min_height: float | None = None,
    max_height: float | None = None,
    threshold: float | None = None,
    fps: float | None = None,
    frame_rate: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    decoder: str = DEFAULT_DECODER,
) -> Counts:
    """Count the people who cross lines and visit zones. The last options are those of `track`.

    Parameters
    ----------
    source : path, str or a list of them
        Videos, folders and globs; or the results that `gpuped detect` or `gpuped track` saved.
        If any cannot be read in full, the rest are counted and then `InputError` is raised.
    lines, zones : dict, list or path, optional
        Coordinates by name, as in `{"door": (384, 0, 384, 576)}`; or a LabelMe file. With neither,
        the whole frame is a zone.
    every : str, seconds or timedelta
        The interval of the totals, such as "15min".
    start : str, datetime or a list of them, optional
        The clock time of the first frame, or of each recording's; a pattern for files' names, such
        as "%Y%m%d_%H%M%S"; or "none". By default it is read from names or containers. Where it is
        known, times are datetimes in the camera's zone instead of seconds.
    timezone : str, optional
        The camera's, such as "Europe/Berlin". By default this machine's.
    camera : str, optional
        A name that makes all the recordings one camera's.
    output : path, optional
        A folder for the counts, `events.csv`, `totals.csv` and `report.html`.
    draw : path, optional
        A folder for a video of each camera, with its places, the trails and the running counts.
    resume : bool
        Add to the counts in `output`. All that it then holds are returned.
    """
    given = source if isinstance(source, list | tuple) else [source]
    names, places = list(map(source_name, given)), read_places(lines, zones)
    if not names:
        raise InputError("give at least one video")
    times = [start] if isinstance(start, str | datetime) else start or []
    starts, seconds = Starts.read(times, timezone, camera), read_interval(every)
    with ExitStack() as stack:
        job = Job(
            min_height=min_height,
            max_height=max_height,
            threshold=threshold,
            fps=fps,
            frame_rate=frame_rate,
            timeout=timeout,
            decoder=decoder,
            output=Path(output or stack.enter_context(TemporaryDirectory())),
            draw=Path(draw) if draw else None,
            overwrite=overwrite,
            resume=resume,
        )
        footage = stack.enter_context(open_footage(job, names, extent(places)))
        detector = detector or load(device="cpu" if footage.saved else "auto")
        outcome = Count(job, footage, [detector], places, seconds, starts).run()
    if outcome.problems:
        raise InputError(outcome.problems[0])
    events = [row for history in outcome.histories for row in history.event_rows()]
    return Counts(events, [row for one in outcome.histories for row in one.total_rows(seconds)])
