"""The tracker for frames as they come, and the one for recordings, which may look ahead."""

import math
from collections import deque
from typing import Any

import numpy as np

from gpuped.detections import Detections, as_detections
from gpuped.errors import InputError
from gpuped.io.formats import Record
from gpuped.io.images import as_rgb
from gpuped.tracking.appearance import describe_rgb
from gpuped.tracking.history import FILL
from gpuped.tracking.matching import FAINTEST
from gpuped.tracking.table import TrackTable

PATIENCE = 1.0  # seconds for which a recording's new track is watched before it is identified
LAG = FILL + PATIENCE  # by then, whoever was hidden in a frame is known again


class Tracker:
    """Gives people identities, one frame at a time, with no delay.

    For a whole recording `gpuped.track` does better, because it looks a few seconds ahead.

    Parameters
    ----------
    threshold : float
        The least confidence that shows a new person. Fainter boxes, down to `faintest`, keep
        a person who is already known, so detect with that threshold.

    Examples
    --------
    >>> tracker = Tracker()
    >>> for step in range(3):
    ...     box = np.array([[10, 20, 50, 120]], np.float32) + step
    ...     people = tracker.update(Detections(box, np.array([0.9], np.float32)), step / 5)
    >>> people.tracker_id
    array([1])
    """

    def __init__(self, threshold: float = 0.4) -> None:
        if not (isinstance(threshold, float | int | np.number) and 0 <= threshold <= 1):
            raise InputError(f"threshold must be from 0 to 1, not {threshold!r}")
        self._table = TrackTable(threshold, patience=0)
        self._time = -math.inf

    @property
    def faintest(self) -> float:
        """The least confidence of a box that is of any use."""
        return FAINTEST * self._table.threshold

    def update(self, found: Any, time: float, image: Any = None) -> Detections:
        """Return those of a frame's boxes that are known people, with their `tracker_id`.

        Someone new is left out until a few boxes have shown them. Those boxes then come as
        `earlier`, so a `Counter` misses none of their steps.

        Parameters
        ----------
        found : Detections
            gpuped's or supervision's. Every box is taken for a person's.
        time : float
            In seconds, and no earlier than the last frame's.
        image : path, PIL image or NumPy array, optional
            The frame itself, in RGB. Their colours tell people apart where their paths cross.
        """
        found = as_detections(found)
        if not (np.isfinite(found.xyxy).all() and (abs(found.confidence - 0.5) <= 0.5).all()):
            raise InputError("boxes must be finite, and their confidences from 0 to 1")
        self._time = time = next_time(time, self._time)
        if image is None:
            self._table.add(found, time, None, (math.inf, math.inf))
        else:
            pixels = as_rgb(image)
            self._table.add(
                found, time, describe_rgb(pixels, found.xyxy), (pixels.shape[1], pixels.shape[0])
            )
        return self._table.take(time)


class RecordTracker:
    """Tracks one source's records. Unless it is `live`, it holds each back for `LAG` seconds."""

    def __init__(self, threshold: float, live: bool) -> None:
        self.table = TrackTable(threshold, 0 if live else PATIENCE)
        self._lag = 0 if live else LAG
        self._held: deque[tuple[int, int, int, float]] = deque()  # width, height, frame, time

    def push(self, record: Record) -> list[Record]:
        """Take the next record, and return those that are ready."""
        assert record.frame is not None and record.time is not None
        time = max(record.time, self.table.time)
        self.table.add(record.found, time, record.appearance, (record.width, record.height))
        self._held.append((record.width, record.height, record.frame, time))
        return self._release(time - self._lag)

    def finish(self) -> list[Record]:
        """Return all the records that are held."""
        if self._held:
            self.table.review(patience=0.0)
        return self._release(math.inf)

    def save(self) -> dict[str, Any]:
        return {"live": not self._lag, "table": self.table.save(), "held": list(self._held)}

    @classmethod
    def restored(cls, threshold: float, state: dict[str, Any]) -> "RecordTracker":
        tracker = cls(threshold, state["live"])
        tracker.table.restore(state["table"])
        tracker._held = deque(map(tuple, state["held"]))
        return tracker

    def _release(self, until: float) -> list[Record]:
        ready = []
        while self._held and self._held[0][-1] <= until:
            width, height, frame, time = self._held.popleft()
            ready.append(Record(width, height, self.table.take(time), frame, time))
        return ready


def next_time(time: float, last: float) -> float:
    """Return a user's time for a frame as a float, if it can follow the last."""
    if not (last <= time and math.isfinite(time)):
        earlier = f", no earlier than the last frame's {last}" if last > -math.inf else ""
        raise InputError(f"time must be a number of seconds{earlier}, not {time!r}")
    return float(time)
