"""The pictures that the network learns from, which need no PyTorch."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from gpuped.evaluation import silent
from gpuped.evaluation.matching import iou
from gpuped.io.datasets import Example
from gpuped.training.network import crops
from gpuped.training.network.crops import Cropper
from gpuped.training.samples.overhead import from_above
from gpuped.training.samples.pasting import with_stranger
from gpuped.training.samples.sample import Sample


def white_oval(height=150):
    picture, box = Image.new("RGB", (500, 400), (60, 60, 60)), [200, 100, 260, 100 + height]
    ImageDraw.Draw(picture).ellipse(box, "white")
    return Example("oval", (400, 500), lambda: np.array(picture), np.float32([box]))


def figure():
    picture = Image.new("RGBA", (60, 200))
    pen = ImageDraw.Draw(picture)
    pen.ellipse((20, 0, 40, 28), "blue")
    pen.rectangle((0, 30, 59, 199), "red")
    return picture


@pytest.fixture
def plain(monkeypatch):
    for share in ("DEGRADED", "HIDDEN", "SHARPENED", "LEANING", "ANY_WAY_UP"):
        monkeypatch.setattr(crops, share, 0)


def test_boxes_lie_on_their_people_and_nobody_is_left_as_background(plain, tmp_path, monkeypatch):
    monkeypatch.setattr(crops, "TOO_CLOSE", 0)
    pixels, people, known = Cropper.of([white_oval()], [], tmp_path, silent).crops(60, 8, 0, 0)
    fits, strays = [], 0
    for picture, boxes, cells in zip(pixels, people, known, strict=True):
        is_white = picture[0] > 160
        for x0, y0, x1, y1 in np.rint(boxes[boxes[:, 3] > 0]).astype(int):
            bounds = Image.fromarray(is_white[y0:y1, x0:x1]).getbbox()
            fits.append(iou(np.array(bounds), np.array([0, 0, x1 - x0, y1 - y0])))
            is_white[max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1] = False
        strays += (is_white[4::8, 4::8] & cells).sum()
    assert len(fits) > 60 and min(fits) > 0.75
    assert strays < 10


def test_crops_depend_only_on_their_seed_and_number(tmp_path):
    cropper = Cropper.of([white_oval()], [], tmp_path, silent)
    first, other, again = (cropper.crops(3, 8, 1, number)[0] for number in (5, 6, 5))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_the_ground_round_bystanders_is_not_learned(plain, tmp_path):
    shares = []
    for example in (white_oval(), replace(white_oval(), has_bystanders=True)):
        pixels, _, known = Cropper.of([example], [], tmp_path, silent).crops(30, 8, 0, 0)
        shares.append(known[pixels[:, 0, 4::8, 4::8] == 60].mean())
    assert shares[0] > 0.9 and shares[1] < 0.1


def test_a_pasted_stranger_gets_the_box_of_what_changed():
    ground, boxes = np.full((120, 120, 3), 128, np.uint8), np.empty((0, 4))
    for seed in range(5):
        sample = with_stranger(
            Sample(ground, boxes, boxes), figure(), 70, 8, np.random.default_rng(seed)
        )
        changed = np.abs(sample.pixels - np.median(sample.pixels, axis=(0, 1))).max(axis=2) > 8
        assert iou(np.array(Image.fromarray(changed).getbbox()), sample.people[0]) > 0.85


def test_from_above_the_hair_lies_on_top_of_the_body():
    for seed in range(5):
        red, _, blue, alpha = np.asarray(from_above(figure(), np.random.default_rng(seed))).T
        hair, clothes = (
            ((one > other) & (alpha > 200)).sum() for one, other in [(blue, red), (red, blue)]
        )
        assert 0.05 < hair / clothes < 1
