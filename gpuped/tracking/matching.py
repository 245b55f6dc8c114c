"""Which box continues which track."""

import math

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.tracking.appearance import likeness
from gpuped.tracking.motion import FROM_ABOVE, HEIGHT, TOP, X, expect, fit, measure, squatness
from gpuped.tracking.tracks import unit

PAIR = np.dtype([("track", "i8"), ("box", "i8"), ("gain", "f8")])
CHOICES = 4  # the most boxes that one track may choose from

FAINTEST = 0.3  # of the threshold: the least confidence of a box that is of any use
FOLLOW = 1.0  # seconds without a box after which only `identities` can find a person again
REACH = 5.0  # standard deviations within which boxes are tried
SQUAT_MATCH = (
    2.0  # a pair's bonus from above, where boxes jump about and few people are near each other
)
UNLIKE = 3.0  # the most that appearances take off, so that a track outlasts a change of light
YOUNG = 0.4  # the share of its gain that a track gets while it may not be a person
BEHIND = 0.5  # body heights back along their path, past which a box is not a leaver's
NESTED = 0.6  # of the smaller of two boxes, that they share
BYSTANDER = 0.15  # of a squat box's area; a smaller one in it is of someone further off
UNSURE = 3.0  # seconds for which faint boxes keep a person that they do not look like


@jit
def silence_second_boxes(boxes: np.ndarray) -> None:
    """Give a confidence of −1 to a box that is nested with a surer one, if either is squat.

    A squat box is of someone seen from above, who hides nobody, or else of a part of someone.
    """
    for squat in boxes:
        if squat[3] - squat[1] > FROM_ABOVE * (squat[2] - squat[0]):
            continue
        for other in boxes:
            across = min(squat[2], other[2]) - max(squat[0], other[0])
            down = min(squat[3], other[3]) - max(squat[1], other[1])
            if min(across, down, squat[4], other[4]) <= 0:
                continue
            if across * down < NESTED * min(_area(squat), _area(other)):
                continue
            if squat[4] < other[4]:
                squat[4] = -1
            elif other[4] < squat[4] and _area(other) > BYSTANDER * _area(squat):
                other[4] = -1


@inline
def _area(box: np.ndarray) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@jit
def list_pairs(
    tracks: np.ndarray,
    axes: np.ndarray,  # (tracks, 3)
    boxes: np.ndarray,  # (N, 5 or more): corners and confidence
    appearances: np.ndarray,  # (N, APPEARANCE_BYTES), or no rows
    order: np.ndarray,  # the boxes by their middles, from left to right
    time: float,
    before: float,  # the time of the frame before
    threshold: float,
    pairs: np.ndarray,  # out: room for CHOICES for each track
) -> int:
    """List the pairs that are better than no match, track by track. Return how many."""
    count = 0
    for index in range(len(tracks)):
        track, first = tracks[index], count
        elapsed, height = time - track.seen, axes[index, HEIGHT].at
        if before - track.seen > FOLLOW:
            continue
        units = unit(track, X, height), unit(track, TOP, height), unit(track, HEIGHT, height)
        x, x_variance = expect(axes[index, X], X, elapsed, units[X])
        top, top_variance = expect(axes[index, TOP], TOP, elapsed, units[TOP])
        tall, tall_variance = expect(axes[index, HEIGHT], HEIGHT, elapsed, units[HEIGHT])
        reach = REACH * math.sqrt(x_variance)
        for place in range(_first_from(boxes, order, x - reach), len(order)):
            box = order[place]
            box_x, box_top, box_height = measure(boxes[box])
            if box_x > x + reach:
                break
            is_level = abs(box_top - top) <= height / 2 + REACH * math.sqrt(top_variance)
            if not is_level or boxes[box, 4] < FAINTEST * threshold:
                continue
            if track.is_leaving and _is_behind(axes[index], box_x - x, box_top - top):
                continue  # it is the next person through the door
            has_appearances = len(appearances) > 0 and track.appearance_weight > 0
            alike = likeness(track.mean_appearance, appearances[box]) if has_appearances else 0.0
            if boxes[box, 4] < threshold and time - track.sure > UNSURE and alike <= 0:
                continue
            gain = (
                SQUAT_MATCH * squatness(track.slenderness)
                + max(alike, -UNLIKE)
                + math.log(max(boxes[box, 4], 0.01))
            )
            gain += fit(X, box_x - x, x_variance, height)
            gain += fit(TOP, box_top - top, top_variance, height)
            gain += fit(HEIGHT, box_height - tall, tall_variance, height)
            if gain > 0:
                gain *= 1.0 if track.identity else YOUNG
                count = _offer(pairs, first, count, index, box, gain)
    return count


