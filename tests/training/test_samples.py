"""Training samples: their boxes must stay on their people, whatever is done to the picture."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from gpuped.evaluation.matching import iou
from gpuped.training.samples.bank import Bank
from gpuped.training.samples.pasting import collage, hide_legs
from gpuped.training.samples.sample import Augmentation, Sample, frame

NOTHING = np.empty((0, 4))


def red_person(box=(200, 80, 260, 240), size=(500, 340)):
    picture = Image.new("RGB", size)
    ImageDraw.Draw(picture).ellipse((*box[:2], box[2] - 1, box[3] - 1), "red")
    return Sample(np.array(picture), np.array([box], float), NOTHING)


def red_box(pixels):
    is_red = (pixels[..., 0] > 128) & (pixels[..., 1] < 40)
    return np.array(Image.fromarray(is_red).getbbox(), float)


@pytest.mark.parametrize(
    "augmentation", [Augmentation(leaning=1, cut=0), Augmentation(leaning=0, cut=1)]
)
def test_the_box_follows_the_person(augmentation):
    samples = [frame(red_person(), augmentation, np.random.default_rng(seed)) for seed in range(40)]
    fits = [
        iou(sample.people[0], red_box(sample.pixels)) for sample in samples if len(sample.people)
    ]
    assert len(fits) > 25 and min(fits) > 0.85
    assert all(len(sample.people) + len(sample.ignore) == 1 for sample in samples)


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (700, 2), (61, 161)])
def test_any_picture_can_be_framed(size):
    people = np.array([[0.0, 0, *size]])
    for seed in range(30):
        source = Sample(np.zeros((*size[::-1], 3), "u1"), people[: seed % 2], NOTHING)
        sample = frame(source, Augmentation(leaning=0.5, cut=0.5), np.random.default_rng(seed))
        assert (
            sample.pixels.size and (sample.people <= np.tile(sample.pixels.shape[1::-1], 2)).all()
        )


def test_hidden_legs_leave_the_box():
    for seed in range(10):
        sample = hide_legs(
            red_person(), Image.new("RGB", (2, 2), "blue"), np.random.default_rng(seed)
        )
        assert sample.people[0, 3] < 215
        assert iou(sample.people[0], red_box(sample.pixels)) > 0.9


def test_a_collage_labels_every_pasted_pixel():
    figure = Image.new("RGBA", (40, 120), "white")
    for seed in range(6):
        sample = collage(np.zeros((9, 9, 3), "u1"), [figure], np.random.default_rng(seed))
        unlabelled = sample.pixels[..., 0] > 175
        assert unlabelled.any() and len(sample.people)
        for x0, y0, x1, y1 in np.concatenate([sample.people, sample.ignore]).astype(int):
            unlabelled[y0:y1, x0:x1] = False
        assert not unlabelled.any()


@pytest.mark.parametrize(
    ("has_bystanders", "expected"),
    [(False, [True, True, True, False]), (True, [True, True, False, False])],
)
def test_the_labels_judge_only_what_they_know(has_bystanders, expected):
    person, crowd = np.array([[0.0, 0, 82, 200]]), np.array([[500.0, 0, 900, 200]])
    sample = Sample(np.zeros((1, 1, 3), "u1"), person, crowd, has_bystanders)
    on_person, on_leg, on_crowd = [2, 5, 84, 205], [9, 120, 40, 195], [600, 0, 641, 100]
    boxes = np.array([on_person, on_leg, [200, 0, 241, 100], on_crowd], float)
    assert sample.is_known(boxes, sample.nearest(boxes)[1]).tolist() == expected


def test_a_bank_never_grows_and_thinning_keeps_its_sums():
    rng, bank = np.random.default_rng(0), Bank(3000, 1)
    values = rng.integers(256, size=4000)
    bank.add(values.astype("u1").reshape(-1, 1, 1, 1), values[:, None])
    assert bank.count == 3000
    bank.thin(bank.notes[:, 0] + 30, 1000, rng)
    assert bank.count == 1000
    np.testing.assert_array_equal(bank.cells.ravel(), bank.notes[:, 0])
    assert bank.weights @ bank.notes[:, 0] == pytest.approx(values[:3000].sum(), rel=0.06)
