"""One camera's tracks and their history, and the steps that each frame takes through them."""

from typing import Any

import numpy as np

from gpuped.detections import Detections
from gpuped.packing import pack, unpack
from gpuped.tracking.appearance import APPEARANCE_BYTES
from gpuped.tracking.history import BOX, CONFIDENCE, forget, people_in, unshown
from gpuped.tracking.lifecycle import advance, review
from gpuped.tracking.matching import CHOICES, PAIR, assign, list_pairs, silence_second_boxes
from gpuped.tracking.motion import AXIS
from gpuped.tracking.tracks import TRACK

PARTS = CONFIDENCE + 1  # within a box

_NO_APPEARANCES = np.empty((0, APPEARANCE_BYTES), np.uint8)


class TrackTable:
    """Frames go in through `add`. Their people come out through `take`, then or a little later.

    Parameters
    ----------
    threshold : float
        The confidence from which a box is not faint.
    patience : float
        The seconds for which a new track is watched before it is identified. Frames that are
        taken sooner than that will lack it.
    """

    def __init__(self, threshold: float, patience: float) -> None:
        self.threshold, self.patience = float(threshold), float(patience)
        self.identities = 0  # the last that was given
        self.time = 0.0  # of the last frame that was added
        self._added = self._taken = 0
        self._taken_time = -np.inf
        self._count = self._rows = 0  # the tracks and the rows of history that are in use
        self._tracks, self._axes = np.zeros(0, TRACK), np.zeros((0, 3), AXIS)
        self._pairs, self._history = np.zeros(0, PAIR), np.zeros((0, BOX + PARTS))

    def add(
        self,
        found: Detections,
        time: float,
        appearances: np.ndarray | None,
        frame: tuple[float, float],
    ) -> None:
        """Match the boxes of the next frame, which is no earlier than the last.

        `frame` is its width and height, or ∞ where they are unknown.
        """
        boxes, appearances = (
            _as_rows(found),
            _NO_APPEARANCES if appearances is None else appearances,
        )
        before = self.time if self._added else time
        self._make_room(boxes)
        silence_second_boxes(boxes)
        tracks, axes, count, pairs = self._tracks, self._axes, self._count, self._pairs
        order = (boxes[:, 0] + boxes[:, 2]).argsort(kind="stable")
        listed = list_pairs(
            tracks[:count], axes, boxes, appearances, order, time, before, self.threshold, pairs
        )
        owners = assign(pairs[:listed], count, len(boxes))
        self._count, self._rows = advance(
            tracks,
            axes,
            count,
            self._history,
            self._rows,
            boxes,
            appearances,
            owners,
            self._added,
            time,
            time - before,
            self.threshold,
            (float(frame[0]), float(frame[1])),
        )
        self.time, self._added = time, self._added + 1
        self.review(self.patience)

    def review(self, patience: float) -> None:
        """Identify the proven tracks that are at least so many seconds old."""
        tracks = self._tracks[: self._count]
        self._count, self.identities = review(
            tracks, self._axes, self._history, self.time, patience, self.identities
        )

    def take(self, time: float) -> Detections:
        """Return the people in the next frame, given the time that it was added with."""
        tracks = self._tracks[: self._count]
        earlier: Any = () if self.patience else unshown(tracks, self._history, self._taken)
        boxes, identities = people_in(tracks, self._history, self._taken, time, self.patience > 0)
        self._taken, self._taken_time = self._taken + 1, time
        best_first = (-boxes[:, CONFIDENCE]).argsort(kind="stable")
        boxes, identities = boxes.take(best_first, 0), identities[best_first]
        parts = None
        if (columns := boxes.shape[1] - PARTS) > 0:
            parts = boxes[:, PARTS:].reshape(-1, columns // 2, 2)
        xyxy, confidence = boxes[:, :CONFIDENCE], boxes[:, CONFIDENCE]
        return Detections(xyxy, confidence, parts, identities, earlier if len(earlier) else None)

    def save(self) -> dict[str, Any]:
        """Return all that `restore` needs, for JSON."""
        history = self._trimmed_history()
        return {
            "counts": [self.identities, self._added, self._taken],
            "time": self.time,
            "tracks": pack(self._tracks[: self._count]),
            "axes": pack(self._axes[: self._count]),
            "history": pack(history),
            "columns": history.shape[1],
        }

    def restore(self, state: dict[str, Any]) -> None:
        (self.identities, self._added, self._taken), self.time = state["counts"], state["time"]
        self._tracks = unpack(state["tracks"], TRACK)
        self._axes = unpack(state["axes"], AXIS).reshape(-1, 3)
        self._history = unpack(state["history"], np.float64).reshape(-1, state["columns"])
        self._count, self._rows = len(self._tracks), len(self._history)
        self._pairs = np.zeros(CHOICES * self._count, PAIR)

    def _make_room(self, boxes: np.ndarray) -> None:
        new, columns = boxes.shape
        if self._count + new > len(self._tracks):
            size = 2 * (self._count + new)
            self._tracks, self._axes = _grown(self._tracks, size), _grown(self._axes, size)
            self._pairs = np.zeros(CHOICES * size, PAIR)
        if new and BOX + columns != self._history.shape[1]:
            if self._rows:
                raise ValueError("the boxes of every frame must have the same number of parts")
            self._history = np.zeros((0, BOX + columns))
        if self._rows + new > len(self._history):
            history = self._trimmed_history()
            self._history = _grown(history, 2 * (len(history) + new) + 1024)

    def _trimmed_history(self) -> np.ndarray:
        tracks = self._tracks[: self._count]
        old = forget(tracks, self._history[: self._rows], self._taken_time)
        self._history, self._rows = self._history[old:], self._rows - old
        return self._history[: self._rows]


def _as_rows(found: Detections) -> np.ndarray:
    """Return each box as one float32 row: corners, confidence and any parts."""
    count, parts = len(found), 0 if found.parts is None else 2 * found.parts.shape[1]
    boxes = np.empty((count, PARTS + parts), np.float32)
    boxes[:, :CONFIDENCE], boxes[:, CONFIDENCE] = found.xyxy, found.confidence
    if found.parts is not None:
        boxes[:, PARTS:] = found.parts.reshape(count, parts)
    return boxes


def _grown(array: np.ndarray, length: int) -> np.ndarray:
    larger = np.zeros((length, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
