"""When a person's feet have crossed a line, or entered or left a zone.

Feet that pass a boundary count only once they are clear of it by a margin, so someone who dithers
there counts once. The event is then dated back to the moment that they last passed it.
Someone who appears or vanishes at a walk is taken to have walked a little further, unseen.
"""

import math
from typing import Any

import numpy as np

from gpuped.counting.feet import PACE_MEMORY, arrive, feet_in, follow, foot_of, note_view, walked_on
from gpuped.counting.geometry import Point, crossings, distance, holds
from gpuped.devices.jit import inline, jit
from gpuped.tracking.identities import MEMORY

IN, OUT, ENTER, LEAVE = range(4)
TIME, IDENTITY, CORNERS, CONFIDENCE = 0, 1, 2, 6  # the columns of a sighting
EVENT = np.dtype([("time", "f8"), ("person", "i8"), ("place", "i8"), ("kind", "i8")])
PLACE = np.dtype(
    [
        ("first", "i8"),  # its points are those from here
        ("end", "i8"),  # to before here; a zone's last repeats its first
        ("widest_margin", "f8"),  # pixels: a narrow zone needs a narrow one
        ("is_zone", "i8"),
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
VANISH = 1.0  # seconds unseen, after which a line that they had only just crossed counts


@jit
def observe(
    people: np.ndarray,  # in order of identity, with room for every box
    standings: np.ndarray,  # (people, places)
    count: int,
    places: np.ndarray,
    points: np.ndarray,
    sightings: np.ndarray,  # (boxes, 7): each person's in order of time
    time: float,
    began: float,  # the time of the first frame
    forget: float,  # below 0 as the footage ends
    frame: Point,  # its width and height
    views: np.ndarray,  # one VIEW
    heat: np.ndarray,  # seconds that feet have spent in each cell of the frame
    events: np.ndarray,  # out: room for three for each person or box, and place
) -> tuple[int, int]:
    """Move people to their boxes, and end those who have gone. Return `count` and the events'."""
    written, view = 0, views[0]
    for sighting in sightings:
        identity, seen, box = int(sighting[IDENTITY]), sighting[TIME], sighting[CORNERS:CONFIDENCE]
        if identity < 0:  # as other trackers mark a box with no track
            continue
        index = _index_of(people, count, identity)
        if index == count or people[index].identity != identity:
            for later in range(count, index, -1):
                _copy(people, standings, later - 1, later)
            count += 1
            arrive(people[index], identity, box, seen, frame, view)
            for standing in standings[index]:
                standing.passes, standing.passed = 0, seen
                standing.setback, standing.is_inside = 0.0, 0
        elif seen < people[index].seen or (people[index].confidence and not sighting[CONFIDENCE]):
            continue  # a box that only fills a gap would hide that they had vanished
        person = people[index]
        last, last_seen, feet = (
            (person.x, person.y),
            person.seen,
            feet_in(person, box, seen, frame, view),
        )
        follow(person, box, feet, seen, frame)
        note_view(view, person, box, seen - last_seen, frame)
        person.confidence = sighting[CONFIDENCE]
        _warm(heat, heat.shape[0] / frame[1], last, feet, seen - last_seen)
        if person.appeared <= began:  # it is the footage that begins, and not their showing
            person.has_origin = 1
        if not person.has_origin and seen - person.appeared >= PACE_MEMORY:
            written = _trace(person, standings[index], places, points, frame, view, events, written)
        for place in range(len(places)):
            standing = standings[index, place]
            if _step(person, standing, places[place], points, last, last_seen):
                written = _count(person, standing, places, place, events, written)
    kept = 0
    for index in range(count):
        person, own = people[index], standings[index]
        if person.seen < time:
            person.missed = min(person.missed, time)
        has_gone = time - person.seen > forget
        if not person.has_vanished and (has_gone or time - person.seen >= VANISH):
            _vanish(person, forget > 0 or person.missed < time, frame)
            written = _settle_lines(person, own, places, points, events, written)
        if has_gone:
            written = _depart(person, own, places, points, time, events, written)
        else:
            _copy(people, standings, index, kept)
            kept += 1
    return kept, written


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
def _step(
    person: Any, standing: Any, place: Any, points: np.ndarray, last: Point, last_seen: float
) -> bool:
    """Note the edges that a person has passed since `last`. Return whether to count them now."""
    outline, feet = points[place.first : place.end], (person.x, person.y)
    clearance = distance(outline, feet)
    if place.is_zone:  # someone who is first seen inside has passed in too
        passes = holds(outline, feet) - standing.is_inside - standing.passes
    else:
        passes = crossings(outline, last, feet)
    if passes:
        standing.passed = last_seen + _share(outline, last, feet) * (person.seen - last_seen)
        standing.passes += passes
    if not standing.passes:
        standing.setback = max(standing.setback, clearance)
        return False
    if place.is_zone and not person.has_moved:
        return False
    has_stayed = place.is_zone and person.seen - standing.passed >= STAY
    return has_stayed or clearance >= min(MARGIN * person.height, place.widest_margin)


@inline
def _share(outline: np.ndarray, last: Point, feet: Point) -> float:
    """Return how far along a step it meets the outline."""
    before = distance(outline, last)
    return before / (before + distance(outline, feet)) if 0 < before < math.inf else 0.0


@inline
def _trace(
    person: Any,
    standings: np.ndarray,
    places: np.ndarray,
    points: np.ndarray,
    frame: Point,
    view: Any,
    events: np.ndarray,
    written: int,
) -> int:
    """Once the pace of someone who has appeared is known, note the lines that they came over.

    If they had vanished before, that holds only for a line that they were then about to cross.
    """
    person.has_origin, has_returned = 1, not math.isnan(person.exited)
    entry, backwards = (
        foot_of(person, person.entry_box, frame, view),
        (-person.pace[0], -person.pace[1]),
    )
    origin = walked_on(entry, person.entry_box, backwards, person.height, frame)
    for place in range(len(places)):
        outline, standing = points[places[place].first : places[place].end], standings[place]
        passes = 0 if places[place].is_zone else crossings(outline, origin, entry)
        if not passes or (has_returned and _exit_passes(person, outline) != -passes):
            continue
        if has_returned:
            _write(events[written], person.exited, person, place, OUT if passes > 0 else IN)
            written += 1
        standing.passes, standing.passed = standing.passes + passes, person.appeared
        standing.setback = max(standing.setback, distance(outline, origin))
    return written


@inline
def _vanish(person: Any, is_lost: bool, frame: Point) -> None:
    """Note where someone went out of sight. They walk on, unless it is the footage that ends."""
    onward = feet = person.x, person.y
    if is_lost and person.has_moved:
        onward = walked_on(feet, person.box, (person.pace[0], person.pace[1]), person.height, frame)
    person.exit[0], person.exit[1], person.exit[2], person.exit[3] = *feet, *onward
    person.has_vanished, person.exited = 1, person.seen


@inline
def _exit_passes(person: Any, outline: np.ndarray) -> int:
    return crossings(outline, (person.exit[0], person.exit[1]), (person.exit[2], person.exit[3]))


@inline
def _settle_lines(
    person: Any,
    standings: np.ndarray,
    places: np.ndarray,
    points: np.ndarray,
    events: np.ndarray,
    written: int,
) -> int:
    """Count a line that someone had only just crossed as they vanished, as at a door."""
    for place in range(len(places)):
        outline, standing = points[places[place].first : places[place].end], standings[place]
        if standing.passes and person.has_moved and not places[place].is_zone:
            walked = standing.setback + distance(outline, (person.x, person.y))
            if walked >= MARGIN * person.height:
                written = _count(person, standing, places, place, events, written)
                standing.setback = 0.0
    return written


@inline
def _count(
    person: Any, standing: Any, places: np.ndarray, place: int, events: np.ndarray, written: int
) -> int:
    is_inward = standing.passes > 0
    if places[place].is_zone:
        kind, standing.is_inside = (ENTER if is_inward else LEAVE), is_inward
    else:
        kind = IN if is_inward else OUT
    _write(events[written], standing.passed, person, place, kind)
    standing.passes = 0
    return written + 1


@inline
def _write(event: Any, time: float, person: Any, place: int, kind: int) -> None:
    event.time, event.person, event.place, event.kind = time, person.identity, place, kind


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
    """End the visits of someone who has gone for good, and let them take their unseen steps."""
    for place in range(len(places)):
        outline, standing = points[places[place].first : places[place].end], standings[place]
        if standing.is_inside:
            if not standing.passes:
                standing.passes, standing.passed = -1, min(person.missed, time)
            written = _count(person, standing, places, place, events, written)
        elif not places[place].is_zone and _exit_passes(person, outline):
            standing.passes, standing.passed = (
                standing.passes + _exit_passes(person, outline),
                person.exited,
            )
    person.x, person.y = person.exit[2], person.exit[3]
    return _settle_lines(person, standings, places, points, events, written)


@inline
def _warm(heat: np.ndarray, scale: float, last: Point, feet: Point, seconds: float) -> None:
    """Spread the time since a person was last seen along their path."""
    across, down = (feet[0] - last[0]) * scale, (feet[1] - last[1]) * scale
    steps = min(max(int(abs(across) + abs(down)), 0) + 1, heat.shape[1])
    for step in range(steps):
        back = step / steps
        row, column = int(feet[1] * scale - back * down), int(feet[0] * scale - back * across)
        if 0 <= row < heat.shape[0] and 0 <= column < heat.shape[1]:
            heat[row, column] += seconds / steps