@inline
def _is_behind(axes: np.ndarray, across: float, down: float) -> bool:
    """Tell whether a box so far from where a track was expected lies back along its path."""
    ahead = across * axes[X].speed + down * axes[TOP].speed
    return ahead < -BEHIND * axes[HEIGHT].at * math.hypot(axes[X].speed, axes[TOP].speed)


@inline
def _first_from(boxes: np.ndarray, order: np.ndarray, x: float) -> int:
    low, high = 0, len(order)
    while low < high:
        middle = (low + high) // 2
        if measure(boxes[order[middle]])[X] < x:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _offer(pairs: np.ndarray, first: int, count: int, track: int, box: int, gain: float) -> int:
    """Add a pair to a track's, which start at `first`; if they are full, in place of the worst."""
    at = count
    if count - first == CHOICES:
        at = first
        for other in range(first, count):
            if pairs[other].gain < pairs[at].gain:
                at = other
        if pairs[at].gain >= gain:
            return count
    pairs[at].track, pairs[at].box, pairs[at].gain = track, box, gain
    return max(count, at + 1)


def assign(pairs: np.ndarray, tracks: int, boxes: int) -> np.ndarray:
    """Return each box's track, or −1, in the matching with the greatest sum of gains."""
    owners, gains, rows, columns = _take_clear_pairs(pairs, tracks, boxes)
    if gains.size:
        from scipy.optimize import linear_sum_assignment

        _take_chosen(gains, rows, columns, *linear_sum_assignment(gains, True), owners)
    return owners


@jit
def _take_clear_pairs(
    pairs: np.ndarray, tracks: int, boxes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Match the pairs that some best matching must hold. Even in a crowd, that is nearly all.

    Such a pair gains as much as the best other pair of its track and that of its box together.
    Return each box's track; and the gains of the rest, with each row's track and column's box.
    """
    best = np.zeros((tracks + boxes, 2))  # the two best gains of each track, then of each box
    for pair in pairs:
        for at in (pair.track, tracks + pair.box):
            best[at, 1] = max(best[at, 1], min(best[at, 0], pair.gain))
            best[at, 0] = max(best[at, 0], pair.gain)
    owners, places = np.full(boxes, -1), np.full(tracks + boxes, -1)
    taken = -2  # in `places`, which otherwise holds a row or a column
    for pair in pairs:
        track, box = pair.track, tracks + pair.box
        is_best = pair.gain == best[track, 0] == best[box, 0]
        is_free = places[track] != taken and places[box] != taken
        if is_best and is_free and pair.gain >= best[track, 1] + best[box, 1]:
            owners[pair.box], places[track], places[box] = pair.track, taken, taken
    rows, columns, height, width = np.full(tracks, -1), np.full(boxes, -1), 0, 0
    for pair in pairs:
        track, box = pair.track, tracks + pair.box
        if places[track] != taken and places[box] != taken:
            if places[track] < 0:
                places[track], rows[height], height = height, pair.track, height + 1
            if places[box] < 0:
                places[box], columns[width], width = width, pair.box, width + 1
    gains = np.zeros((height, width))
    for pair in pairs:
        row, column = places[pair.track], places[tracks + pair.box]
        if row >= 0 and column >= 0:
            gains[row, column] = pair.gain
    return owners, gains, rows, columns


@jit
def _take_chosen(
    gains: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    chosen_rows: np.ndarray,
    chosen_columns: np.ndarray,
    owners: np.ndarray,
) -> None:
    for index in range(len(chosen_rows)):
        row, column = chosen_rows[index], chosen_columns[index]
        if gains[row, column] > 0:
            owners[columns[column]] = rows[row]
