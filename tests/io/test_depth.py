"""Deep images with flaws show the same scene. test_images.py has the rule's other cases."""

import numpy as np
import pytest
from PIL import Image

import gpuped
from gpuped.evaluation.matching import iou
from gpuped.io.depth import to_bytes
from tests.footage import PERSON, crop
from tests.thermal import FLAWS

GREY = np.array(Image.fromarray(crop()).convert("L")).astype(np.uint16)
each_flaw = pytest.mark.parametrize("flaw", FLAWS.values(), ids=FLAWS)


@each_flaw
@pytest.mark.parametrize(("gain", "offset"), [(1, 7700), (3, 2900), (4, 7000)])
def test_a_flaw_leaves_the_scenes_contrast(flaw, gain, offset):
    clean = GREY * gain + offset
    flawed = flaw(clean.copy())
    expected = to_bytes(clean)[flawed == clean].astype(int)
    assert np.ptp(expected) > 240
    for image in (flawed, flawed / 65535):
        assert np.abs(to_bytes(image)[flawed == clean] - expected).max() <= 16


@each_flaw
def test_a_flaw_hides_nobody(flaw):
    found = gpuped.load(device="cpu").detect(flaw(GREY * 3 + 7000), min_height=80)
    assert len(found) and iou(found.xyxy[0], np.array(PERSON, np.float32)) >= 0.5


def test_a_small_warm_body_stands_out_from_a_plain_background():
    scene = np.random.default_rng(0).normal(7000, 10, (100, 100)).astype(np.uint16)
    scene[40:60, 45:55] += np.linspace(300, 500, 10, dtype=np.uint16)
    picture = to_bytes(scene)
    assert picture[:30].max() < 50 and picture[40:60, 45:55].min() > 130
    assert np.ptp(picture[40:60, 45:55]) > 80  # and keeps its own shades
