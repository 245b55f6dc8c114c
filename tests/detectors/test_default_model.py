"""The shipped default, at its default settings, on a frame that it was not trained on."""

import numpy as np
import pytest
from PIL import Image

import gpuped
from gpuped.detectors import shipped_models
from gpuped.evaluation.matching import iou
from gpuped.samples import sample_paths
from gpuped.training.samples.augment import DEGRADATIONS

FRAME = np.array(Image.open(sample_paths()[0]))
CROP = FRAME[240:440, 40:220]
PERSON = np.array([62, 47, 103, 156])  # in the crop
ROAD = np.s_[312:450, 530:768]


@pytest.fixture(scope="module")
def detector():
    return gpuped.load(device="cpu")


@pytest.mark.parametrize("name", DEGRADATIONS)
def test_a_degraded_person_is_found(detector, name):
    found = detector.detect(DEGRADATIONS[name](CROP, np.random.default_rng(0)))
    assert len(found) == 1
    assert iou(found.xyxy[0], PERSON) > 0.6


@pytest.mark.parametrize("height", [64, 90, 300, 900])
def test_a_person_of_any_height_is_found(detector, height):
    zoom = height / (PERSON[3] - PERSON[1])
    found = detector.detect(Image.fromarray(CROP).resize((round(180 * zoom), round(200 * zoom))))
    assert iou(found.xyxy[0], PERSON * zoom) > 0.6


def test_a_person_who_fills_the_frame_is_found(detector):
    found = detector.detect(Image.fromarray(CROP[45:158, 45:125]).resize((480, 678)))
    assert len(found) == 1
    assert iou(found.xyxy[0], 6 * (PERSON - 45)) > 0.8


def test_people_side_by_side_are_all_found(detector):
    strip = CROP[:, PERSON[0] - 2 : PERSON[2] + 2]
    found = detector.detect(np.hstack([CROP[:, :60], strip, strip[:, ::-1], strip, CROP[:, 105:]]))
    people = PERSON + np.arange(3)[:, None] * [45, 0, 45, 0]
    assert len(found) == 3
    assert (iou(people[:, None], found.xyxy).max(axis=1) > 0.6).all()


def test_no_threshold_moves_a_box(detector):
    every = detector.detect(FRAME, threshold=0)
    for threshold in (0.5, 0.95, 0.999):
        assert detector.detect(FRAME, threshold=threshold) == every[every.confidence >= threshold]


def test_the_range_of_heights_is_kept_to(detector):
    assert len(detector.detect(CROP, min_height=100, max_height=120)) == 1
    assert len(detector.detect(CROP, min_height=170)) == 0
    assert len(detector.detect(CROP, min_height=40, max_height=50)) == 0


@pytest.mark.parametrize("name", shipped_models())
def test_bare_ground_at_the_top_edge_gets_no_box(name):
    road = np.array(Image.fromarray(FRAME[ROAD]).resize((476, 276)))
    assert len(gpuped.load(name, "cpu").detect(road)) == 0


def test_a_person_cut_off_by_the_frame_is_boxed_as_far_as_it(detector):
    waist = PERSON[1] + 70
    found = detector.detect(CROP[:waist])
    assert iou(found.xyxy[0], np.array([*PERSON[:3], waist])) > 0.8
    assert found.xyxy[0, 3] == pytest.approx(waist, abs=3)


@pytest.mark.parametrize("degrees", [-15, 15])
def test_a_leaning_person_is_found(detector, degrees):
    middle = tuple((PERSON[:2] + PERSON[2:]) / 2)
    leaning = Image.fromarray(CROP).rotate(degrees, Image.Resampling.BILINEAR, center=middle)
    assert iou(detector.detect(leaning).xyxy[0], PERSON) > 0.5
