"""What is counted of boxes that show only a part of someone, or of their path."""

from dataclasses import replace

import numpy as np
import pytest

import gpuped
from bench.counting import tracked
from gpuped.counting.feet import STEADYING
from gpuped.errors import InputError
from tests.walkers import RED, SIZE, WIDTH, film, seconds, walk

DOOR = "320,100,320,400"
BEYOND = "0,200,640,200,640,270,0,270"  # the ground behind a low wall
both_trackers = pytest.mark.parametrize("live", [False, True], ids=["file", "live"])


def events(records, live, lines=None, zones=None):
    counter = gpuped.Counter(SIZE, lines, zones)
    people = tracked(records, 0.4, live)
    found = [event for one in people for event in counter.update(one.found, one.time)]
    return sorted(found + counter.finish())


def kinds(*arguments, **places):
    return [event.event for event in events(*arguments, **places)]


def reshaped(records, change):
    for record in records:
        record.found.xyxy[:] = change(record.found.xyxy.copy(), record.time)
    return records


@both_trackers
@pytest.mark.parametrize("rate", [5, 10, 30])
def test_a_crossing_before_a_track_is_confirmed_counts(live, rate):
    person = walk((1, 280, 300), (2.6, 440, 300), confidence=lambda time: 0.9 if time > 2 else 0.4)
    [event] = events(film([person], seconds(4, rate)), live, DOOR)
    assert (event.event, event.time) == ("in", pytest.approx(1.4, abs=0.01))


def test_earlier_boxes_go_with_their_person():
    tracker, people = gpuped.Tracker(), [walk((0, 280, y), (2, 480, y)) for y in (150, 350)]
    found = [tracker.update(one.found, one.time) for one in film(people, seconds(2))]
    [first] = [one for one in found if one.earlier is not None]
    assert first[1].earlier[0].tolist() == [0, 2, 260, 250, 300, 350]
    assert set(first[1].earlier[:, 1]) == {2}


@both_trackers
@pytest.mark.parametrize(
    ("stops", "line", "expected"),
    [
        ([(1, 400, 300), (3.3, 630, 300)], "622,0,622,480", ["in"]),
        ([(1, 10, 300), (3.3, 240, 300)], "18,0,18,480", ["in"]),
        ([(1, 300, 300), (3.3, 300, 70)], "0,20,640,20", ["in"]),
        ([(1, 400, 300), (3, 600, 300), (6, 600, 300)], "622,0,622,480", []),
        ([(1, 200, 300), (3, 400, 300)], "622,0,622,480", []),
    ],
    ids=["leaves", "comes in", "leaves at the top", "stops short", "is lost far off"],
)
def test_a_line_near_the_edge_is_crossed_by_those_whom_the_edge_cuts_off(
    stops, line, expected, live
):
    records = reshaped(film([walk(*stops)], seconds(8)), lambda boxes, _: boxes.clip(0, WIDTH))
    assert kinds(records, live, line) == expected


@both_trackers
def test_nobody_walks_on_past_the_ends_of_the_footage(live):
    records = film([walk((0, 330, 300), (2, 530, 300))], seconds(2.1))
    assert kinds(records, live, [DOOR, "540,0,540,480"]) == []


@both_trackers
@pytest.mark.parametrize("wall", [310, 328])
def test_one_goes_behind_a_wall_and_a_lookalike_comes_out(wall, live):
    people = [
        walk((0, wall - 200, 300), (2, wall, 300)),
        walk((4, wall, 300), (6, wall - 200, 300)),
    ]
    assert kinds(film(people, seconds(7), [RED, RED]), live, DOOR) == ["in", "out"]


@both_trackers
def test_someone_who_stops_short_of_a_line_while_hidden_has_not_crossed_it(live):
    person = walk((0, 110, 300), (2, 310, 300), (7, 310, 300), hidden=(2, 4))
    assert kinds(film([person], seconds(7), [RED]), live, DOOR) == []


@both_trackers
@pytest.mark.parametrize("taking", [0.01, 0.4])
def test_a_box_that_ends_at_the_waist_has_no_feet_there(taking, live):
    def behind_wall(boxes, time):
        return boxes - [0, 0, 0, np.interp(time, [2, 2 + taking], [0, 50])]

    person = walk((0, 100, 300), (3, 400, 300), (30, 400, 300))
    records = reshaped(film([person], seconds(30), jitter=1), behind_wall)
    assert kinds(records, live, zones=BEYOND) == []


