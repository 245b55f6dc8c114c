"""The first step of a count: put frames on the timeline, and decide which time was watched."""

import logging
import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuped.counting.spans import BLACK, FROZEN, Spans
from gpuped.detections import Detections
from gpuped.io.formats import Record
from gpuped.io.start_times import LONGEST_BREAK
from gpuped.jobs.camera import Step, Update
from gpuped.jobs.worker import thumbnail_slot
from gpuped.packing import pack, unpack

GAP_FRAMES = 4  # a longer break is a gap if it is also so many times what frames' numbers explain
PATIENCE = {BLACK: 3.0, FROZEN: 30.0}  # seconds after which a picture is taken to be so
DARK = 24  # the brightness that a black picture stays under; video's black is 16
NEARLY_ALL = 0.98  # of its samples; the rest may be a caption
MOVED, MOVED_SAMPLES = 24, 3  # so many samples of a thumbnail, changed by so much, show movement
# A real scene's noise changes most thumbnails. A frozen picture is only re-encoded now and then.
MOST_CREDIT = 10  # thumbnails that may differ in a row, if as many were exact repeats before

_log = logging.getLogger("gpuped")


class Watching(Step):
    """Makes a break at each gap, and wherever the picture is frozen or black.

    Frames that may turn out to be so are held back. The `until` of each break is on the timeline.
    """

    def __init__(self, spans: Spans, shown: Callable[[float], str]) -> None:
        self.time = -math.inf  # of the last frame
        self.until = -math.inf  # when it ends
        self._spans, self._shown = spans, shown
        self._frame, self._slot, self._is_watching = -1, -1, False
        self._step = 0.0  # seconds between the last two frames
        self._period = LONGEST_BREAK / GAP_FRAMES  # the usual seconds from one frame to the next
        self._previous: int | None = None  # the checksum of the last thumbnail
        self._reference: np.ndarray | None = None  # the thumbnail that is being repeated
        self._credit = 0
        self._suspicion: str | None = None
        self._held: list[Record] = []
        self._is_faulty = False  # the suspicion has lasted
        self._ready: list[Record] = []
        self._breaks: list[Update] = []

    def take(self, update: Update) -> list[Update]:
        item = update.item
        for record in update.records:
            self._take_frame(record, item.camera_time(record.time), update)
        if update.ends_source and item.camera_time(update.until) > self.time > -math.inf:
            self.until = min(item.camera_time(update.until), item.until)
        if update.is_break:
            self._end_suspicion(self.until, update)
            self._is_watching, self._previous, self._credit = False, None, 0
        update.records, update.until, self._ready = self._ready, self.until, []
        breaks, self._breaks = self._breaks, []
        return [*breaks, update]

    def save(self) -> dict[str, Any]:
        return {
            "pace": [self.time, self.until, self._frame, self._slot, self._step, self._period],
            "picture": [self._is_watching, self._credit, self._suspicion, self._is_faulty],
            "repeats": [self._previous, None if self._reference is None else pack(self._reference)],
            "held": list(map(_saved, self._held)),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.time, self.until, self._frame, self._slot, self._step, self._period = state["pace"]
        self._is_watching, self._credit, self._suspicion, self._is_faulty = state["picture"]
        self._previous, reference = state["repeats"]
        self._reference = reference and unpack(reference, np.int16)
        self._held = list(map(_restored, state["held"]))

    def _take_frame(self, record: Record, time: float, update: Update) -> None:
        frame = record.frame or 0
        if self._is_watching and self._is_gap(time - self.time, max(frame - self._frame, 1)):
            self._end_suspicion(self.until, update)
            self._break(self.until, update)
        elif self._is_watching:
            time = max(time, self.time)
        self.time, self._frame, self._is_watching = time, frame, True
        self.until = round(
            time + max(self._step or 1 / (update.camera.options.frame_rate or 1e3), 1e-3), 3
        )
        thumbnail = record.thumbnail if thumbnail_slot(time) != self._slot else None
        if thumbnail is not None:
            self._slot = thumbnail_slot(time)
            if (suspicion := self._judge(thumbnail, record.found)) != self._suspicion:
                self._end_suspicion(time, update)
                self._suspicion = suspicion
        # A picture that stands still shows no motion.
        thumbnail = None if self._suspicion else thumbnail
        record = record._replace(frame=frame, time=time, thumbnail=thumbnail)
        if self._suspicion:
            self._hold(record, self._suspicion, update)
        else:
            self._ready.append(record)

    def _is_gap(self, step: float, frames: int) -> bool:
        """A clock that was set back makes one too."""
        usual = self._period
        if step > 0:  # it grows only slowly, so that one gap does not excuse the next
            self._period = min(step / frames, GAP_FRAMES * usual)
        if not -LONGEST_BREAK <= step <= max(LONGEST_BREAK, GAP_FRAMES * frames * usual):
            return True
        self._step = max(step, 0.0)
        return False

    def _judge(self, thumbnail: np.ndarray, found: Detections) -> str | None:
        """Return what the picture would be, if it stayed like this.

        Someone far away may fall between a thumbnail's samples, so their boxes count too.
        """
        samples = thumbnail.astype(np.int16).ravel()
        previous, self._previous = (
            self._previous,
            zlib.crc32(samples.tobytes() + found.xyxy.tobytes()),
        )
        if np.count_nonzero(samples <= DARK) >= (1 if len(found) else NEARLY_ALL) * len(samples):
            return BLACK
        is_repeat = previous == self._previous
        if self._suspicion != FROZEN or self._reference is None:
            self._reference, self._credit = samples, 1
            return FROZEN if is_repeat else None
        if samples.shape != self._reference.shape:
            return None
        self._credit = min(self._credit + (1 if is_repeat else -1), MOST_CREDIT)
        has_moved = np.count_nonzero(abs(samples - self._reference) > MOVED) >= MOVED_SAMPLES
        return None if has_moved or self._credit < 0 else FROZEN

    def _hold(self, record: Record, suspicion: str, update: Update) -> None:
        if self._is_faulty:
            self._spans.begin(suspicion, "", self.time).end = self.until
            return
        self._held.append(record)
        since = self._held[0].time or 0.0
        if self.time - since >= PATIENCE[suspicion]:
            self._held, self._is_faulty = [], True
            self._break(since, update)
            self._spans.begin(suspicion, "", since).end = self.until
            said = f"its picture is {suspicion} from {self._shown(since)}, and is not watched"
            update.camera.status.picture = suspicion, f"{update.camera.name}: {said}"
            _log.warning(f"{update.camera.name}: {said}")

    def _end_suspicion(self, time: float, update: Update) -> None:
        if self._is_faulty and self._suspicion:
            self._spans.close(self._suspicion, "", time)
            update.camera.status.picture = None
        self._ready += self._held
        self._held, self._suspicion, self._is_faulty = [], None, False

    def _break(self, until: float, update: Update) -> None:
        self._breaks.append(update.with_records(self._ready, is_break=True, until=until))
        self._ready = []


def _saved(record: Record) -> list[Any]:
    found = record.found
    arrays = found.xyxy, found.confidence, found.parts, record.appearance
    packed = [None if one is None else [pack(one), one.dtype.str, one.shape] for one in arrays]
    return [record.width, record.height, record.frame, record.time, *packed]


def _restored(state: list[Any]) -> Record:
    width, height, frame, time, *packed = state
    *found, appearance = (one and unpack(one[0], one[1]).reshape(one[2]) for one in packed)
    return Record(width, height, Detections(*found), frame, time, appearance)
