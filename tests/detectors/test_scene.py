"""Scenes and places to ignore, with the model whose people are red pixels."""

import json
import pickle
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from matplotlib.path import Path as Outline

import gpuped
from gpuped import detectors
from gpuped.api.scenes import limited, read_polygons
from gpuped.detectors.levels import Levels
from gpuped.detectors.model import Search
from gpuped.detectors.scene import HeightMap, Polygon, Scene, feet
from gpuped.errors import InputError
from gpuped.io.model_file import write_model
from gpuped.stages.pyramid import tiles
from gpuped.stages.window import Window
from tests.dots import Dots, noise
from tests.footage import crop, save_video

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


LEVELS = Levels((Window(16, 8, 12), Window(12, 10, 8)), per_octave=4, lead=0.3)
SLOPE = HeightMap((360, 480), 1, tuple(range(20, 100, 10)), tuple(range(60, 300, 30)), least=48)


def windows_of(search, budget=10**6):
    """Return each window that is computed, as its number and its person's box."""
    found = []
    for sweep in LEVELS.sweeps(((360, 480),), search, budget, budget):
        for number, (window, reach) in enumerate(zip(LEVELS.windows, sweep.reaches, strict=True)):
            for tile in reach.table:
                cell = tile[tiles.SCALE] * tiles.CELL / tiles.ONE
                places = tile[tiles.ROWS] - window.rows + 1, tile[tiles.COLS] - window.cols + 1
                row, column = np.indices(places).reshape(2, -1)
                x = (round(tile[tiles.LEFT] / tiles.ONE / cell) + column + window.cols / 2) * cell
                y = (round(tile[tiles.TOP] / tiles.ONE / cell) + row + window.rows / 2) * cell
                half = window.person * cell / 2
                found += [(number, a, b - half, a, b + half) for a, b in zip(x, y, strict=True)]
    return found


@pytest.mark.parametrize(
    ("scene", "most"),
    [
        (Scene(SLOPE), 0.55),
        (Scene(ignore=(Polygon((-9, -9, 300, -9, 300, 400, -9, 400)),)), 0.5),
        (Scene(SLOPE, (Polygon((0, 0, 480, 0, 0, 360)),)), 0.35),
    ],
)
def test_windows_outside_a_scene_are_skipped_whatever_the_budget(scene, most):
    least, greatest = Search(48, scene=scene).heights((360, 480))
    everywhere = windows_of(Search(least, greatest))
    searched = windows_of(Search(48, scene=scene))
    assert len(set(searched)) == len(searched) < most * len(everywhere)
    assert set(searched) < set(everywhere)
    assert sorted(windows_of(Search(48, scene=scene), budget=40)) == sorted(searched)
    # Of the window for whole people, only those that are half as tall again as the shortest.
    skipped = np.array(sorted(set(everywhere) - set(searched)))
    boxes = skipped[:, 1:]
    is_in_frame = (boxes[:, 0] > 0) & (boxes[:, 0] < 480)
    is_lost = scene.allows(boxes, (360, 480)) & is_in_frame
    if scene.heights:
        shortest, _ = scene.heights.at(feet(boxes), (360, 480))
        is_lost &= (skipped[:, 0] == 1) | (boxes[:, 3] - boxes[:, 1] >= 1.5 * shortest)
    assert not is_lost.any()


@pytest.mark.parametrize("ignore", ["0,0,128,0,128,60,0,60", "-99,-99,999,-99,999,999,-99,999"])
def test_a_gpu_skips_the_same_windows(fast_gpu, ignore):
    model = detectors.load_model(Path(__file__).parents[1] / "pinned/version-1/cascade.safetensors")
    model = limited(replace(model, scene=Scene(HeightMap((160, 128), 1, (90,), (130,)))), ignore)
    found = gpuped.Detector(model, "cpu").detect(crop(), threshold=0)
    assert bool(len(found)) == ignore.startswith("0")
    assert gpuped.Detector(model, fast_gpu).detect(crop(), threshold=0) == found


def test_a_labelme_file_scales_and_may_hold_other_zones(tmp_path):
    shapes = [
        {"label": "Ignore poster", "shape_type": "rectangle", "points": [[50, 60], [10, 20]]},
        {"label": "queue", "shape_type": "polygon", "points": [[0, 0], [9, 0], [0, 9]]},
        {"label": "door", "shape_type": "line", "points": [[0, 0], [9, 0]]},
    ]
    for kept in (shapes, shapes[1:]):
        content = {"shapes": kept, "imageHeight": 100, "imageWidth": 200}
        (tmp_path / f"{len(kept)}.json").write_text(json.dumps(content))
        assert len(read_polygons(tmp_path / f"{len(kept)}.json")) == 1
    assert read_polygons(tmp_path / "3.json") == (replace(SQUARE, size=(100, 200)),)


def test_typed_places_are_in_a_videos_stored_pixels(tmp_path):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    frame = np.zeros((64, 96, 3), np.uint8)
    frame[20:28, 16:24, 0] = frame[20:28, 36:44, 0] = 255
    video = save_video(tmp_path / "a.mp4", [frame], prepare=squeeze)
    model = limited(Dots(red=np.uint8([200])), "30,0,50,0,50,64,30,64")
    [(_, _, found)] = gpuped.Detector(model, "cpu").detect_video(video)
    assert len(found) and found.xyxy[:, 0].max() < 30
