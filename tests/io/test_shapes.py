import json

import numpy as np
import pytest

import gpuped
from gpuped.api.scenes import limited, read_polygons
from gpuped.counting.places import fit_places, read_places
from gpuped.errors import InputError
from gpuped.io.shapes import read_shapes
from tests.dots import Dots

SQUARE = ((10, 20), (50, 20), (50, 60), (10, 60))


@pytest.mark.parametrize("kind", ["line", "zone", "polygon"])
@pytest.mark.parametrize(
    "given",
    [
        "10,20,50,20,50,60,10,60",
        "a=10, 20, 50, 20, 50, 60, 10, 60,",
        "10,20 50,20; 50.0,60, (10, 60)",
        "[[10,20],[50,20],[50,60],[10,60]]",
        "'10 20 50 20 5e1 60 10 60'",
        "１０，20，50，20，50，60，10，60",
        "10,0;20;50;20;50;60;10;60,00",
        SQUARE,
        [10, 20, 50, 20, 50, 60, 10, 60],
        [np.array(SQUARE, np.float32)],
        {"a": SQUARE},
        {"a": "10,20,50,20,50,60,10,60"},
    ],
)
def test_every_kind_takes_every_spelling(given, kind):
    [shape] = read_shapes(given, kind)
    assert shape.points == SQUARE


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("320,5;0;320,5;480", ((320.5, 0), (320.5, 480))),
        ("(320,5; −2) (320,5; 480)", ((320.5, -2), (320.5, 480))),
        ("320,5 0 320 480", ((320.5, 0), (320, 480))),
        ("320,5;320,480", ((320, 5), (320, 480))),
        ("320,0, 320, 480", ((320, 0), (320, 480))),
        ("0,5 100,200 300,200 400,5", ((0, 5), (100, 200), (300, 200), (400, 5))),
    ],
)
def test_a_comma_is_a_decimal_mark_where_it_can_be_nothing_else(text, points):
    assert read_shapes(text, "line")[0].points == points


@pytest.mark.parametrize("text", ["320,5;10,5;320,5;480,25", "320,5 0 320,5 480"])
def test_commas_that_can_be_read_two_ways_are_refused(text):
    with pytest.raises(InputError, match=r"two ways; write either 320\.5,.* or 320,5,"):
        read_shapes(text, "line")


@pytest.mark.parametrize("kind", ["zone", "polygon"])
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("0,0,50,50", "3 or more"),
        ("0,0,50,50,9,9,9", "pairs of numbers"),
        ("0,0,5.0.0,50,9,9", "pairs of numbers"),
        ([0, 0, 5, float("nan"), 9, 9], "not a number"),
        ("0,0,1e300,0,0,1e300", "not a number"),
        ("0,0,0.5,0,0.5,1", "in pixels"),
        ("0,0,5,5,9,9", "on one line"),
        ("0,0,9,0,0,9,9,9", "crosses itself"),
        ([None], "pairs of numbers"),
        ("missing.json", "no such file"),
    ],
)
def test_faulty_outlines_are_named(given, cause, kind):
    with pytest.raises(InputError, match=cause):
        read_shapes(given, kind)


def drawing(folder, *labels):
    shapes = [
        {"label": label, "shape_type": "rectangle", "points": [[at, 20], [at + 40, 60]]}
        for at, label in enumerate(labels, 10)
    ]
    path = folder / "places.json"
    path.write_text(json.dumps({"shapes": shapes, "imageHeight": 100, "imageWidth": 200}))
    return path


def test_one_file_holds_zones_and_polygons_to_ignore(tmp_path):
    path = drawing(tmp_path, "Ignore", "queue", "ignore", "ignore")
    assert [place.name for place in read_places(file=[path])] == ["queue"]
    assert [place.name for place in read_places(zones=path)] == ["queue"]
    assert [polygon.points[0] for polygon in read_polygons(path)] == [10, 12, 13]
    assert read_polygons(path) == read_polygons(path, path) == read_polygons(None, path)


def test_a_zone_is_not_both_counted_and_ignored(tmp_path):
    path = drawing(tmp_path, "queue")
    assert read_polygons(None, path) == ()
    with pytest.raises(InputError, match="'queue' would be both counted and ignored"):
        read_polygons(path, path)


@pytest.mark.parametrize(
    ("ignore", "is_outside"),
    [
        ("300,0,400,0,400,50", True),
        ("200,0,400,0,400,50,200,50", True),
        ("150,-90,290,-90,290,50", True),
        ("0,0,3,0,0,3", False),
        ("-9,-9,999,-9,999,999,-9,999", False),
    ],
)
def test_a_polygon_to_ignore_must_reach_the_frame(ignore, is_outside):
    detector, image = gpuped.Detector(limited(Dots(), ignore), "cpu"), np.zeros((100, 200), "u1")
    if is_outside:
        with pytest.raises(InputError, match="lies outside the 200×100 frame"):
            detector.detect(image)
    else:
        assert not len(detector.detect(image))


@pytest.mark.parametrize("line", ["760,0,760,432", "8,0,8,432", "0,8,768,8", "0,424,768,430"])
def test_a_line_along_the_rim_is_refused(line):
    with pytest.raises(InputError, match="feet cannot be seen to pass it"):
        fit_places(read_places(line), (432, 768))
