"""Tracking as a step of a job, for files, streams, live cameras and folders of frames."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuped.detections import Detections
from gpuped.detectors import load_model
from gpuped.errors import InputError
from gpuped.io.drawing import Trails, draw
from gpuped.io.formats import Record
from gpuped.io.frames import Frame
from gpuped.io.sources import Source
from gpuped.jobs import Follower, Job
from gpuped.tracking.appearance import describe_yuv
from gpuped.tracking.matching import FAINTEST
from gpuped.tracking.tracker import RecordTracker, Tracker

FILE = ""  # the slot of the one file in progress, whose path a resumed job may spell otherwise


def looks_in(frame: Frame, found: Detections) -> np.ndarray:
    return describe_yuv(frame.planes, found.xyxy)


class Still(NamedTuple):
    """An image's place in the clip that its folder makes."""

    clip: str
    number: int
    is_last: bool


class Tracking(Follower):
    """Gives each record's people their identities. No two people in a job have the same.

    A clip is a video, a stream, or the images of one folder.

    Parameters
    ----------
    writes_records : bool
        If so, an image's record cannot be held back, so its clip is tracked as if it were live.

    Attributes
    ----------
    job : Job
        The one to run, which reports faint boxes too.
    issued : int
        The last identity given.
    """

    gives_ids = True

    def __init__(self, job: Job, sources: Sequence[Source], writes_records: bool = True) -> None:
        given = job.threshold
        self.threshold = load_model(job.model).calibration.threshold if given is None else given
        self.job = replace(job, threshold=FAINTEST * self.threshold)
        self.describe = looks_in
        self.slots = set(map(slot_of, sources))
        self.stills = _stills(sources, job.frame_rate)
        self.options = {} if job.live else {"threshold": job.threshold}
        if self.stills:
            self.options |= {"images": len(self.stills)}
        self._writes_records = writes_records
        self._trackers: dict[str, RecordTracker] = {}
        self._trails: dict[str, Trails] = {}
        if job.live:
            _warm_up()

    def clip_of(self, source: Source) -> str:
        still = self.stills.get(source.name)
        return still.clip if still else source.shown

    def starts_clip(self, source: Source) -> bool:
        return source.name not in self.stills or not self.stills[source.name].number

    def ends_clip(self, source: Source) -> bool:
        return source.name not in self.stills or self.stills[source.name].is_last

    def begin(self, source: Source) -> None:
        if self.starts_clip(source):
            self._trackers.pop(slot_of(source), None)
            self._trails.pop(slot_of(source), None)

    def take(self, source: Source, records: list[Record]) -> list[Record]:
        is_still_to_write = self._writes_records and not source.is_video
        if not (tracker := self._trackers.get(slot_of(source))):
            tracker = RecordTracker(self.threshold, self.job.live or is_still_to_write)
            self._trackers[slot_of(source)] = tracker
        tracker.table.identities = self.issued
        ready = [one for record in records for one in tracker.push(self._timed(source, record))]
        self.issued = tracker.table.identities
        return (
            [one._replace(frame=None, time=None) for one in ready] if is_still_to_write else ready
        )

    def pause(self, source: Source) -> list[Record]:
        if not (tracker := self._trackers.pop(slot_of(source), None)):
            return []
        tracker.table.identities = self.issued
        held = tracker.finish()
        self.issued = tracker.table.identities
        return held

    def end(self, source: Source, until: float) -> list[Record]:
        return self.pause(source) if self.ends_clip(source) else []

    def paint(self, source: Source, pixels: np.ndarray, record: Record) -> np.ndarray:
        trails = self._trails.setdefault(slot_of(source), Trails())
        trails.add(record.found, self._timed(source, record).time or 0.0)
        return draw(pixels, record.found, trails=trails)

    def save(self) -> dict[str, Any]:
        """Only a file can be taken up where it was left."""
        tracker, trails = self._trackers.get(FILE), self._trails.get(FILE)
        return {
            "issued": self.issued,
            "tracker": tracker and tracker.save(),
            "trails": trails and trails.save(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.issued = state["issued"]
        if state["tracker"]:
            self._trackers[FILE] = RecordTracker.restored(self.threshold, state["tracker"])
        if state["trails"]:
            self._trails[FILE] = Trails(state["trails"])

    def _timed(self, source: Source, record: Record) -> Record:
        if source.is_video:
            return record
        number = self.stills[source.name].number
        return record._replace(frame=number, time=number / (self.job.frame_rate or 1))


def slot_of(source: Source) -> str:
    """Return what tells a source from the others that are in progress."""
    return source.shown if source.is_stream else FILE


def _warm_up() -> None:
    """Load or compile all that tracking needs now, or a camera's frames would wait for it."""
    twins = Detections(np.array([[0, 0, 4, 8]] * 2, np.float32), np.ones(2, np.float32))
    tracker = Tracker()
    for time in range(2):
        tracker.update(twins, time, np.zeros((8, 8, 3), np.uint8))


def _stills(sources: Sequence[Source], frame_rate: float | None) -> dict[str, Still]:
    images = [source.name for source in sources if not (source.is_video or source.problem)]
    if images and not frame_rate:
        raise InputError(
            f"{images[0]} is an image, and has no time; to follow people through the frames in a "
            "folder, give their --frame-rate"
        )
    if images and any(source.is_video for source in sources):
        raise InputError(f"give videos or images, not both; {images[0]} is an image")
    if images and (problem := next(filter(None, (source.problem for source in sources)), None)):
        raise InputError(problem)  # or every later frame would have the wrong time
    stills: dict[str, Still] = {}
    clips: set[str] = set()
    for clip, names in groupby(images, lambda name: str(Path(name).parent)):
        frames = list(names)
        if clip in clips or len(set(frames)) < len(frames):
            raise InputError(f"give the frames in {clip} together, and each once")
        clips.add(clip)
        for number, name in enumerate(frames):
            stills[name] = Still(clip, number, number == len(frames) - 1)
    return stills
