"""The examples of docs/recipes.md, run as they stand."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpuped
from bench.counting import RECIPES, labelled_crossings, recipe
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from tests.footage import crop, save_video


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """The people in the street.jpg that the examples will read."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(crop()).save("street.jpg", "PNG")  # so that every library decodes it alike
    found = gpuped.load("cascade", "cpu").detect("street.jpg")
    assert len(found) == 1
    return found


def run(heading):
    names = {}
    exec(recipe(heading), names)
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


def test_labelled_crossings_are_counted_for_each_person(tmp_path):
    lefts = {1: [10, 90, 20], 2: [80, 85, 5]}
    rows = [f"{n},{id},{lefts[id][n]},0,10,30" for n in range(3) for id in lefts]
    (tmp_path / "gt.txt").write_text("\n".join(rows))
    assert labelled_crossings(tmp_path / "gt.txt", 50) == {"in": 1, "out": 2}


@pytest.mark.slow
def test_counting(tmp_path):
    """The picture slides, so that its one person goes right over the line and comes back."""
    street = np.pad(as_rgb(sample_paths()[0])[280:420, :220], ((0, 0), (400, 400), (0, 0)), "edge")
    places = [*range(340, 430, 5), *range(430, 340, -5)]
    save_video(tmp_path / "street.mp4", [street[:, 522 - x : 1002 - x] for x in places], rate=10)
    python = tmp_path / "counting/bin/python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "counting"], check=True)
    install = [python, "-m", "pip", "install", "-q", "--no-compile", "-e", RECIPES.parent.parent]
    subprocess.run([*install, "trackers"], check=True)
    example = recipe("Counting people across a line")
    subprocess.run([python, "-c", example], check=True, cwd=tmp_path)
    rows = list(csv.DictReader((tmp_path / "crossings.csv").read_text().splitlines()))
    assert [row["direction"] for row in rows] == ["in", "out"]
    assert [int(row["frame"]) for row in rows] == pytest.approx([10, 29], abs=2)
    assert rows[0]["person"] == rows[1]["person"]