@both_trackers
def test_someone_who_walks_away_quickly_keeps_their_feet(live):
    def receding(boxes, time):
        left = np.interp(time, [1, 2.5], [0, 0.5])
        return boxes + left * np.array([20, 0, -20, -100])

    records = reshaped(
        film([walk((0, 100, 300), (1, 200, 300), (8, 200, 300))], seconds(8)), receding
    )
    assert kinds(records, live, zones=BEYOND) == ["enter", "leave"]


@both_trackers
def test_a_box_that_never_moves_is_no_visitor_but_someone_who_has_moved_is(live):
    poster, person = (
        walk((0, 500, 300), (60, 500, 300)),
        walk((5, 99, 300), (6, 140, 300), (50, 140, 300)),
    )
    found = events(film([poster, person], seconds(60), jitter=4), live, "500,0,500,480")
    assert found == []
    found = events(film([poster, person], seconds(60), jitter=4), live)
    assert [(one.event, round(one.time)) for one in found] == [("enter", 5), ("leave", 50)]


def test_supervisions_detections_are_tracked_and_counted():
    sv = pytest.importorskip("supervision")
    tracker, counter = gpuped.Tracker(), gpuped.Counter(SIZE, DOOR)
    assert not len(tracker.update(sv.Detections.empty(), 0)) and not counter.update(
        sv.Detections.empty(), 0
    )
    for record in film([walk((0, 120, 300), (4, 520, 300))], seconds(4)):
        people = tracker.update(sv.Detections(record.found.xyxy.astype(int)), record.time)
        counter.update(replace(people.to_supervision(), confidence=None), record.time)
    assert counter.counts == {("line1", "in"): 1}


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        (np.zeros((1, 4)), "not ndarray"),
        (gpuped.Detections(np.full((1, 4), np.nan), np.ones(1)), "finite"),
        (gpuped.Detections(np.ones((1, 4)), np.array([87.0])), "from 0 to 1"),
    ],
)
def test_what_is_not_boxes_is_refused(found, cause):
    with pytest.raises(InputError, match=cause):
        gpuped.Tracker().update(found, 0)


def from_above(*walks, rate=15):
    """People are nearly square, 2 heights a second fast, and found only while wholly in view."""
    people = [walk((at, 320, start), (at + 0.6, 320, end)) for at, start, end in walks]
    records = film(people, seconds(walks[-1][0] + 3, rate), [RED] * len(people), jitter=8)
    return reshaped(records, lambda boxes, _: boxes + np.array([-80, -10, 80, 110]))


@both_trackers
@pytest.mark.parametrize("rate", [8, 30])
def test_from_above_people_are_counted_at_the_middle_of_their_boxes(rate, live):
    down, up = (130, 350), (350, 130)
    records = from_above((1, *down), (3, *down), (5, *up), (7, *down), (8, *down), rate=rate)
    found = events(records, live, "640,210,0,210")
    assert [event.event for event in found] == ["in", "in", "out", "in", "in"]
    lag = 1 / rate / np.expm1(1 / rate / STEADYING)  # of a running mean of so many frames
    times = [event.time - lag for event in found[1:]]
    assert times == pytest.approx([3.22, 5.38, 7.22, 8.22], abs=0.1)


@both_trackers
def test_from_above_faint_boxes_with_a_second_one_inside_are_one_person(live):
    def doubled(found):
        xyxy = np.vstack([found.xyxy, found.xyxy + np.array([10, 20, -110, -40], "f4")])
        return gpuped.Detections(xyxy, np.repeat(np.float32([0.42, 0.41]), len(found)))

    records = [
        one._replace(found=doubled(one.found), appearance=None) for one in from_above((1, 130, 350))
    ]
    assert kinds(records, live, "640,210,0,210") == ["in"]


@both_trackers
def test_someone_who_sits_down_in_a_side_view_keeps_their_feet(live):
    def seated(boxes, time):
        return boxes + np.interp(time, [2, 3], [0, 1]) * np.array([-10, 40, 10, 0])

    person = walk((0, 100, 300), (2, 300, 300), (30, 300, 300))
    assert kinds(reshaped(film([person], seconds(30)), seated), live, "0,285,640,285") == []


@both_trackers
def test_faint_square_boxes_that_hop_to_and_fro_on_clutter_are_nobody(live):
    hops = [(step / 10, x, 300) for step, x in enumerate([300, 345] * 60)]
    records = film([walk(*hops, confidence=0.33)], seconds(11))
    assert kinds(reshaped(records, lambda boxes, _: boxes + np.array([-30, 0, 30, 0])), live) == []


@both_trackers
def test_someone_seen_for_under_a_second_has_moved(live):
    assert kinds(film([walk((1, 298, 300), (1.7, 330, 300))], seconds(3)), live, DOOR) == ["in"]
