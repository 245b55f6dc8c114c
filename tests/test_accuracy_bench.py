import json
from dataclasses import replace

import numpy as np
import pytest

from bench import accuracy
from bench.blind import Blind
from gpuped import Detections
from gpuped.evaluation import score
from gpuped.evaluation.matching import iou
from gpuped.io.datasets import Example
from gpuped.samples import sample_paths
from tests import labelled_sets as sets


def test_the_blind_baseline_picks_the_commonest_places():
    def scene(left, zoom=1):
        return Example(
            "", (100 * zoom, 400 * zoom), None, np.float32([[left, 0, left + 41, 100]]) * zoom
        )

    blind = Blind([scene(10), scene(200), scene(200, zoom=2), scene(300), scene(10), scene(200)], 2)
    [found] = blind.detect_batch([np.zeros((100, 400, 3))])
    np.testing.assert_allclose(found.xyxy[:, 0], [200, 10], atol=1e-3)
    np.testing.assert_allclose(found.confidence, [3 / 6, 2 / 6])


def test_a_run_adds_its_rows_to_the_output_file(tmp_path, opencv_hog):
    sets.voc(tmp_path / "PennFudanPed")
    output = sets.save(tmp_path / "figures.json", '{"inria": {"hog": {"ap50": 0.7}}}')
    accuracy.main([str(tmp_path), "--model=hog", "--row=penn-fudan", f"--output={output}"])
    figures = json.loads(output.read_text())
    assert (figures["inria"]["hog"]["ap50"], figures["penn-fudan"]["hog"]["people"]) == (0.7, 3)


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


def test_hog_boxes_a_person_in_the_sample(opencv_hog):
    from bench.hog import Hog

    found = Hog().detect(sample_paths()[0], min_height=90, max_height=130)
    assert iou(found.xyxy[:3], np.float32([102, 287, 143, 396])).max() > 0.6
    assert not len(Hog().detect(np.zeros((20, 20, 3), np.uint8)))
