"""Take a frame's matched boxes into the tracks: move, start, identify and forget them."""

from typing import Any

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.tracking.history import CONFIDENCE, record
from gpuped.tracking.identities import MEMORY, PROOF, find_lost, is_double, join
from gpuped.tracking.motion import FROM_ABOVE, HEIGHT
from gpuped.tracking.tracks import move, remember, start, travel

# Shares of the threshold.
BIRTH = 0.4  # a fainter box starts no track
DOUBT = 0.97  # a fainter box is evidence against a person


# A new person has moved, or else is surer than posters and furniture get.
STEP = 0.25  # body heights
STILL = 0.7  # of the way from the threshold to 1

# What proves a track from above.
SUPPORT = 0.25  # seconds of boxes, each counted by its share of the threshold
GLIMPSE = 0.7  # of the threshold, which one box must reach
FEWEST_BOXES = 5
STRAIGHT = 0.7  # of its path, that must lead away; boxes on clutter hop to and fro
TRAVEL = 0.2  # body heights

# Seconds.
SHORTEST_BOX = 0.04  # that one box stands for
LONGEST_BOX = 0.3
YOUNG_LIFE = 0.5  # without a box, after which a track that has not proved itself is dropped
SPARSE = 1.5  # between frames: from here on, a person may well be in only one


@jit
def advance(
    tracks: np.ndarray,  # with room for a new one for each box
    axes: np.ndarray,
    count: int,
    history: np.ndarray,  # with room for a row for each box
    rows: int,
    boxes: np.ndarray,
    appearances: np.ndarray,
    owners: np.ndarray,  # each box's track, or −1
    serial: int,
    time: float,
    step: float,  # seconds since the frame before
    threshold: float,
    frame: tuple[float, float],  # its width and height
) -> tuple[int, int]:
    """Give each box to its track, or to a new one. Return the new `count` and `rows`."""
    weight, doubt = min(max(step, SHORTEST_BOX), LONGEST_BOX), DOUBT * threshold
    still = doubt if step >= SPARSE else threshold + STILL * (1 - threshold)
    for box in range(len(boxes)):
        index, confidence = owners[box], boxes[box, CONFIDENCE]
        if index >= 0:
            move(tracks[index], axes[index], boxes[box], time, frame)
        elif confidence >= BIRTH * threshold:
            index, count = count, count + 1
            start(tracks[index], axes[index], boxes[box], time)
        else:
            continue
        track = tracks[index]
        track.evidence += weight * (confidence - doubt) / (1 - doubt)
        if confidence >= threshold:
            track.sure = time
            track.is_proven |= (track.evidence >= PROOF and time > track.born) or step >= SPARSE
        track.sureness += weight * (confidence - still)
        track.was_glimpsed |= confidence >= GLIMPSE * threshold
        track.support += weight * confidence / max(threshold, 0.01)
        if boxes[box, 3] < frame[1] - 1:  # or it may be squat only as the frame cuts it off
            track.is_proven |= _is_passing_below(track, axes[index])
        if len(appearances):
            remember(track, appearances[box], weight * max(confidence, 0.01))
        record(track, history, rows, serial, time, boxes[box])
        rows += 1
    return count, rows


@inline
def _is_passing_below(track: Any, axes: np.ndarray) -> bool:
    """From above, people's boxes are few and faint. So are furniture's, but those stay put."""
    if track.slenderness > FROM_ABOVE or not track.was_glimpsed:
        return False
    is_seen = track.support >= SUPPORT and track.boxes >= FEWEST_BOXES
    gone = travel(track, axes)
    is_straight = gone * max(axes[HEIGHT].at, track.first[HEIGHT]) >= STRAIGHT * track.path
    return is_seen and is_straight and gone >= TRAVEL


@jit
def review(
    tracks: np.ndarray,
    axes: np.ndarray,
    history: np.ndarray,
    time: float,
    patience: float,  # the age in seconds at which a proven track is identified
    identities: int,  # given so far
) -> tuple[int, int]:
    """Identify the tracks that are ready, and drop the dead. Return how many of each there are."""
    for index in range(len(tracks)):
        track = tracks[index]
        if track.is_proven and not track.identity and time - track.born >= patience:
            old = find_lost(tracks, axes, index)
            if old >= 0:
                join(tracks, history, old, index)
            elif _is_convincing(track, axes[index]) and not is_double(tracks, axes, index, time):
                identities += 1
                track.identity = identities
    count = 0
    for index in range(len(tracks)):
        if _is_alive(tracks[index], time, patience):
            if count < index:
                tracks[count] = tracks[index]
                for which in range(3):
                    axes[count, which] = axes[index, which]
            count += 1
    return count, identities


@inline
def _is_convincing(track: Any, axes: np.ndarray) -> bool:
    return track.sureness > 0 or travel(track, axes) >= STEP


@inline
def _is_alive(track: Any, time: float, patience: float) -> bool:
    if not track.identity:
        return time - track.seen <= YOUNG_LIFE + patience * track.is_proven
    has_boxes_to_show = track.next_row >= 0
    return time - track.seen <= MEMORY + patience or has_boxes_to_show
