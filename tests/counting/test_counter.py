import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from matplotlib.path import Path as Outline

import gpuped
from bench.counting import count_records, crowd, tracked
from gpuped.counting.clock import Clock, read_interval
from gpuped.counting.places import fit_places, read_places
from gpuped.errors import InputError
from tests.walkers import SIZE, film, seconds, walk

DOOR, QUEUE = "door=320,100,320,400", "queue=200,200,400,200,400,400,200,400"
RIGHT = (0, 120, 300), (4, 520, 300)


def counted(records, lines=None, zones=None, every=60, *clock):
    history = count_records(records, read_places(lines, zones), *clock)
    return history.event_rows(), history.total_rows(every)


def happenings(stops, lines=None, zones=None, **more):
    records = film([walk(*stops, **more)], seconds(stops[-1][0] + 0.1), ids=True)
    return [(row.event, round(row.time, 1)) for row in counted(records, lines, zones)[0]]


def dithering(x, start, end):
    return [
        (time, x + 12 * (-1) ** step, 300) for step, time in enumerate(np.arange(start, end, 0.5))
    ]


@pytest.mark.parametrize(
    ("line", "stops", "expected"),
    [
        (DOOR, RIGHT, [("in", 2)]),
        ("320,400,320,100", RIGHT, [("out", 2)]),
        ("0,300,640,300", [(0, 99, 400), (2, 99, 200)], [("in", 1)]),
        (DOOR, [*RIGHT, (8, 120, 300)], [("in", 2), ("out", 6)]),
        (DOOR, [(0, 120, 450), (4, 520, 450)], []),
        (DOOR, [(0, 120, 300), *dithering(320, 2, 12), (14, 520, 300)], [("in", 11.6)]),
        (DOOR, [(0, 120, 300), *dithering(320, 2, 12), (14, 120, 300)], []),
        (DOOR, [(0, 120, 300), (2, 320, 300), (3, 320, 300), (5, 520, 300)], [("in", 3)]),
        (DOOR, [(0, 120, 300), (2.1, 330, 300)], [("in", 2)]),
        (DOOR, [(0, 318, 300), (2, 322, 300)], []),
        ("300,100,320,300,300,400", RIGHT, [("in", 2)]),
        ("320,0,320,477", [(0, 120, 480), (4, 520, 480)], [("in", 2)]),
    ],
    ids=[
        "left to right",
        "a line drawn upwards",
        "a line drawn across",
        "there and back",
        "past its end",
        "dithers and goes on",
        "dithers and turns back",
        "stops right on it",
        "vanishes just beyond it",
        "only ever on it",
        "through a bend",
        "with feet below the frame",
    ],
)
def test_crossings(line, stops, expected):
    assert happenings(stops, [line]) == expected


def test_a_crossing_that_was_hidden_is_dated_between_the_sightings():
    assert happenings(RIGHT, [DOOR], hidden=(0.5, 3)) == [("in", 2)]


def test_legs_that_are_hidden_do_not_cross_a_line():
    records = film([walk(*RIGHT)], seconds(4), ids=True)
    for record in records[20:23]:
        record.found.xyxy[:, 3] -= 60
    assert counted(records, ["0,270,640,270"])[0] == []


@pytest.mark.parametrize(
    ("zone", "stops", "expected"),
    [
        (QUEUE, RIGHT, [("enter", 0.8), ("leave", 2.8)]),
        (QUEUE, [(0, 520, 300), (4, 120, 300)], [("enter", 1.2), ("leave", 3.2)]),
        (QUEUE, [(0, 260, 300), (1, 300, 300), (3, 300, 300)], [("enter", 0), ("leave", 3.1)]),
        (
            QUEUE,
            [(0, 300, 300), *dithering(400, 1, 9), (10, 300, 300)],
            [("enter", 0), ("leave", 10.1)],
        ),
        (QUEUE, [(0, 105, 300), (1, 205, 300), (9, 205, 300)], [("enter", 0.9), ("leave", 9.1)]),
        ("310,0,330,0,330,480,310,480", RIGHT, [("enter", 1.9), ("leave", 2.1)]),
        (None, [(0, 70, 480), (0.5, 2, 480)], [("enter", 0), ("leave", 0.6)]),
    ],
    ids=[
        "right",
        "left",
        "inside throughout",
        "dithers",
        "just inside",
        "narrow",
        "the frame's corner",
    ],
)
def test_visits(zone, stops, expected):
    assert happenings(stops, None, zone and [zone]) == expected


def test_occupancy_is_that_of_a_plain_count_in_a_concave_zone():
    corners = [(50, 150), (600, 150), (600, 700), (330, 350), (50, 700)]
    records = tracked(list(crowd(10, 1500)), 0.4)
    boxes = np.vstack([record.found.xyxy for record in records])
    inside = Outline(corners).contains_points(np.c_[boxes[:, ::2].mean(axis=1), boxes[:, 3]])
    events, (total,) = counted(records, zones={"hall": corners})
    assert total.mean_occupancy == pytest.approx(inside.sum() / len(records), rel=0.03)
    assert total.in_ == total.out == len(events) / 2 > 10
    assert [event.time for event in events] == sorted(event.time for event in events)


