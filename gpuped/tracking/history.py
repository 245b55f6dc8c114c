"""The last seconds of every track's boxes, from which a frame's people are handed out.

The history is a float64 table with a row for each box, oldest first. A row holds its frame's
serial number and time, the track's next row, and then the box: corners, confidence and any parts.
"""

from typing import Any

import numpy as np

from gpuped.devices.jit import inline, jit

SERIAL, TIME, NEXT, BOX = range(4)
CONFIDENCE = 4  # within a box

FILL = 3.0  # seconds: the longest gap that is filled


@inline
def record(
    track: Any, history: np.ndarray, row: int, serial: int, time: float, box: np.ndarray
) -> None:
    """Write a track's newest box in `row`."""
    history[row, SERIAL], history[row, TIME], history[row, NEXT] = serial, time, -1
    for column in range(len(box)):
        history[row, BOX + column] = box[column]
    extend(track, history, row, row)


@inline
def extend(track: Any, history: np.ndarray, first: int, last: int) -> None:
    """Add a chain of rows to the end of a track's."""
    if track.next_row < 0:
        track.next_row = first
    else:
        history[track.last_row, NEXT] = first
    track.last_row = last


@jit
def people_in(
    tracks: np.ndarray, history: np.ndarray, serial: int, time: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a frame's boxes and their identities. Frames must be taken in order.

    Someone with boxes shortly before and after gets one between them, of confidence 0.
    """
    boxes = np.empty((len(tracks), history.shape[1] - BOX), np.float32)
    identities, count = np.empty(len(tracks), np.int64), 0
    for track in tracks:
        while track.next_row >= 0 and history[track.next_row, SERIAL] <= serial:
            track.shown_row, track.next_row = track.next_row, int(history[track.next_row, NEXT])
        if not track.identity or track.shown_row < 0:
            continue
        before, after = history[track.shown_row], history[track.next_row]
        if before[SERIAL] == serial:
            for column in range(boxes.shape[1]):
                boxes[count, column] = before[BOX + column]
        elif track.next_row >= 0 and after[TIME] - before[TIME] <= FILL:
            share = (time - before[TIME]) / max(after[TIME] - before[TIME], 1e-9)
            for column in range(boxes.shape[1]):
                start = before[BOX + column]
                boxes[count, column] = start + share * (after[BOX + column] - start)
            boxes[count, CONFIDENCE] = 0
        else:
            continue
        identities[count] = track.identity
        count += 1
    return boxes[:count], identities[:count]


def forget(tracks: np.ndarray, history: np.ndarray, taken: float) -> int:
    """Return how many rows no frame after the time `taken` needs. Number the rest from 0."""
    old = int(np.searchsorted(history[:, TIME], taken - FILL))
    for rows in (tracks["shown_row"], tracks["next_row"], tracks["last_row"], history[:, NEXT]):
        np.maximum(rows - old, -1, out=rows)
    return old
