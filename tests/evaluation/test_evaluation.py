import json
from dataclasses import replace

import numpy as np
import pytest

from gpuped import Detections
from gpuped.errors import InputError
from gpuped.evaluation import evaluate, score
from gpuped.evaluation.coco import coco_aps
from gpuped.evaluation.contact_sheet import worst_false_alarms, worst_misses
from gpuped.evaluation.protocols import cross_validate, rescaled, split_folds
from gpuped.io.datasets import Example, read_dataset
from gpuped.training.split import mark_footage
from tests import labelled_sets as sets

pytest_plugins = "tests.command_fixtures"


def boxes(rows):
    return np.array(rows, np.float32).reshape(-1, 4)


def example(people, ignore=()):
    return Example("", (500, 900), None, boxes(people), boxes(ignore))


def found(rows, confidence):
    return Detections(boxes(rows), np.array(confidence, np.float32))


def person(x, width=41):
    return [x - width / 2, 0, x + width / 2, 100]


def random_set(seed, images=30):
    """People of aspect 0.41, ignore regions, near misses, repeats and false boxes."""
    rng = np.random.default_rng(seed)

    def draw(count):
        corner, height = rng.uniform(0, 300, (count, 2)), rng.uniform(40, 150, (count, 1))
        return np.hstack([corner, corner + height * (0.41, 1)])

    examples = [example(draw(rng.integers(5)), draw(rng.integers(2))) for _ in range(images)]
    detections = []
    for labelled in examples:
        near = np.concatenate([labelled.boxes, labelled.boxes, labelled.ignore])
        near = near + np.tile(rng.normal(0, 6, (len(near), 2)), 2)
        rows = np.concatenate([near, draw(rng.choice([0, 2, 120], p=[0.3, 0.6, 0.1]))])
        confidence = rng.random(len(rows)) * np.where(np.arange(len(rows)) < len(near), 1, 0.6)
        detections.append(found(rows, confidence))
    return examples, detections


def run_pycocotools(examples, detections, most=100):
    def entry(image, box, **more):
        x0, y0, x1, y1 = box.tolist()
        return {"image_id": image, "category_id": 1, "bbox": [x0, y0, x1 - x0, y1 - y0], **more}

    labels = [
        entry(image, box, iscrowd=crowd, area=1)
        for image, labelled in enumerate(examples)
        for crowd, group in enumerate([labelled.boxes, labelled.ignore])
        for box in group
    ]
    truth = pytest.importorskip("pycocotools.coco").COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(examples))],
        "categories": [{"id": 1}],
        "annotations": [label | {"id": number} for number, label in enumerate(labels, 1)],
    }
    truth.createIndex()
    results = [
        entry(image, box, score=float(confidence))
        for image, result in enumerate(detections)
        for box, confidence in zip(result.xyxy, result.confidence, strict=True)
    ]
    run = pytest.importorskip("pycocotools.cocoeval").COCOeval(
        truth, truth.loadRes(results), "bbox"
    )
    run.params.maxDets = [1, 10, most]
    run.evaluate()
    run.accumulate()
    return run


@pytest.mark.parametrize("seed", range(3))
def test_coco_ap_agrees_with_pycocotools(seed):
    examples, detections = random_set(seed)
    run = run_pycocotools(examples, detections)
    run.summarize()
    assert 0.05 < run.stats[0] < 0.9
    assert score(examples, detections).coco_ap == pytest.approx(run.stats[0], abs=1e-9)
    assert coco_aps(examples, detections)[[0, 5]] == pytest.approx(run.stats[1:3], abs=1e-9)


def test_ap50_is_near_pycocotools_where_reshaping_changes_nothing():
    examples, detections = random_set(3, images=100)
    sampled = run_pycocotools(examples, detections, most=1000).eval["precision"][0, :, 0, 0, 2]
    assert score(examples, detections).ap50 == pytest.approx(sampled.mean(), abs=0.01)


