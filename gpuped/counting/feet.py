"""Where a person's feet are, and where they are going, from boxes that may not show them."""

import math
from typing import Any

import numpy as np

from gpuped.counting.geometry import Point
from gpuped.devices.jit import inline
from gpuped.tracking.motion import squatness

PERSON = np.dtype(
    [
        ("identity", "i8"),
        ("born", "f8"),  # the time of their first box
        ("appeared", "f8"),  # of the first since they last vanished
        ("seen", "f8"),  # of their last
        ("missed", "f8"),  # of the first frame since then; ∞ before it
        ("confidence", "f8"),  # of their last box
        ("box", "f8", 4),
        ("entry_box", "f8", 4),  # the one with which they appeared
        ("x", "f8"),  # of the feet
        ("y", "f8"),
        ("pace", "f8", 2),  # of the box's middle, lately, in pixels a second
        ("height", "f8"),  # lately, with any legs that are hidden
        ("width", "f8"),
        ("slenderness", "f8"),  # height over width, in full view
        ("spot", "f8", 3),  # the box's middle and height, lately
        ("first_spot", "f8", 3),  # the same, in their first moments
        ("boxes", "i8"),  # so far
        ("has_moved", "i8"),  # ever
        ("steps", "i8"),  # from box to box, since they appeared
        ("path", "f8"),  # their length in all,
        ("longest_step", "f8"),  # and the longest's
        ("has_origin", "i8"),  # the steps before they appeared have been noted
        ("has_vanished", "i8"),
        ("exit", "f8", 4),  # where they last vanished, and where they may have walked on to
        ("exited", "f8"),  # when; NaN if they never have
    ]
)
VIEW = np.dtype(  # of the camera
    [
        ("slenderness", "f8"),  # the mean of those who have walked by
        ("seconds", "f8"),  # of walking behind that mean, times the share of the frame's height
    ]
)

INSET = 0.01  # of the frame: feet stay this far in, so within a place drawn to its edge
PARTLY_HIDDEN = 0.75  # a box under this share of a person's height does not show their feet
MOVED = 0.2  # body heights from where they were first seen; a false box does not get so far
STRAIGHT = 0.7  # of a path, that must lead away; and of that, the most in one step
GROWN = 1.4  # times their first height, or the inverse, for someone who comes straight on
WALKING = 0.25  # body heights a second, from which someone is taken to walk on while unseen

# Seconds.
PACE_MEMORY, SIZE_MEMORY, SHAPE_MEMORY = 0.3, 1.0, 3.0
VIEW_MEMORY, KNOWN_VIEW = 120.0, 0.3
STEADYING = 0.2  # over which feet are averaged from above, where boxes jump about
UNSEEN_WALK = 0.3  # for which they walk on; a doorpost hides them before their feet are past it
BOX_TO_EDGE, FEET_TO_EDGE = 0.5, 1.5  # within which these reach the frame's edge as someone leaves


@inline
def arrive(
    person: Any, identity: int, box: np.ndarray, time: float, frame: Point, view: Any
) -> None:
    """Start a person at their first box. `frame` is its width and height."""
    person.identity, person.born, person.seen, person.exited = identity, time, time, math.nan
    person.boxes = person.has_moved = 0
    person.has_vanished = 1  # so that `follow` has them appear
    person.width, person.height = _sides(box)
    person.slenderness = person.height / person.width
    person.x, person.y = foot_of(person, box, frame, view)


@inline
def feet_in(person: Any, box: np.ndarray, time: float, frame: Point, view: Any) -> Point:
    """Return where a person stands, given their next box.

    If it has shrunk from below, as behind a low wall, the feet are a body's height under its top.
    """
    x, y = foot_of(person, box, frame, view)
    from_above = _from_above(person, box, frame, view)
    if from_above:
        lag = from_above * math.exp((person.seen - time) / STEADYING)
        return x + lag * (person.x - x), y + lag * (person.y - y)
    if box[3] - box[1] < PARTLY_HIDDEN * person.height and box[1] > 1:
        y = max(y, min(box[1] + person.height, person.y))
    return x, y


@inline
def follow(person: Any, box: np.ndarray, feet: Point, time: float, frame: Point) -> None:
    """Take in a person's next box."""
    elapsed, (width, height) = time - person.seen, _sides(box)
    person.boxes += 1
    if person.has_vanished:
        person.appeared, person.steps, person.has_origin = time, 0, 0
        person.pace[0] = person.pace[1] = person.path = person.longest_step = 0.0
        for edge in range(4):
            person.entry_box[edge] = box[edge]
    elif elapsed > 0:
        person.steps += 1
        weight = max(min(elapsed / PACE_MEMORY, 1.0), 1 / person.steps)
        for axis in range(2):
            speed = (_middle(box, axis) - _middle(person.box, axis)) / elapsed
            person.pace[axis] += weight * (speed - person.pace[axis])
        if not person.has_moved:
            _note_step(person, box, height)
    if not person.has_moved:
        _note_spot(person, box, elapsed, time)
    _note_size(person, box, width, height, elapsed, frame)
    for edge in range(4):
        person.box[edge] = box[edge]
    person.x, person.y = feet
    person.seen, person.missed, person.has_vanished = time, math.inf, 0


