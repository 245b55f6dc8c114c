"""When a person's feet have crossed a line, or entered or left a zone.

Feet that pass a boundary count only once they are clear of it by a margin, so someone who dithers
there counts once. The event is then dated back to the moment that they last passed it.
"""

import math
from typing import Any

import numpy as np

from gpuped.counting.geometry import Point, crossings, distance, holds
from gpuped.devices.jit import inline, jit
from gpuped.tracking.identities import MEMORY

IN, OUT, ENTER, LEAVE = range(4)
EVENT = np.dtype([("time", "f8"), ("person", "i8"), ("place", "i8"), ("kind", "i8")])
PLACE = np.dtype(
    [
        ("first", "i8"),  # its points are those from here
        ("end", "i8"),  # to before here; a zone's last repeats its first
        ("widest_margin", "f8"),  # pixels: a narrow zone needs a narrow one
        ("is_zone", "i8"),
    ]
)
PERSON = np.dtype(
    [
        ("identity", "i8"),
        ("seen", "f8"),
        ("missed", "f8"),  # the time of the first frame since then; ∞ before it
        ("x", "f8"),  # of the feet
        ("y", "f8"),
        ("height", "f8"),  # lately
    ]
)
STANDING = np.dtype(  # of one person with one place
    [
        ("passes", "i8"),  # not yet counted: those inwards, less those outwards
        ("passed", "f8"),  # the time of the last
        ("setback", "f8"),  # the most pixels that the feet have been from the boundary
        ("is_inside", "i8"),  # of a zone, as counted
    ]
)

MARGIN = 0.15  # body heights
STAY = 1.5  # seconds within the margin of a zone's edge, on one side of it, that count too
FORGET = MEMORY + 0.5  # seconds unseen, after which a person has gone
PARTLY_HIDDEN = 0.75  # a box under this share of a person's height does not show their feet
HEIGHT_MEMORY = 1.0  # seconds
INSET = 0.01  # of the frame: feet stay this far in, so within a place drawn to its edge


@jit
def observe(
    people: np.ndarray,  # in order of identity, with room for every box
    standings: np.ndarray,  # (people, places)
    count: int,
    places: np.ndarray,
    points: np.ndarray,
    xyxy: np.ndarray,
    identities: np.ndarray,
    time: float,
    forget: float,
    frame_height: float,
    frame_width: float,
    heat: np.ndarray,  # seconds that feet have spent in each cell of the frame
    events: np.ndarray,  # out: room for two for each person and place
) -> tuple[int, int]:
    """Move people to their boxes, and end those who have gone. Return `count` and the events'."""
    written = 0
    for box in range(len(xyxy)):
        if identities[box] < 0:  # as other trackers mark a box with no track
            continue
        top, bottom = xyxy[box, 1], xyxy[box, 3]
        x, y = _inset((xyxy[box, 0] + xyxy[box, 2]) / 2, frame_width), _inset(bottom, frame_height)
        height = max(bottom - top, 1.0)
        index = _index_of(people, count, identities[box])
        if index == count or people[index].identity != identities[box]:
            for later in range(count, index, -1):
                _copy(people, standings, later - 1, later)
            count += 1
            _arrive(people[index], standings[index], identities[box], (x, y), height, time)
        person = people[index]
        if height < PARTLY_HIDDEN * person.height and top > 1:
            y = max(y, person.y)
        for place in range(len(places)):
            standing = standings[index, place]
            if _step(person, standing, places[place], points, (x, y), time):
                written = _count(person, standing, places, place, events, written)
        _warm(heat, heat.shape[0] / frame_height, person, x, y, time)
        person.height += (height - person.height) * min((time - person.seen) / HEIGHT_MEMORY, 1.0)
        person.x, person.y, person.seen, person.missed = x, y, time, math.inf
    kept = 0
    for index in range(count):
        person = people[index]
        if person.seen < time:
            person.missed = min(person.missed, time)
        if time - person.seen > forget:
            written = _depart(person, standings[index], places, points, time, events, written)
        else:
            _copy(people, standings, index, kept)
            kept += 1
    return kept, written


@inline
def _inset(value: float, length: float) -> float:
    return min(max(value, INSET * length), (1 - INSET) * length)


@inline
def _index_of(people: np.ndarray, count: int, identity: int) -> int:
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        if people[middle].identity < identity:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _copy(people: np.ndarray, standings: np.ndarray, source: int, target: int) -> None:
    if source != target:
        people[target] = people[source]
        for place in range(standings.shape[1]):
            standings[target, place] = standings[source, place]


@inline
def _arrive(
    person: Any, standings: np.ndarray, identity: int, feet: Point, height: float, time: float
) -> None:
    person.identity, person.height, person.seen = identity, height, time
    person.x, person.y = feet
    for standing in standings:
        standing.passes, standing.passed, standing.setback, standing.is_inside = 0, time, 0.0, 0


@inline
def _step(
    person: Any, standing: Any, place: Any, points: np.ndarray, feet: Point, time: float
) -> bool:
    """Note the edges between a person's last place and `feet`. Return whether to count them now."""
    outline, last = points[place.first : place.end], (person.x, person.y)
    clearance = distance(outline, feet)
    if place.is_zone:  # someone who is first seen inside has passed in too
        passes = holds(outline, feet) - standing.is_inside - standing.passes
    else:
        passes = crossings(outline, last, feet)
    if passes:
        before = distance(outline, last)
        share = before / (before + clearance) if 0 < before < math.inf else 0.0
        standing.passed = person.seen + share * (time - person.seen)
        standing.passes += passes
    if not standing.passes:
        standing.setback = max(standing.setback, clearance)
        return False
    has_stayed = place.is_zone and time - standing.passed >= STAY
    return has_stayed or clearance >= min(MARGIN * person.height, place.widest_margin)


@inline
def _count(
    person: Any, standing: Any, places: np.ndarray, place: int, events: np.ndarray, written: int
) -> int:
    is_inward = standing.passes > 0
    if places[place].is_zone:
        kind, standing.is_inside = (ENTER if is_inward else LEAVE), is_inward
    else:
        kind = IN if is_inward else OUT
    event = events[written]
    event.time, event.person = standing.passed, person.identity
    event.place, event.kind = place, kind
    standing.passes = 0
    return written + 1


@inline
def _depart(
    person: Any,
    standings: np.ndarray,
    places: np.ndarray,
    points: np.ndarray,
    time: float,
    events: np.ndarray,
    written: int,
) -> int:
    """End a person's visits, and count a line that they had only just crossed, as at a door."""
    for place in range(len(places)):
        standing = standings[place]
        if places[place].is_zone:
            if standing.is_inside and not standing.passes:
                standing.passes, standing.passed = -1, min(person.missed, time)
            is_counted = standing.passes < 0
        else:
            outline = points[places[place].first : places[place].end]
            walked = standing.setback + distance(outline, (person.x, person.y))
            is_counted = standing.passes != 0 and walked >= MARGIN * person.height
        if is_counted:
            written = _count(person, standing, places, place, events, written)
    return written


@inline
def _warm(heat: np.ndarray, scale: float, person: Any, x: float, y: float, time: float) -> None:
    """Spread the time since a person was last seen along their path."""
    across, down = (x - person.x) * scale, (y - person.y) * scale
    steps = min(max(int(abs(across) + abs(down)), 0) + 1, heat.shape[1])
    for step in range(steps):
        back = step / steps
        row, column = int(y * scale - back * down), int(x * scale - back * across)
        if 0 <= row < heat.shape[0] and 0 <= column < heat.shape[1]:
            heat[row, column] += (time - person.seen) / steps
