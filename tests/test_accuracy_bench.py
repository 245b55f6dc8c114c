import json
from dataclasses import replace

import numpy as np
import pytest

from bench import accuracy
from gpuped import Detections
from gpuped.evaluation import score
from gpuped.evaluation.matching import iou
from gpuped.io.datasets import Example
from gpuped.samples import sample_paths
from tests import labelled_sets as sets


def test_the_blind_baseline_gains_from_people_who_stay_in_one_place(tmp_path):
    for number in range(10):
        sets.save(tmp_path / f"PennFudanPed/{number}.png", sets.painted([]))
        sets.save(tmp_path / f"PennFudanPed/{number}.xml", sets.voc_text("", sets.BOXES[1]))
    output = sets.save(tmp_path / "figures.json", '{"inria": {"hog": {"ap50": 0.7}}}')
    accuracy.main([str(tmp_path), "--model", "blind", "--output", str(output)])
    figures = json.loads(output.read_text())
    assert figures.keys() == {"inria", "five-fold", "five-fold-rescaled"}
    assert figures["five-fold"]["blind"]["ap50"] == 1


def test_the_best_fixed_aspect_lies_between_two_widths():
    people = np.float32([[35, 0, 65, 100], [275, 0, 325, 100]])
    figures = score([Example("", (100, 400), None, people)], [Detections(people, np.ones(2))])
    assert figures.mean_iou == 1
    assert accuracy.fixed_aspect_iou(figures) == pytest.approx((1 + 0.6) / 2, abs=0.005)


def test_degraded_copies_are_seeded_by_their_place():
    image = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    example = Example("", (32, 32), lambda: image)
    first, second = accuracy.ROWS["fog"].prepare([example, replace(example)])
    assert np.array_equal(first.read_image(), first.read_image())
    assert not np.array_equal(first.read_image(), second.read_image())


def test_hog_boxes_a_person_in_the_sample():
    pytest.importorskip("cv2")
    from bench.hog import Hog

    found = Hog().detect(sample_paths()[0], min_height=90, max_height=130)
    assert iou(found.xyxy[:3], np.float32([102, 287, 143, 396])).max() > 0.6
    assert not len(Hog().detect(np.zeros((20, 20, 3), np.uint8)))
