"""The examples of docs/recipes.md, run as they stand."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpuped
from tests.footage import crop, save_video
from tests.walkers import film, seconds, walk

RECIPES = Path(__file__).parents[2] / "docs" / "recipes.md"


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """The people in the street.jpg that the examples will read."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(crop()).save("street.jpg", "PNG")  # so that every library decodes it alike
    found = gpuped.load(device="cpu").detect("street.jpg")
    assert len(found) == 1
    return found


def run(heading):
    """Run the Python example under a heading of the page."""
    names, section = {}, RECIPES.read_text("utf-8").split(f"\n## {heading}\n")[1]
    exec(re.findall(r"```python\n(.*?)```", section, re.DOTALL)[0], names)
    return names


def test_opencv_frames(expected):
    pytest.importorskip("cv2")
    assert run("From OpenCV's HOG detector")["found"] == expected
    assert Path("boxes.jpg").exists()


def test_cupy_arrays(real_card, expected):
    names = run("CuPy arrays")
    assert names["found"] == names["both"][0] == expected


def test_dlpack_arrays(expected):
    assert run("DLPack arrays")["found"] == expected


def test_supervision_gets_boxes_and_a_class(expected):
    pytest.importorskip("supervision")
    converted = expected.to_supervision()
    np.testing.assert_array_equal(converted.xyxy, expected.xyxy)
    assert converted.class_id.tolist() == [0]
    assert len(expected[:0].to_supervision()) == 0


def test_supervision_gets_identities(expected):
    pytest.importorskip("supervision")
    save_video("street.mp4", [crop()] * 5, rate=5)
    assert run("supervision")["detections"].tracker_id.tolist() == [1]


def test_pyavs_frames_on_a_card(real_card, expected):
    save_video("street.mp4", [np.pad(crop(), [(0, 0), (0, 64), (0, 0)], "edge")] * 2)
    names = run("PyAV's frames")
    assert names["frame"].format.name == "cuda" and len(names["found"]) == 1


def test_another_detectors_boxes_are_tracked_and_counted(expected, opencv_hog):
    pytest.importorskip("supervision")
    frames = [np.pad(crop(), [(16, 16), (x, 280 - x), (0, 0)], "edge") for x in range(40, 240, 16)]
    save_video("street.mp4", frames, rate=5)
    assert run("Tracking another detector's boxes")["counter"].counts == {("door", "in"): 1}


def test_speeds_and_density_are_in_metres(monkeypatch):
    """Someone walks along the far side of the 80 m², where 40 pixels are a metre, and is hidden."""
    pytest.importorskip("pedpy")
    records = film([walk((0, 170, 200.1), (5, 470, 200.1), hidden=(2, 3))], seconds(5), ids=True)
    monkeypatch.setattr(gpuped, "track", lambda _: [(r.frame, r.time, r.found) for r in records])
    names = run("Speeds and density in metres")
    assert names["speeds"]["speed"].tolist() == pytest.approx([1.5] * 21, abs=0.01)
    assert names["density"]["density"].max() == pytest.approx(1 / 80)
