"""The last seconds of every track's boxes, from which a frame's people are handed out.

The history is a float64 table with a row for each box, oldest first. A row holds its frame's
serial number and time, its track's rows before and after it (or −1), and then the box: corners,
confidence and any parts.
"""

from typing import Any

import numpy as np

from gpuped.devices.jit import inline, jit

SERIAL, TIME, PREVIOUS, NEXT, BOX = range(5)
CONFIDENCE = 4  # within a box

FILL = 3.0  # seconds: the longest gap that is filled
STEADY = 0.6  # seconds each way over which a recording's boxes are smoothed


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
    history[first, PREVIOUS] = track.last_row
    if track.last_row >= 0:
        history[track.last_row, NEXT] = first
    if track.next_row < 0:
        track.next_row = first
    track.last_row = last


@jit
def people_in(
    tracks: np.ndarray, history: np.ndarray, serial: int, time: float, looks_ahead: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return a frame's boxes and their identities. Frames must be taken in order.

    Someone with boxes shortly before and after gets one between them, of confidence 0.
    """
    columns, count = history.shape[1] - BOX, 0
    boxes, identities = (
        np.empty((len(tracks), columns), np.float32),
        np.empty(len(tracks), np.int64),
    )
    before, after, bounds = np.empty(columns), np.empty(columns), np.empty((2, columns))
    for track in tracks:
        if not (track.identity or looks_ahead):
            continue  # its boxes wait for `unshown`
        while track.next_row >= 0 and history[track.next_row, SERIAL] <= serial:
            track.shown_row, track.next_row = track.next_row, int(history[track.next_row, NEXT])
        last, following = track.shown_row, track.next_row
        if not track.identity or last < 0:
            continue
        is_seen = history[last, SERIAL] == serial
        gap = history[following, TIME] - history[last, TIME] if following >= 0 else np.inf
        if not (is_seen or gap <= FILL):
            continue
        _steady(history, last, STEADY if looks_ahead else 0.0, bounds, before)
        if not is_seen:
            _steady(history, following, STEADY, bounds, after)
            share = (time - history[last, TIME]) / max(gap, 1e-9)
            for column in range(columns):
                before[column] += share * (after[column] - before[column])
        for column in range(columns):
            boxes[count, column] = before[column]
        boxes[count, CONFIDENCE] = history[last, BOX + CONFIDENCE] if is_seen else 0.0
        identities[count] = track.identity
        count += 1
    return boxes[:count], identities[:count]


@jit
def unshown(tracks: np.ndarray, history: np.ndarray, serial: int) -> np.ndarray:
    """Return the time, identity and corners of known people's boxes that a frame will pass over."""
    rows = [(0, 0) for _ in range(0)]
    for track in tracks:
        row = track.next_row
        while track.identity and row >= 0 and history[row, SERIAL] < serial:
            rows.append((row, track.identity))
            row = int(history[row, NEXT])
    boxes = np.empty((len(rows), 6))
    for index, (row, identity) in enumerate(rows):
        boxes[index, 0], boxes[index, 1] = history[row, TIME], identity
        for corner in range(4):
            boxes[index, 2 + corner] = history[row, BOX + corner]
    return boxes


@inline
def _steady(
    history: np.ndarray, row: int, reach: float, bounds: np.ndarray, box: np.ndarray
) -> None:
    """Put a row's box in `box`, as a line through its track's boxes within `reach` seconds has it.

    Nearer and surer boxes weigh more. No edge goes beyond all of theirs, so none leaves the frame.
    """
    now, first = history[row, TIME], row
    while history[first, PREVIOUS] >= 0 and _weight(history, history[first, PREVIOUS], now, reach):
        first = int(history[first, PREVIOUS])
    total = moment = spread = 0.0
    at, count = first, 0
    while _weight(history, at, now, reach):
        weight, offset = _weight(history, at, now, reach), history[at, TIME] - now
        total, moment, spread = (
            total + weight,
            moment + weight * offset,
            spread + weight * offset**2,
        )
        at, count = int(history[at, NEXT]), count + 1
    spread += 1e-6 * total  # so that one box alone gives itself
    for column in range(len(box)):
        box[column] = bounds[0, column] = bounds[1, column] = history[row, BOX + column]
    at = first
    for _ in range(count):
        weight, offset = _weight(history, at, now, reach), history[at, TIME] - now
        share = weight * (spread - offset * moment) / (total * spread - moment**2)
        for column in range(len(box)):
            value = history[at, BOX + column]
            box[column] += share * (value - history[row, BOX + column])
            bounds[0, column] = min(bounds[0, column], value)
            bounds[1, column] = max(bounds[1, column], value)
        at = int(history[at, NEXT])
    for column in range(len(box)):
        box[column] = min(max(box[column], bounds[0, column]), bounds[1, column])


@inline
def _weight(history: np.ndarray, row: float, now: float, reach: float) -> float:
    """Return above 0 for a row within reach, and 0 for any other, or for none."""
    if row < 0:
        return 0.0
    nearness = max(reach - abs(history[int(row), TIME] - now), 0.0)
    return nearness * max(history[int(row), BOX + CONFIDENCE], 0.01)


def forget(tracks: np.ndarray, history: np.ndarray, taken: float) -> int:
    """Return how many rows no frame after the time `taken` needs. Number the rest from 0."""
    old = int(np.searchsorted(history[:, TIME], taken - FILL - STEADY))
    waiting = tracks["next_row"]
    while (is_old := (waiting >= 0) & (waiting < old)).any():
        waiting[is_old] = history[waiting[is_old], NEXT]
    links = history[:, PREVIOUS], history[:, NEXT]
    for rows in (tracks["shown_row"], tracks["next_row"], tracks["last_row"], *links):
        np.maximum(rows - old, -1, out=rows)
    return old
