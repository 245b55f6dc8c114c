"""Counting as a step of a job: it tracks, counts, and writes a folder of its own."""

import collections
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from gpuped.counting.clock import Clock
from gpuped.counting.counter import NOBODY, Counter
from gpuped.counting.folder import FILES, Folder
from gpuped.counting.framing import backdrop_of, check_size
from gpuped.counting.pictures import as_backdrop
from gpuped.counting.places import Place, kinds_of
from gpuped.counting.report import section
from gpuped.counting.rows import take_rows, total_rows
from gpuped.counting.survey import Survey
from gpuped.io.formats import Record
from gpuped.io.sources import Source
from gpuped.jobs import Follower
from gpuped.tracking.follower import Tracking, slot_of
from gpuped.tracking.saved import is_unix

REFRESH = 20.0  # seconds, after which a source in progress is brought up to date in the report


@dataclass
class _Open:
    """A clip that is being counted."""

    key: str
    name: str
    survey: Survey
    refreshed: float = field(default_factory=time.monotonic)


class Counting(Follower):
    """Lets no record through.

    Parameters
    ----------
    starts : mapping
        The clock time of each clip's first frame, by its name, where that is known.

    Attributes
    ----------
    counts : collections.Counter
        The job's events by place and kind.
    """

    files = FILES
    wants_picture = True

    def __init__(
        self,
        tracking: Tracking,
        places: Sequence[Place],
        every: float,
        starts: Mapping[str, datetime],
    ) -> None:
        self._tracking, self._places, self._every, self._starts = tracking, places, every, starts
        self._live, self.describe = tracking.job.live, tracking.describe
        assert tracking.job.output
        self._folder = Folder(tracking.job.output, self._live)
        self._open: dict[str, _Open] = {}  # by slot
        self.counts: collections.Counter[tuple[str, str]] = collections.Counter()
        if self._live:  # load or compile it now, or a camera's frames would wait
            Counter((8, 8)).update(NOBODY, 0.0)
        self.options = {
            **tracking.options,
            "line": [_spelled(place) for place in places if not place.is_zone] or None,
            "zone": [_spelled(place) for place in places if place.is_zone] or None,
            "every": every,
            "start": [start.isoformat() for start in starts.values()] or None,
        }

    def summary(self) -> list[tuple[str, int, int]]:
        """Return each place's name, and how many went in and out."""
        counts = self.counts
        return [
            (
                name,
                counts[name, "in"] + counts[name, "enter"],
                counts[name, "out"] + counts[name, "leave"],
            )
            for name in kinds_of(self._places)
        ]

    def begin(self, source: Source) -> None:
        self._tracking.begin(source)
        slot, name = slot_of(source), self._tracking.clip_of(source)
        if not self._tracking.starts_clip(source) or (self._live and slot in self._open):
            return
        key = name if source.is_stream else os.path.relpath(name or ".", self._folder.path)
        if (left := self._open.get(slot)) and left.key != key:  # its file went between two runs
            self._finish(slot, 0.0)
        self._folder.begin(key, source.is_stream)
        clock = Clock(self._starts.get(name), is_unix=self._live)
        survey = self._survey(clock, time.time() if self._live else 0.0)
        self._open[slot] = _Open(key, name, survey)

    def see(self, source: Source, pixels: np.ndarray) -> None:
        self._folder.set_backdrop(self._open[slot_of(source)].key, as_backdrop(pixels))

    def take(self, source: Source, records: list[Record]) -> list[Record]:
        clip, first = self._open[slot_of(source)], records[0]
        if is_unix(first.time or 0) and not clip.survey.clock.is_unix:  # a live job's results
            clip.survey = self._survey(Clock(is_unix=True), first.time or 0)
        is_tracked = first.found.tracker_id is not None
        self._count(source, records if is_tracked else self._tracking.take(source, records))
        return []

    def pause(self, source: Source) -> list[Record]:
        self._count(source, self._tracking.pause(source))
        survey = self._open[slot_of(source)].survey
        survey.pause()
        self.issued += len(survey.events)
        return []

    def end(self, source: Source, until: float) -> list[Record]:
        if self._live:  # a later run will add to it
            return self.pause(source)
        self._count(source, self._tracking.end(source, until))
        if self._tracking.ends_clip(source):
            self._finish(slot_of(source), until)
        return []

    def flush(self) -> None:
        self._write_rows()
        now = time.monotonic()
        due = [clip for clip in self._open.values() if now - clip.refreshed > REFRESH]
        if len(due) > 1:  # one at a time, so that live cameras never wait long
            self._write_section(due[0])
        elif due:
            self._refresh(due)

    def save(self) -> dict[str, Any]:
        self._write_rows()
        clips = {
            slot: [clip.key, clip.name, clip.survey.clock.save(), clip.survey.save()]
            for slot, clip in self._open.items()
        }
        return {
            "tracking": self._tracking.save(),
            "clips": clips,
            "counts": [[*key, count] for key, count in self.counts.items()],
            "folder": self._folder.save(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._tracking.restore(state["tracking"])
        self._folder.restore(state["folder"])
        self.counts.update({(place, kind): count for place, kind, count in state["counts"]})
        for slot, (key, name, clock, saved) in state["clips"].items():
            survey = self._survey(Clock.restored(clock), 0.0)
            survey.restore(saved)
            if self._live:
                survey.pause()
            self._open[slot] = _Open(key, name, survey)
            if slot not in self._tracking.slots:  # a camera that is no longer watched
                self._finish(slot, 0.0)

    def close(self) -> None:
        self._folder.events.write_tail([])
        self._refresh(list(self._open.values()))

    def _survey(self, clock: Clock, start: float) -> Survey:
        return Survey(self._places, self._every, clock, start, self._live)

    def _count(self, source: Source, records: list[Record]) -> None:
        survey = self._open[slot_of(source)].survey
        if records and not survey.counter:
            check_size(self._places, (records[0].height, records[0].width), source)
        for record in records:
            survey.push(record)
        self.issued += len(survey.events)  # so that a live job is saved before they are written

    def _finish(self, slot: str, until: float) -> None:
        clip = self._open.pop(slot)
        clip.survey.finish(until)
        self._write_clips_rows(clip)
        self._write_section(clip)

    def _write_rows(self) -> None:
        for clip in self._open.values():
            if self._live:
                clip.survey.wait(time.time())
            self._write_clips_rows(clip)

    def _write_clips_rows(self, clip: _Open) -> None:
        events, totals = take_rows(clip.name, clip.survey)
        if events:
            self._folder.events.add(clip.key, events)
            self.counts.update((row.place, row.event) for row in events)
        if totals:
            self._folder.totals.add(clip.key, totals)

    def _refresh(self, clips: list[_Open]) -> None:
        """Write these clips' sections, the report, and the totals of all open intervals so far."""
        for clip in clips:
            self._write_section(clip)
        self._folder.write_report()
        so_far = [
            total_rows(clip.name, clip.survey, [clip.survey.totals.current])
            for clip in self._open.values()
        ]
        self._folder.totals.write_tail([row for rows in so_far for row in rows])

    def _write_section(self, clip: _Open) -> None:
        backdrop = self._folder.backdrop(clip.key) or backdrop_of(clip.name, clip.survey)
        self._folder.set_section(clip.key, section(clip.name, clip.survey, backdrop))
        clip.refreshed = time.monotonic()


def _spelled(place: Place) -> str:
    return f"{place.name}={','.join(f'{value:g}' for point in place.points for value in point)}"
