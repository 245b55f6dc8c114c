import numpy as np
import pytest

from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.evaluation.matching import iou
from gpuped.stages.rows import CANDIDATE_COLUMNS, IMAGE, PARTS, SCORE, SUBPIXEL, X0, Rows
from gpuped.stages.suppression import Overlap, cuda, suppress, suppress_rows


def crowd(rng, count, size):
    corners = rng.integers(-20, size[::-1], (count, 2))
    heights = rng.integers(20, 300, (count, 1))
    return np.hstack([corners, corners + np.hstack([heights * 2 // 5, heights])])


def greedy(boxes, scores, union, smaller):
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        others = boxes[kept]
        sides = np.minimum(others[:, 2:], boxes[index, 2:]) - np.maximum(
            others[:, :2], boxes[index, :2]
        )
        shared = sides.clip(0).prod(axis=1)
        by_union = shared > union * (areas[kept] + areas[index] - shared)
        if not (by_union | (shared > smaller * np.minimum(areas[kept], areas[index]))).any():
            kept.append(index)
    return kept


@pytest.mark.parametrize(("union", "smaller"), [(0.5, 1), (1, 0.625), (0.25, 0.75), (0, 0)])
@pytest.mark.parametrize(("count", "size"), [(0, (9, 9)), (300, (200, 300)), (1200, (2160, 3840))])
def test_suppression_is_greedy(count, size, union, smaller):
    rng = np.random.default_rng(count)
    boxes, scores = crowd(rng, count, size), rng.integers(50, size=count)
    kept = suppress(boxes, scores, union=union, smaller=smaller)
    assert kept.tolist() == greedy(boxes, scores, union, smaller)


@pytest.mark.parametrize(
    ("boxes", "scores", "cause"),
    [(np.zeros((2, 3)), [1, 2], "shapes"), (np.zeros((1, 4)), [np.nan], "NaN")],
)
def test_bad_boxes_are_refused(boxes, scores, cause):
    with pytest.raises(InputError, match=cause):
        suppress(boxes, scores)


def survivors(device, rows, sizes, capacity, span=6, penalty=3, doubt=20):
    candidates, kept = Rows.of(device, rows), Rows(device, capacity, CANDIDATE_COLUMNS)
    suppress_rows(candidates, kept, sizes, Overlap(0.4, 0.65, span, 0.3, penalty, 12, doubt))
    return kept


@pytest.fixture
def tied_batch():
    rng = np.random.default_rng(1)
    rows = np.zeros((1900, CANDIDATE_COLUMNS), np.int32)
    rows[:, IMAGE] = rng.choice([0, 2], len(rows), p=[0.9, 0.1])  # image 1 has nobody
    rows[:, SCORE] = rng.integers(-9, 9, len(rows))
    rows[:, X0:PARTS] = crowd(rng, len(rows), (500, 700)) * SUBPIXEL
    rows[:40] = rows[40:80]
    return rows, [(500, 700), (10, 10), (500, 6000)]


def test_votes_give_the_weighted_mean(tied_batch):
    rows = tied_batch[0]
    plain, voted = (survivors(CPU, *tied_batch, 0, span, 0, 0).data for span in (0, 6))
    near = iou(plain[:, None, X0:PARTS].astype(float), rows[:, X0:PARTS].astype(float)) > 0.5
    lacks = (plain[:, SCORE, None] - rows[:, SCORE]).clip(0, 6)
    weights = near * (plain[:, IMAGE, None] == rows[:, IMAGE]) * (6 - lacks)
    means = weights @ rows[:, X0:PARTS] / weights.sum(axis=1, keepdims=True)
    assert np.abs(voted[:, X0:PARTS] - means).max() < 1 < np.abs(plain[:, X0:PARTS] - means).mean()
    np.testing.assert_array_equal(voted[:, :X0], plain[:, :X0])

    losses = plain[:, SCORE] - survivors(CPU, *tied_batch, 0, 6, 0, 20).data[:, SCORE]
    np.testing.assert_array_equal(losses, 20 * (12 - weights.sum(axis=1)).clip(0) // 12)
    assert losses.min() == 0 < losses.max()


def test_a_box_that_nests_with_a_better_one_pays_the_penalty():
    person, legs, beside, apart = (
        [0, 0, 40, 100],
        [5, 55, 35, 100],
        [25, 0, 65, 100],
        [99, 0, 139, 99],
    )
    rows = np.zeros((4, CANDIDATE_COLUMNS), np.int32)
    rows[:, SCORE], rows[:, X0:PARTS] = (
        (90, 80, 70, 60),
        np.array([person, legs, beside, apart]) * SUBPIXEL,
    )
    candidates, kept = Rows(CPU, 0, CANDIDATE_COLUMNS), Rows(CPU, 0, CANDIDATE_COLUMNS)
    candidates.extend([rows])
    suppress_rows(candidates, kept, [(100, 200)], Overlap(0.5, 1, nested=0.65, penalty=50))
    assert kept.data[:, SCORE].tolist() == [90, 30, 70, 60]


def test_kernel_equals_twin(gpu, tied_batch):
    assert np.bincount(tied_batch[0][:, IMAGE]).max() > 1.5 * cuda.FEW  # so both ways are taken
    expected = survivors(CPU, *tied_batch, 0).download()
    assert 50 < len(expected) < 500
    np.testing.assert_array_equal(survivors(gpu, *tied_batch, 500).download(), expected)


def test_kernel_counts_past_a_full_list(gpu, tied_batch):
    assert (
        gpu.download(survivors(gpu, *tied_batch, 3).count) == survivors(CPU, *tied_batch, 0).count
    )
