"""Tracking as a camera's step."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from gpuped.api.detector import Detector
from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.io.formats import Record
from gpuped.io.start_times import LONGEST_BREAK
from gpuped.jobs.camera import Options, Step, Update
from gpuped.tracking.matching import FAINTEST
from gpuped.tracking.tracker import RecordTracker

LEAST_FPS = 1.0  # between fewer frames than this, people walk too far to be known again

SomeOptions = TypeVar("SomeOptions", bound=Options)


@dataclass
class Identities:
    """Cameras that share this give no identity twice."""

    issued: int = 0


def for_tracking(options: SomeOptions, detector: Detector) -> tuple[SomeOptions, float]:
    """Return options that report faint boxes too, and the confidence that shows a new person."""
    if options.fps and options.fps < LEAST_FPS:
        raise InputError(
            f"--fps {options.fps:g} is too few frames to follow anyone; give {LEAST_FPS:g} at the "
            "very least, and better 2 or more"
        )
    _, threshold = detector.search(**options.search)
    return replace(options, threshold=FAINTEST * threshold), threshold


class Tracking(Step):
    """Gives people their identities. Unless it is `live`, records come out a few seconds late.

    Records that have identities already, as saved tracks do, keep them.
    """

    def __init__(self, threshold: float, live: bool, identities: Identities) -> None:
        self._threshold, self._live, self.identities = threshold, live, identities
        self._tracker: RecordTracker | None = None

    def take(self, update: Update) -> list[Update]:
        is_tracked = update.records and update.records[0].found.tracker_id is not None
        if not is_tracked:
            update.records = self._track(list(update.records), update.is_break)
        return [update]

    def save(self) -> Any:
        return self._tracker and self._tracker.save()

    def restore(self, state: Any) -> None:
        self._tracker = state and RecordTracker.restored(self._threshold, state)

    def _track(self, records: list[Record], is_break: bool) -> list[Record]:
        if not (records or (is_break and self._tracker)):
            return []
        tracker = self._tracker or RecordTracker(self._threshold, self._live)
        tracker.table.identities = self.identities.issued
        ready = [one for record in records for one in tracker.push(record)]
        ready += tracker.finish() if is_break else []
        self.identities.issued = tracker.table.identities
        self._tracker = None if is_break else tracker
        return ready


class TrackingInPlace(Tracking):
    """Holds whole updates back instead, so that each record stays with its file and its frame."""

    def __init__(self, threshold: float, live: bool, identities: Identities) -> None:
        super().__init__(threshold, live, identities)
        self._held: deque[Update] = deque()
        self._known: deque[tuple[int, float]] = deque()  # frames that a restored tracker has had
        self._shift: float | None = 0.0  # from this run's timeline to the tracker's

    def take(self, update: Update) -> list[Update]:
        records = []
        for record in update.records:
            frame, time = record.frame or 0, update.item.camera_time(record.time)
            if self._live and self._tracker and time < self._tracker.table.time - LONGEST_BREAK:
                self._tracker = None  # the clock was set back
            if self._known and self._known[0][0] != frame:  # the file has changed since
                self._tracker, self._known = None, deque()
            if self._shift is None:
                self._shift = self._known[0][1] - time if self._known else 0.0
            if self._known:
                self._known.popleft()
            else:
                records.append(record._replace(frame=frame, time=round(time + self._shift, 3)))
        self._held.append(update)
        return self._release(deque(one.found for one in self._track(records, update.is_break)))

    def restore(self, state: Any) -> None:
        """The records that were held back will come again."""
        super().restore(state)
        self._known = deque((frame, time) for *_, frame, time in state["held"])
        self._shift = None

    def _release(self, people: deque[Detections]) -> list[Update]:
        ready = []
        while self._held and (people or not self._held[0].records):
            update = self._held[0]
            count = min(len(people), len(update.records))
            records = [one._replace(found=people.popleft()) for one in update.records[:count]]
            if count == len(update.records):
                update.records = records
                ready.append(self._held.popleft())
            else:
                until, frames = records[-1].time, update.frames[:count]
                ready.append(update.with_records(records, frames=frames, until=until or 0.0))
                update.records, update.frames = update.records[count:], update.frames[count:]
        return ready
