"""A track: an unbroken run of one person's boxes, from its first box until it is forgotten."""

from typing import Any

import numpy as np

from gpuped.devices.jit import inline
from gpuped.tracking.appearance import LOOK_BYTES
from gpuped.tracking.motion import HEIGHT, X, begin, correct, measure

TRACK = np.dtype(
    [
        (
            "identity",
            "i8",
        ),  # 0 until the track has proved itself, and been looked for among the lost
        ("born", "f8"),  # the time of its first box
        ("seen", "f8"),  # of its last box; −∞ once it has been joined to another
        ("sure", "f8"),  # of its last box that was not faint
        ("evidence", "f8"),  # that it is a person, in seconds of certain boxes
        ("is_proven", "?"),  # by that evidence
        ("is_leaving", "?"),  # the frame, as of its last box
        ("first", "f8", 3),  # the first box's X, TOP and HEIGHT
        ("look_weight", "f8"),  # 0 without pixels
        ("mean_look", "f4", LOOK_BYTES),
        ("shown_row", "i8"),  # in the history: the last that was handed out,
        ("next_row", "i8"),  # the one after that,
        ("last_row", "i8"),  # and the newest; each −1 for none
    ],
    align=True,
)

LOOK_MEMORY = 2.0  # seconds
LEAVING = 0.5  # seconds within which a box that is leaving will have reached the frame's side
SLOW = 0.1  # body heights a second


@inline
def start(track: Any, axes: np.ndarray, box: np.ndarray, time: float) -> None:
    values = measure(box)
    for which in range(3):
        begin(axes[which], which, values[which], values[HEIGHT])
        track.first[which] = values[which]
    track.identity, track.evidence, track.look_weight = 0, 0.0, 0.0
    track.is_proven = track.is_leaving = False
    track.born = track.seen = track.sure = time
    for index in range(LOOK_BYTES):
        track.mean_look[index] = 0
    track.shown_row = track.next_row = track.last_row = -1


@inline
def move(track: Any, axes: np.ndarray, box: np.ndarray, time: float, width: float) -> None:
    """Take in a track's next box, in a frame of that `width`."""
    values, height = measure(box), axes[HEIGHT].at
    for which in range(3):
        correct(axes[which], which, values[which], time - track.seen, height)
    axes[HEIGHT].at = max(axes[HEIGHT].at, 1.0)
    track.seen, speed = time, axes[X].speed
    room = width - box[2] if speed > 0 else box[0]
    track.is_leaving = abs(speed) > SLOW * height and room < LEAVING * abs(speed)


@inline
def remember(track: Any, look: np.ndarray, weight: float) -> None:
    """Blend a look that stands for `weight` seconds into the track's mean."""
    track.look_weight = min(track.look_weight + weight, LOOK_MEMORY)
    share = np.float32(weight / track.look_weight)
    for index in range(LOOK_BYTES):
        track.mean_look[index] += share * (np.float32(look[index]) - track.mean_look[index])
