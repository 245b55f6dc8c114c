"""Scenes and places to ignore, with the model whose people are red pixels."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.path import Path as Outline

import gpuped
from gpuped import detectors
from gpuped.api.scenes import limited, read_polygons
from gpuped.detectors.scene import HeightMap, Polygon, Scene
from gpuped.errors import InputError
from gpuped.io.model_file import write_model
from tests.dots import Dots, noise

SQUARE = Polygon((10, 20, 50, 20, 50, 60, 10, 60))
# On 200×100, people are 10 to 20 px tall in the upper half, and 40 to 80 px in the lower.
HEIGHTS = HeightMap((100, 200), 1, (10, 40), (20, 80))


def test_polygons_agree_with_matplotlib():
    rng = np.random.default_rng(0)
    for corners in (3, 4, 9):
        outline, points = rng.uniform(0, 99, (corners, 2)), rng.uniform(0, 99, (500, 2))
        inside = Polygon(tuple(outline.ravel())).holds(points, (99, 99))
        assert inside.any() and np.array_equal(inside, Outline(outline).contains_points(points))


def test_a_person_is_where_their_feet_are():
    on_poster, in_front, below_it = [20, 20, 40, 60], [20, 22, 40, 70], [20, 58, 40, 99]
    boxes = np.float32([on_poster, in_front, below_it])
    assert Scene(ignore=(SQUARE,)).allows(boxes, (100, 200)).tolist() == [False, True, True]


@pytest.mark.parametrize("zoom", [0.5, 1, 3])
def test_a_scene_scales_with_the_frame(zoom):
    scene = Scene(HEIGHTS, (replace(SQUARE, size=(100, 200)),))
    boxes = {
        (90, 20, 96, 35): True,
        (90, 0, 96, 45): False,  # too tall for the far half
        (90, 40, 110, 90): True,
        (90, 75, 96, 90): False,  # too short for the near half
        (20, 20, 26, 35): False,  # ignored
    }
    allowed = scene.allows(np.float32(list(boxes)) * zoom, (int(100 * zoom), int(200 * zoom)))
    assert allowed.tolist() == list(boxes.values())


def test_any_model_leaves_out_ignored_places():
    image = noise(1, 100, 200)[0]
    everyone = gpuped.Detector(Dots(), "cpu").detect(image)
    detector = gpuped.Detector(limited(Dots(), "10,20,50,20,50,60,10,60"), "cpu")
    x, y = everyone.xyxy[:, :2].T
    outside = ~((x >= 10) & (x < 50) & (y >= 20) & (y < 60))
    assert not outside.all()
    assert pickle.loads(pickle.dumps(detector)).detect(image) == everyone[outside]


def test_a_saved_scene_is_the_default_search(tmp_path, monkeypatch):
    monkeypatch.setitem(detectors.METHODS, "dots", "tests.dots.Dots")
    scene = Scene(HEIGHTS, (SQUARE, replace(SQUARE, size=(100, 200))))
    write_model(Dots(scene=scene, min_height=30), tmp_path / "door")
    detector = gpuped.load(tmp_path / "door", "cpu")
    assert detector.model.scene == scene
    assert detector.search(None, None, None)[0].heights((400, 800)) == (40, 320)
    assert detector.search(50, 90, None)[0].heights((400, 800)) == (50, 90)
    with pytest.raises(InputError, match="a 200×100 camera, and a 100×200 frame has another shape"):
        detector.detect(noise(1, 200, 100)[0])
    anywhere = gpuped.load(tmp_path / "door", "cpu", scene=False)
    assert anywhere.search(None, None, None)[0].min_height == 30
    assert len(anywhere.detect(noise(1, 200, 100)[0]))


@pytest.mark.parametrize(
    "places",
    [
        "10,20,50,20,50,60,10,60",
        "10,20 50,20; 50.0,60, (10, 60)",
        [(10, 20), (50, 20), (50, 60), (10, 60)],
        [10, 20, 50, 20, 50, 60, 10, 60],
        [np.array([[10, 20], [50, 20], [50, 60], [10, 60]])],
    ],
)
def test_polygons_as_users_give_them(places):
    assert read_polygons(places) == (SQUARE,)


@pytest.mark.parametrize(
    ("places", "cause"),
    [
        ("0,0,50,50", "3 or more corners"),
        ("0,0,50,50,9,9,9", "3 or more corners"),
        ("0,0,5.0.0,50,9,9", "3 or more corners"),
        ([0, 0, 5, float("nan"), 9, 9], "3 or more corners"),
        ("0,0,0.5,0,0.5,1", "in pixels"),
        ("0,0,5,5,9,9", "on one line"),
        ([None], "must be a polygon"),
    ],
)
def test_faulty_polygons_are_named(places, cause):
    with pytest.raises(InputError, match=cause):
        read_polygons(places)
