import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from bench import accuracy, copies
from bench.blind import Blind
from gpuped import Detections
from gpuped.evaluation import score
from gpuped.evaluation.matching import iou
from gpuped.io.datasets import Example, read_dataset, read_negatives
from gpuped.samples import sample_paths
from gpuped.training.split import hold_out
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


def test_a_run_adds_to_the_record_and_keeps_a_rivals_figures(tmp_path, opencv_hog, monkeypatch):
    monkeypatch.setattr(accuracy, "shipped_models", tuple)
    sets.voc(tmp_path / "prw")
    earlier = {"prw": {"hog": {"people": -1, "ap50": 0.5}}, "inria": {}}
    output = sets.save(tmp_path / "bench.json", json.dumps({"accuracy": earlier}))

    def run(*options):
        accuracy.main([str(tmp_path), "--trial=prw", f"--output={output}", *options])
        return json.loads(output.read_text())["accuracy"]

    assert run() == earlier
    again = run("--model=hog")
    assert again["prw"]["hog"]["people"] == 3 and "inria" in again


def test_another_kind_of_file_is_not_replaced_by_a_record(tmp_path):
    output = sets.save(tmp_path / "labels.json", '{"images": []}')
    with pytest.raises(SystemExit, match="not a benchmark's record"):
        accuracy.main([str(tmp_path), f"--output={output}"])
    assert output.read_text() == '{"images": []}'


def test_the_negatives_are_those_that_training_held_out(tmp_path):
    sets.voc(tmp_path / "people")
    for folder in ("second", "first"):
        (tmp_path / folder).mkdir()
        for index in range(12):
            Image.new("L", (8, 8)).save(tmp_path / folder / f"{index}.png")
    people = read_dataset(tmp_path / "people")
    negatives = read_negatives([tmp_path / "second", tmp_path / "first"])
    negatives += [example for example in people if not example.is_occupied]
    split = hold_out([example for example in people if example.is_occupied], negatives, seed=3)
    used = dict(Counter(example.dataset for example in split.negatives))
    provenance = {"seed": 3, "data": {"people": 1}, "negatives": used}

    held = accuracy.held_out(tmp_path, provenance)
    assert sorted(e.name for e in held) == sorted(e.name for e in split.held_negatives) != []
    (tmp_path / "first" / "0.png").unlink()
    assert accuracy.held_out(tmp_path, provenance) == []


def test_only_people_who_were_found_can_be_kept():
    people = np.float32([[left, 0, left + 41, 100] for left in (0, 100, 200, 300)])
    examples = [Example("", (100, 400), None, people)]
    clean = score(examples, [Detections(people, np.float32([0.9, 0.8, 0.7, 0.1]))])
    spoilt = score(examples, [Detections(people, np.float32([0.2, 0.6, 0.2, 0.9]))])
    assert accuracy.share_kept(clean, spoilt) == pytest.approx(1 / 3, abs=1e-3)


def test_a_cropped_image_ends_up_the_nearest_person():
    people = np.float32([[0, 0, 20, 50], [30, 20, 70, 120], [80, 75, 95, 115]])
    [copy] = copies.cropped([Example("", (130, 100), lambda: np.zeros((130, 100, 3)), people)])
    assert copy.read_image().shape[:2] == copy.size == (85, 100)
    assert copy.boxes.tolist() == [[0, 0, 20, 50], [30, 20, 70, 85]]
    assert copy.ignore.tolist() == [[80, 75, 95, 85]]


def test_a_leaning_box_bounds_the_turned_pixels():
    y, x = np.mgrid[:200, :300] + 0.5
    image = np.zeros((200, 300, 3), np.uint8)
    image[((x - 230) / 20) ** 2 + ((y - 70) / 50) ** 2 < 1] = 255
    example = Example("", (200, 300), lambda: image, np.float32([[210, 20, 250, 120]]))
    left, right = copies.leaning([example, example])
    assert iou(left.boxes, right.boxes) < 0.5
    for copy in (left, right):
        assert copy.read_image().shape[:2] == copy.size
        bounds = Image.fromarray(copy.read_image()[..., 0] > 200).getbbox()
        np.testing.assert_allclose(copy.boxes[0], bounds, atol=1.5)


def test_night_copies_are_seeded_by_their_place():
    image = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    example = Example("", (32, 32), lambda: image)
    first, second = copies.degraded(copies.night, [example, replace(example)])
    assert np.array_equal(first.read_image(), first.read_image())
    assert not np.array_equal(first.read_image(), second.read_image())


def test_hog_boxes_a_person_in_the_sample(opencv_hog):
    from bench.hog import Hog
    from bench.rivals import on_threads

    with on_threads(1):  # on several, OpenCV's order of the boxes has varied under load
        found = Hog().detect(sample_paths()[0], min_height=90, max_height=130)
    assert iou(found.xyxy[:3], np.float32([102, 287, 143, 396])).max() > 0.6
    assert not len(Hog().detect(np.zeros((20, 20, 3), np.uint8)))
