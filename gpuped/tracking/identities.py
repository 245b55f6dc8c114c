"""Who a young track is: someone who was lost nearby, or someone new.

That is decided once for the track, when its speed and its mean appearance are known. They tell
people apart after an occlusion far better than a first, half-hidden box does.
"""

import math

import numpy as np

from gpuped.devices.jit import inline
from gpuped.tracking.appearance import likeness
from gpuped.tracking.history import NEXT, TIME, extend
from gpuped.tracking.motion import HEIGHT, TOP, X, bridge
from gpuped.tracking.tracks import unit

MEMORY = 8.0  # seconds for which a lost person can be found again
OVERLAP = 0.5  # seconds for which a person may have had both tracks
PROOF = 0.3  # the evidence that makes a track a person
SAME_HEAD = 0.1  # body heights between the tops of two boxes
RETURN = 8.0  # taken off for someone who was walking out of the frame


@inline
def find_lost(tracks: np.ndarray, axes: np.ndarray, young: int) -> int:
    """Return the track that a young one continues, or −1. It yields to a better claim."""
    best, best_gain = -1, 0.0
    for old in range(len(tracks)):
        gain = _gain(tracks, axes, old, young)
        if gain > best_gain and not _is_claimed(tracks, axes, old, gain):
            best, best_gain = old, gain
    return best


@inline
def is_double(tracks: np.ndarray, axes: np.ndarray, young: int, time: float) -> bool:
    """Tell whether a young track has the head of someone known, as a second box on them has."""
    own = axes[young]
    for old in range(len(tracks)):
        if tracks[old].identity and time - tracks[old].seen <= OVERLAP:
            other = axes[old]
            apart = math.hypot(other[X].at - own[X].at, other[TOP].at - own[TOP].at)
            if apart < SAME_HEAD * min(other[HEIGHT].at, own[HEIGHT].at):
                return True
    return False


@inline
def _is_claimed(tracks: np.ndarray, axes: np.ndarray, old: int, gain: float) -> bool:
    for rival in range(len(tracks)):
        is_young = not tracks[rival].identity and tracks[rival].evidence >= PROOF / 2
        if is_young and _gain(tracks, axes, old, rival) > gain:
            return True
    return False


@inline
def _gain(tracks: np.ndarray, axes: np.ndarray, old: int, young: int) -> float:
    lost, found = tracks[old], tracks[young]
    gap = found.born - lost.seen
    if not (lost.identity and -OVERLAP < gap <= MEMORY and lost.seen < found.seen):
        return -math.inf
    height = (axes[old, HEIGHT].at + axes[young, HEIGHT].at) / 2
    gain = -RETURN if lost.is_leaving and gap > 0 else 0.0
    for which in range(3):
        gain += bridge(
            axes[old, which],
            axes[young, which],
            which,
            found.first[which],
            gap,
            height,
            unit(lost, which, height),
        )
    if lost.appearance_weight and found.appearance_weight:
        gain += likeness(lost.mean_appearance, found.mean_appearance)
    return gain


@inline
def join(tracks: np.ndarray, history: np.ndarray, old: int, young: int) -> None:
    """Give a young track an old one's identity and boxes, and end the old one."""
    lost, found = tracks[old], tracks[young]
    first = found.next_row
    while first >= 0 and history[first, TIME] <= lost.seen:
        first = int(history[first, NEXT])
    if first >= 0:
        extend(lost, history, first, found.last_row)
    found.identity, found.shown_row, found.next_row = lost.identity, lost.shown_row, lost.next_row
    weight = lost.appearance_weight + found.appearance_weight
    if weight:
        share = lost.appearance_weight / weight
        for index in range(len(found.mean_appearance)):
            found.mean_appearance[index] += share * (
                lost.mean_appearance[index] - found.mean_appearance[index]
            )
        found.appearance_weight = weight
    lost.identity, lost.is_proven, lost.seen = 0, False, -math.inf
