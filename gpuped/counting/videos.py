"""`gpuped.count`: a video's events and totals."""

import os
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from gpuped.api.detector import Detector
from gpuped.counting.clock import Clock, read_interval, read_start
from gpuped.counting.folder import FILES, Folder
from gpuped.counting.framing import backdrop_of
from gpuped.counting.places import Shapes, extent, fit_places, read_places
from gpuped.counting.report import section
from gpuped.counting.rows import EventRow, TotalRow, take_rows
from gpuped.counting.survey import Survey
from gpuped.defaults import DEFAULT_INTERVAL, DEFAULT_TIMEOUT
from gpuped.io.containers import shown_name
from gpuped.io.targets import check_target
from gpuped.io.video import source_name
from gpuped.jobs import Job
from gpuped.tracking.saved import first_frame, is_unix
from gpuped.tracking.videos import tracked_records


class Counts(NamedTuple):
    """The rows of `events.csv` and `totals.csv`, as named tuples."""

    events: list[EventRow]
    totals: list[TotalRow]

    def of(self, place: str, event: str) -> int:
        """Return how often something happened, as in `counts.of("door", "in")`."""
        return sum(row.place == place and row.event == event for row in self.events)


def count(
    source: str | os.PathLike[str],
    detector: Detector | None = None,
    *,
    lines: Shapes = None,
    zones: Shapes = None,
    every: str | float | timedelta = DEFAULT_INTERVAL,
    start: str | datetime | None = None,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    min_height: float | None = None,
    max_height: float | None = None,
    threshold: float | None = None,
    fps: float | None = None,
    frame_rate: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Counts:
    """Count the people who cross lines and visit zones. The last options are those of `track`.

    Parameters
    ----------
    source : path or str
        A video, or the results that `gpuped detect` or `gpuped track` saved of one.
    lines, zones : dict, list or path, optional
        Coordinates by name, as in `{"door": (384, 0, 384, 576)}`; or a LabelMe file. With neither,
        the whole frame is a zone.
    every : str, seconds or timedelta
        The interval of the totals, such as "15min".
    start : str or datetime, optional
        The clock time of the first frame. Times are then datetimes instead of seconds.
    output : path, optional
        A folder for `events.csv`, `totals.csv` and `report.html`.
    """
    job = Job(
        min_height=min_height,
        max_height=max_height,
        threshold=threshold,
        fps=fps,
        frame_rate=frame_rate,
        timeout=timeout,
    )
    name, places, seconds = source_name(source), read_places(lines, zones), read_interval(every)
    clock, shown = Clock(None if start is None else read_start(start)), shown_name(name)
    for file in FILES if output else ():
        check_target(Path(output or "", file), overwrite, [name])
    if frame := first_frame(name):
        fit_places(places, frame.size)
    survey = Survey(places, seconds, clock, 0.0, live=False)
    for record in tracked_records(name, detector, job, True, extent(places)):
        if not survey.counter and is_unix(time := record.time or 0):  # a live job's results
            survey = Survey(places, seconds, Clock(is_unix=True), time, live=False)
        survey.push(record)
    survey.finish(0.0)
    counts = Counts(*take_rows(shown, survey))
    if output:
        folder = Folder(Path(output))
        folder.begin(shown, is_stream=False)
        folder.events.add(shown, counts.events)
        folder.totals.add(shown, counts.totals)
        folder.set_section(shown, section(shown, survey, backdrop_of(name, survey)))
        folder.write_report()
        folder.drop_pieces()
    return counts
