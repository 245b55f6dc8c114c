"""A track: an unbroken run of one person's boxes, from its first box until it is forgotten."""

import math
from typing import Any

import numpy as np

from gpuped.devices.jit import inline
from gpuped.tracking.appearance import APPEARANCE_BYTES
from gpuped.tracking.motion import HEIGHT, LOOSER, TOP, X, begin, correct, measure, squatness

TRACK = np.dtype(
    [
        ("identity", "i8"),  # 0 until it has proved itself, and been looked for among the lost
        ("born", "f8"),  # the time of its first box
        ("seen", "f8"),  # of its last box; −∞ once it has been joined to another
        ("sure", "f8"),  # of its last box that was not faint
        ("evidence", "f8"),  # that it is a person, in seconds of certain boxes
        ("support", "f8"),  # the same, in seconds of boxes at the threshold, with none against
        ("sureness", "f8"),  # above 0 if its boxes are sure enough even for one that stands still
        ("was_glimpsed", "?"),  # in a box that was not very faint
        ("boxes", "i8"),
        ("path", "f8"),  # pixels that its middle has moved, to and fro
        ("is_proven", "?"),  # by that evidence
        ("is_leaving", "?"),  # the frame, as of its last box
        ("first", "f8", 3),  # the first box's X, TOP and HEIGHT
        ("slenderness", "f8"),  # its boxes' height over their width, lately
        ("appearance_weight", "f8"),  # 0 without pixels
        ("mean_appearance", "f4", APPEARANCE_BYTES),
        ("shown_row", "i8"),  # in the history: the last that was handed out,
        ("next_row", "i8"),  # the one after that,
        ("last_row", "i8"),  # and the newest; each −1 for none
    ],
    align=True,
)

APPEARANCE_MEMORY = 2.0  # seconds
SHAPE_MEMORY = 0.5  # seconds
LEAVING = 0.5  # seconds within which a box that is leaving will have reached the frame's edge
SLOW = 0.1  # body heights a second, across
BRISK = 0.5  # the same, up or down, where people stay long in view with a part cut off


@inline
def unit(track: Any, which: int, height: float) -> float:
    """Return the length, for a box of this height, in which one axis's motion is measured."""
    return height * (1 + LOOSER[which] * squatness(track.slenderness))


@inline
def start(track: Any, axes: np.ndarray, box: np.ndarray, time: float) -> None:
    values = measure(box)
    track.slenderness = values[HEIGHT] / max(box[2] - box[0], 1.0)
    for which in range(3):
        begin(axes[which], which, values[which], unit(track, which, values[HEIGHT]))
        track.first[which] = values[which]
    track.identity, track.evidence, track.appearance_weight = 0, 0.0, 0.0
    track.is_proven = track.is_leaving = track.was_glimpsed = False
    track.support = track.sureness = track.path = 0.0
    track.boxes = 1
    track.born = track.seen = track.sure = time
    for index in range(APPEARANCE_BYTES):
        track.mean_appearance[index] = 0
    track.shown_row = track.next_row = track.last_row = -1


@inline
def move(
    track: Any, axes: np.ndarray, box: np.ndarray, time: float, frame: tuple[float, float]
) -> None:
    """Take in a track's next box, in a frame of that width and height."""
    values, height = measure(box), axes[HEIGHT].at
    x, y = axes[X].at, axes[TOP].at + height / 2
    for which in range(3):
        correct(axes[which], which, values[which], time - track.seen, unit(track, which, height))
    slenderness = values[HEIGHT] / max(box[2] - box[0], 1.0)
    share = min((time - track.seen) / SHAPE_MEMORY, 1.0)
    track.slenderness += share * (slenderness - track.slenderness)
    axes[HEIGHT].at = max(axes[HEIGHT].at, 1.0)
    track.path += math.hypot(axes[X].at - x, axes[TOP].at + axes[HEIGHT].at / 2 - y)
    track.boxes += 1
    track.seen, track.is_leaving = time, False
    for which in (X, TOP):
        speed = axes[which].speed
        room = frame[which] - box[which + 2] if speed > 0 else box[which]
        least = SLOW if which == X else BRISK
        track.is_leaving |= abs(speed) > least * height and room < LEAVING * abs(speed)


@inline
def travel(track: Any, axes: np.ndarray) -> float:
    """Return how far a track's middle is from its first box's, in body heights."""
    first, height = track.first, axes[HEIGHT].at
    down = axes[TOP].at + height / 2 - (first[TOP] + first[HEIGHT] / 2)
    return math.hypot(axes[X].at - first[X], down) / max(height, first[HEIGHT])


@inline
def remember(track: Any, appearance: np.ndarray, weight: float) -> None:
    """Blend an appearance that stands for `weight` seconds into the track's mean."""
    track.appearance_weight = min(track.appearance_weight + weight, APPEARANCE_MEMORY)
    share = np.float32(weight / track.appearance_weight)
    for index in range(APPEARANCE_BYTES):
        track.mean_appearance[index] += share * (
            np.float32(appearance[index]) - track.mean_appearance[index]
        )