@inline
def _note_step(person: Any, box: np.ndarray, height: float) -> None:
    """A few steps in one direction show a walker sooner than a mean can. One jump does not."""
    step, net = _apart(person.box, box), _apart(person.entry_box, box)
    person.path, person.longest_step = person.path + step, max(person.longest_step, step)
    is_straight = net >= STRAIGHT * person.path and person.longest_step <= STRAIGHT * net
    person.has_moved |= is_straight and net >= MOVED * height


@inline
def _apart(box: np.ndarray, other: np.ndarray) -> float:
    return _length(_middle(box, 0) - _middle(other, 0), _middle(box, 1) - _middle(other, 1))


@inline
def _note_spot(person: Any, box: np.ndarray, elapsed: float, time: float) -> None:
    """Compare means of boxes, as single ones jump about even on a thing that stands still."""
    weight = max(min(elapsed / SIZE_MEMORY, 1.0), 1 / person.boxes)
    values = _middle(box, 0), _middle(box, 1), _sides(box)[1]
    for which in range(3):
        person.spot[which] += weight * (values[which] - person.spot[which])
        if time - person.born <= PACE_MEMORY / 2:
            person.first_spot[which] = person.spot[which]
    spot, first = person.spot, person.first_spot
    taller, shorter = max(spot[2], first[2]), min(spot[2], first[2])
    has_walked = _length(spot[0] - first[0], spot[1] - first[1]) >= MOVED * taller
    person.has_moved |= has_walked or taller >= GROWN * shorter


@inline
def _note_size(
    person: Any, box: np.ndarray, width: float, height: float, elapsed: float, frame: Point
) -> None:
    """Someone who walks away gets narrower too. Someone whose legs are hidden does not."""
    person.width += (width - person.width) * min(elapsed / SIZE_MEMORY, 1.0)
    full_height = person.slenderness * person.width
    if height < PARTLY_HIDDEN * full_height and box[1] > 1:
        height = max(height, min(full_height, person.height))
    elif box[0] > 1 and box[2] < frame[0] - 1:
        person.slenderness += (height / width - person.slenderness) * min(elapsed / SHAPE_MEMORY, 1)
    person.height += (height - person.height) * min(elapsed / SIZE_MEMORY, 1.0)


@inline
def walked_on(feet: Point, box: np.ndarray, pace: Point, height: float, frame: Point) -> Point:
    """Return where feet get to unseen: a step further, or out of the frame if they are leaving it.

    The middle of a box that the frame cuts off moves half as fast, and never reaches its edge.
    """
    seconds = UNSEEN_WALK if _length(pace[0], pace[1]) >= WALKING * height else 0.0
    for axis in range(2):
        speed, is_forward = abs(pace[axis]), pace[axis] > 0
        box_room = frame[axis] - box[axis + 2] if is_forward else box[axis]
        feet_room = frame[axis] - feet[axis] if is_forward else feet[axis]
        is_near = box_room < BOX_TO_EDGE * speed and feet_room < FEET_TO_EDGE * speed
        if is_near and speed >= WALKING * height / 2:
            seconds = max(seconds, feet_room / speed)
    return _inset((feet[0] + seconds * pace[0], feet[1] + seconds * pace[1]), frame)


@inline
def foot_of(person: Any, box: np.ndarray, frame: Point, view: Any) -> Point:
    """Return the middle of a box's bottom; from above, the middle of the box."""
    rise = _from_above(person, box, frame, view) * (box[3] - box[1]) / 2
    return _inset((_middle(box, 0), box[3] - rise), frame)


@inline
def _from_above(person: Any, box: np.ndarray, frame: Point, view: Any) -> float:
    """Return from 0 to 1. Someone who sits is squat too, so the camera's walkers must agree."""
    if view.seconds >= KNOWN_VIEW:  # then a box that changes its shape does not move the feet
        return squatness(view.slenderness)
    width, height = _sides(box)
    if view.seconds:
        return squatness(max(view.slenderness, min(person.slenderness, height / width)))
    return 0.0 if _is_cut_below(box, frame) else squatness(person.slenderness)


@inline
def note_view(view: Any, person: Any, box: np.ndarray, seconds: float, frame: Point) -> None:
    """Learn from a walker's box how steeply the camera looks down."""
    is_walking = _length(person.pace[0], person.pace[1]) >= WALKING * person.height
    if seconds > 0 and is_walking and not _is_cut_below(box, frame):
        weight = min(seconds, PACE_MEMORY) * person.height / frame[1]  # small boxes may be of limbs
        view.seconds = min(view.seconds + weight, VIEW_MEMORY)
        view.slenderness += (
            (person.height / person.width - view.slenderness) * weight / view.seconds
        )


@inline
def _is_cut_below(box: np.ndarray, frame: Point) -> bool:
    return box[3] > (1 - INSET) * frame[1]


@inline
def _inset(point: Point, frame: Point) -> Point:
    return (
        min(max(point[0], INSET * frame[0]), (1 - INSET) * frame[0]),
        min(max(point[1], INSET * frame[1]), (1 - INSET) * frame[1]),
    )


@inline
def _length(across: float, down: float) -> float:
    return math.sqrt(across**2 + down**2)  # several times as fast as `math.hypot`


@inline
def _middle(box: np.ndarray, axis: int) -> float:
    return (box[axis] + box[axis + 2]) / 2


@inline
def _sides(box: np.ndarray) -> tuple[float, float]:
    return max(box[2] - box[0], 1.0), max(box[3] - box[1], 1.0)
