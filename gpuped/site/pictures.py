"""Pictures for the page, and snapshots of events. None is made in the driver's thread."""

import io
import logging
import queue
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from gpuped.atomic import atomic_path
from gpuped.counting.store import Store
from gpuped.io.drawing import BOX_COLOUR
from gpuped.io.frames import Frame
from gpuped.jobs.camera import Camera, Sink, Update

PICTURE_SIDE, SNAPSHOT_SIDE = 1280, 400  # pixels, at most
PICTURES_A_SECOND = 24  # for all cameras and viewers together
SNAPSHOTS_WAITING = 32  # frames; if the disk is slower than that, events go without
PRUNINGS = 1000  # in the time for which snapshots are kept
_KEPT_KEY = "snapshots are kept for"

_log = logging.getLogger("gpuped")


def jpeg(frame: Frame, xyxy: np.ndarray, side: int) -> bytes:
    """Return a frame with boxes on it, no longer than `side` pixels."""
    picture, file = Image.fromarray(frame.displayed), io.BytesIO()
    picture.thumbnail((side, side), Image.Resampling.BILINEAR, reducing_gap=1)
    pen, scale = ImageDraw.Draw(picture), np.tile(np.divide(picture.size, frame.size[::-1]), 2)
    for box in (xyxy * scale).tolist():
        pen.rectangle(box, None, BOX_COLOUR, 2)
    picture.save(file, "JPEG", quality=75)
    return file.getvalue()


class Pictures:
    """Each camera's latest picture, made on request and shared by all viewers. For one thread."""

    def __init__(self) -> None:
        self._made: dict[str, tuple[float, int, bytes]] = {}  # when, and after how many frames

    def latest(self, camera: Camera) -> bytes | None:
        status, now = camera.status, time.monotonic()
        searched, frame, people = status.searched, status.frame, status.people
        if frame is None:
            return None
        in_demand = sum(now - when < 2 for when, *_ in self._made.values())
        made = self._made.get(camera.name)
        if not made or (made[1] != searched and now - made[0] > in_demand / PICTURES_A_SECOND):
            xyxy = np.empty((0, 4)) if people is None else people.xyxy
            made = self._made[camera.name] = now, searched, jpeg(frame, xyxy, PICTURE_SIDE)
        return made[2]


class Snapshots(Sink):
    """Keeps a picture of each event for so many `seconds`. `run` takes a thread of its own.

    With no `seconds` it takes none, and those taken earlier still go when their time is up.
    """

    def __init__(self, store: Store, folder: Path, seconds: float | None) -> None:
        self._store, self._folder, self._is_on = store, folder, seconds is not None
        self._seconds: float | None = seconds or store.get(_KEPT_KEY)
        store.put(_KEPT_KEY, self._seconds)
        self._waiting: queue.Queue[Update] = queue.Queue(SNAPSHOTS_WAITING)
        self._problem: str | None = None

    def path_of(self, event_id: int) -> Path:
        return self._folder / f"{self._store.id}-{event_id}.jpg"

    def write(self, update: Update) -> None:
        if self._is_on and update.event_ids and update.frames and update.records:
            with suppress(queue.Full):
                self._waiting.put_nowait(update)

    def run(self, stop: threading.Event) -> None:
        next_pruning = 0.0
        while self._seconds:
            try:
                if time.monotonic() > next_pruning:
                    next_pruning = time.monotonic() + max(self._seconds / PRUNINGS, 1)
                    self._prune(time.time() - self._seconds)
                self._save(self._waiting.get(timeout=0 if stop.is_set() else 0.25))
            except queue.Empty:
                if stop.is_set():
                    return
            except OSError as error:
                if error.strerror != self._problem:
                    _log.warning(f"snapshots are not being saved: {error.strerror}")
                self._problem = error.strerror

    def _save(self, update: Update) -> None:
        self._folder.mkdir(0o700, exist_ok=True)
        people = update.records[-1].found
        for event_id, event in zip(update.event_ids, update.events, strict=True):
            theirs = people.xyxy[people.tracker_id == event.person]
            with atomic_path(self.path_of(event_id)) as draft:
                draft.write_bytes(jpeg(update.frames[-1], theirs, SNAPSHOT_SIDE))

    def _prune(self, before: float) -> None:
        """Delete only what is named as a snapshot is, or as the draft of one."""
        for pattern in ("[0-9a-f]" * len(self._store.id) + "-[0-9]*.jpg", ".draft-*.jpg"):
            for path in self._folder.glob(pattern):
                if path.stat().st_mtime < before:
                    path.unlink()