def test_figures_worked_by_hand():
    # Ten images and four people. From the best down: right, false, right, false (a repeat).
    examples = [example([person(x) for x in (100, 200, 300, 400)]), *[example([])] * 9]
    first = found(
        [person(100), person(700), person(200, 82), person(101)], [0.95, 0.85, 0.65, 0.35]
    )
    figures = score(examples, [first, *[found([], [])] * 9], threshold=0.8)
    assert figures.ap50 == pytest.approx(1 / 4 + 2 / 3 / 4)
    assert figures.miss_rate == pytest.approx((0.75**4 * 0.5**5) ** (1 / 9))
    assert (figures.recall, figures.false_per_image) == (0.25, 0.1)
    assert figures.mean_iou == pytest.approx((1 + 0.5) / 2)
    assert figures.calibration_error == pytest.approx((0.05 + 0.85 + 0.35 + 0.35) / 4)
    assert [(miss.box[0], miss.confidence) for miss in worst_misses(figures)] == [
        (279.5, 0),
        (379.5, 0),
        (179.5, pytest.approx(0.65)),
    ]
    assert [alarm.box[0] for alarm in worst_false_alarms(figures)] == [679.5]


def test_an_ignore_region_absorbs_any_number_of_boxes_but_hides_no_person():
    labelled = example([person(100)], ignore=[[0, 0, 300, 100]])
    result = found([person(200), person(299), person(302), person(100)], [0.9, 0.8, 0.7, 0.6])
    assert score([labelled], [result]).correct.tolist() == [False, True]


def test_tied_confidences_do_not_depend_on_order():
    examples, right, wrong = [example([person(100)])] * 2, [person(100)], [person(500)]
    for order in ([right, wrong], [wrong, right]):
        assert score(examples, [found(rows, [0.5]) for rows in order]).ap50 == 0.25


@pytest.mark.parametrize("people", [[person(100)], []])
def test_no_detections_give_ap_0_and_miss_rate_1_as_valid_json(people):
    summary = score([example(people)], [found([], [])]).summary()
    summary = json.loads(json.dumps(summary, allow_nan=False))
    assert (summary["ap50"], summary["coco_ap"], summary["miss_rate"]) == (0, 0, 1)


class Bright:
    """Boxes all the bright pixels of an image together."""

    def detect_batch(self, images, threshold):
        spans = [np.argwhere(image[..., 0] > 100)[:, ::-1] for image in images]
        return [
            found([*xy.min(axis=0), *xy.max(axis=0) + 1], [1]) if len(xy) else found([], [])
            for xy in spans
        ]


def test_rescaling_keeps_boxes_and_masks_on_the_pixels(tmp_path):
    sets.masks(tmp_path)
    examples = rescaled([read_dataset(tmp_path)[1]] * 40, seed=1)
    factors = [resized.size[0] / sets.HEIGHT for resized in examples]
    assert 0.43 < min(factors) < 0.55 and 1.2 < max(factors) < 1.47
    assert evaluate(Bright(), examples).mean_iou > 0.95
    for resized in examples:
        differing = (resized.read_masks() > 0) != (resized.read_image()[..., 0] > 100)
        assert differing.shape == resized.size and differing.mean() < 0.03


@pytest.mark.parametrize("folds", [2, 3])
def test_cross_validation_tests_each_image_once_without_training_on_it(tmp_path, folds):
    sets.voc(tmp_path)
    examples, left_out = read_dataset(tmp_path), []

    def fit(training):
        left_out.extend(set(examples) - set(training))
        return Bright()

    figures = cross_validate(examples, fit, folds)
    assert sorted(left_out, key=examples.index) == examples
    assert figures.detections == evaluate(Bright(), tmp_path).detections


def test_folds_of_a_video_are_runs():
    frames = [replace(example([]), video="clip", frame=number) for number in range(6)]
    tests = [[frame.frame for frame in test] for _, test in split_folds(frames, 3)]
    assert tests == [[0, 1], [2, 3], [4, 5]]
    with pytest.raises(InputError, match="6 images cannot be split into 7"):
        split_folds(frames, 7)


def test_folds_of_one_cameras_images_are_runs():
    images = [replace(example([]), name=f"{number}.jpg") for number in range(12)]
    angles = np.arange(12) / 20
    appearances = dict(zip(images, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    tests = [test for _, test in split_folds(mark_footage(images[::-1], appearances), 2)]
    assert [image.name for test in tests for image in test] == [image.name for image in images]


@pytest.mark.parametrize("target", ["images/0.png", "masks/0.png"])
def test_a_plot_never_replaces_part_of_the_dataset(command, reader, tmp_path, target):
    sets.masks(root := tmp_path / "set")
    outcome = command("evaluate", root, *reader, "--plot", root / target, "--overwrite")
    assert outcome.status == 1 and "is an input" in outcome.err
