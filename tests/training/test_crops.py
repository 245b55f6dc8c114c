"""The pictures that the network learns from, which need no PyTorch."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import gpuped
from gpuped.detectors import load_model
from gpuped.evaluation import silent
from gpuped.evaluation.matching import iou
from gpuped.io.datasets import Example
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from gpuped.training.network import crops
from gpuped.training.network.crops import Cropper
from gpuped.training.network.lighting import varied
from gpuped.training.network.mining import false_alarms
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


def test_mined_places_are_shown_far_more_often(plain, tmp_path):
    empty = np.full((900, 1200, 3), 60, np.uint8)
    empty[400:480, 500:530] = 255, 0, 0
    negative = Example("post", (900, 1200), lambda: empty, np.empty((0, 4), np.float32))
    cropper = Cropper.of([white_oval()], [negative], tmp_path, silent)
    mined = replace(cropper, alarms=np.array([[1, 0.5, 500, 400, 530, 480]]))
    before, after = (
        (one.crops(100, 8, 0, 0)[0][:, :2].astype(int).transpose(0, 2, 3, 1) @ [1, -1] > 200).sum()
        for one in (cropper, mined)
    )
    assert after > 5 * before > 0


def test_mining_finds_boxes_on_no_label_and_spares_likely_people(tmp_path):
    frame = as_rgb(sample_paths()[0])
    people = gpuped.load(device="cpu").detect(frame).xyxy
    images = [
        Example(str(count), frame.shape[:2], lambda: frame, people[:count], has_bystanders=loose)
        for count, loose in [(1, False), (1, True), (0, False)]
    ]
    cropper = Cropper.of(images[:2], images[2:], tmp_path, silent)
    alarms = false_alarms(load_model("conv-hot").first, cropper, np.random.default_rng(0))
    surest = iou(alarms[:, 2:], people[:2, None]).max(axis=0) > 0.6
    assert alarms[surest, 0].tolist() == [2, 2]
    assert 1 not in alarms[:, 0]


def test_light_changes_but_black_stays_and_labels_follow_the_mirror():
    pixels = np.zeros((40, 3, 160, 160), np.uint8)
    pixels[:, :, 16:96, 8:40] = 120
    people, known = np.tile(np.float32([8, 16, 40, 96]), (40, 1, 1)), pixels[:, 0, ::8, ::8] > 0
    lit, boxes, cells = varied(pixels, people, known, np.random.default_rng(0))
    shown = lit.any(axis=1)
    assert [Image.fromarray(one).getbbox() for one in shown] == [tuple(box) for [box] in boxes]
    assert np.array_equal(cells, shown[:, ::8, ::8])
    assert 10 < (boxes[:, 0, 0] == 8).sum() < 30
    assert len(np.unique(lit.max(axis=(1, 2, 3)))) > 20