def test_totals():
    people = [
        walk(*RIGHT),
        walk((1, 290, 300), (2, 250, 300), (12.9, 250, 300)),
        walk((5, 520, 300), (9, 120, 300)),
    ]
    _, totals = counted(film(people, seconds(25), ids=True), [DOOR], [QUEUE], every=10)
    assert [row[1:] for row in totals] == [
        (0, 10, "door", 10, 1, 1, None, None, None),
        (0, 10, "queue", 10, 3, 2, 1.3, 2, 2),
        (10, 20, "door", 10, 0, 0, None, None, None),
        (10, 20, "queue", 10, 0, 1, 0.3, 1, 12),
        (20, 30, "door", 5, 0, 0, None, None, None),
        (20, 30, "queue", 5, 0, 0, 0, 0, None),
    ]


def test_time_that_was_not_watched_is_never_a_zero():
    times = np.r_[seconds(5), 25 + seconds(5)]
    events, totals = counted(film([walk((0, 9, 300), (30, 609, 300))], times, ids=True), every=10)
    assert [event.time for event in events] == [0, 5, 25, 30]
    assert [row[4:] for row in totals] == [
        (5, 1, 1, 1, 1, 5),
        (0, None, None, None, None, None),
        (5, 1, 1, 1, 1, 5),
    ]


def test_thinned_frames_are_not_gaps_and_a_blank_year_takes_few_rows():
    records = [one._replace(frame=250 * one.frame) for one in film([], seconds(60, 0.1), ids=True)]
    assert [row.watched for row in counted(records)[1]] == [60]
    assert len(counted(film([], [0, 0.5, 3e7, 3e7 + 0.5], ids=True), every=1)[1]) < 20


def test_intervals_start_on_the_clock():
    clock = Clock("UTC"), datetime(2026, 5, 4, 8, 29, 50, tzinfo=UTC).timestamp()
    events, totals = counted(film([walk(*RIGHT)], seconds(15), ids=True), [DOOR], None, 900, *clock)
    assert events[0].time == datetime(2026, 5, 4, 8, 29, 52, tzinfo=UTC)
    assert [(f"{row.start:%X}", row.watched) for row in totals] == [
        ("08:15:00", 10),
        ("08:30:00", 5),
    ]


def test_places_keep_their_place_when_a_camera_changes_size():
    records = film([walk(*RIGHT)], seconds(4), ids=True)
    records[10:] = [
        one._replace(width=320, height=240, found=replace(one.found, xyxy=one.found.xyxy / 2))
        for one in records[10:]
    ]
    assert [(row.event, row.time) for row in counted(records, [DOOR])[0]] == [("in", 2)]


def test_the_frame_by_frame_counter():
    counter = gpuped.Counter(SIZE, lines={"door": [(320, 0), (320, 480)]})
    records = film([walk(*RIGHT)], seconds(4), ids=True)
    events = [event for one in records for event in counter.update(one.found, one.time)]
    assert events + counter.finish() == [(2, 1, "door", "in")]
    assert counter.counts["door", "in"] == 1
    with pytest.raises(InputError, match="give them to a Tracker"):
        counter.update(replace(records[0].found, tracker_id=None), 9)


def test_places_as_users_type_them():
    lines = ["1,2,3,4", " a = b = (1, 2) (3, 4)", "1.5;2;3;4"]
    places = read_places(lines, ["0,0,9,0,9,0,9,9,0,0"])
    assert [place.name for place in places] == ["line1", "a = b", "line3", "zone1"]
    assert places[1].points == ((1, 2), (3, 4))
    assert len(places[3].points) == 3


def test_places_from_labelme_scale_with_the_frame(tmp_path):
    shapes = [
        {"label": "door", "shape_type": "line", "points": [[640, 0], [640, 960]]},
        {"label": "till", "shape_type": "rectangle", "points": [[200, 200], [100, 100]]},
        {"label": "note", "shape_type": "point", "points": [[5, 5]]},
    ]
    path = tmp_path / "places.json"
    path.write_text(json.dumps({"shapes": shapes, "imageHeight": 960, "imageWidth": 1280}))
    door, till = fit_places(read_places(file=[str(path)]), SIZE)
    assert (door.name, door.is_zone, door.points) == ("door", False, ((320, 0), (320, 480)))
    assert (till.is_zone, till.points[2]) == (True, (100, 100))
    assert [place.name for place in read_places(zones=path)] == ["till"]
    with pytest.raises(InputError, match="drawn on 1280×960"):
        fit_places(read_places(path), (360, 640))


@pytest.mark.parametrize(
    ("lines", "zones", "message"),
    [
        (["700,0,700,480"], [], "'line1' lies outside the 640×480 frame"),
        (["320,0,320,1080"], [], "point 320,1080, which is outside"),
        (["5,5,5,5"], [], "has 1"),
        (["door=1,2,3"], [], "'door' needs pairs of numbers"),
        (["door"], [], "needs pairs of numbers"),
        (["1,2,nan,4"], [], "not a number"),
        (["0.5,0,0.5,1"], [], "in pixels"),
        ([], ["1,2,30,40"], "needs 3 or more"),
        ([], ["0,0,5,5,9,9"], "no area"),
        ([], ["0,0,9,0,0,9,9,9"], "crosses itself"),
        (["a=1,2,3,4"], ["a=0,0,9,0,9,9"], "two places are named 'a'"),
    ],
)
def test_bad_places_are_refused(lines, zones, message):
    with pytest.raises(InputError, match=message):
        fit_places(read_places(lines, zones), SIZE)


@pytest.mark.parametrize("every", ["0", "-1min", "1 fortnight", "", "nan", "1e99"])
def test_bad_intervals_are_refused(every):
    with pytest.raises(InputError, match="as in 30s"):
        read_interval(every)
