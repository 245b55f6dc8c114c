"""Training the cascade, on drawn figures."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from gpuped.api.detector import Detector
from gpuped.devices import CPU
from gpuped.evaluation import evaluate, silent
from gpuped.io.model_file import write_model
from gpuped.training import cascade
from gpuped.training.boosting import split_search
from gpuped.training.samples import Variation, people
from gpuped.training.samples.mining import MiningImage
from tests.figures import RECIPE, WINDOWS, drawn


def fit(examples, seed=0, **options):
    options = {"device": CPU, "recipe": RECIPE} | options
    return cascade.fit(examples, [], seed=seed, progress=silent, **options)


@pytest.fixture(scope="module")
def model():
    return fit([drawn(seed) for seed in range(12)])


def test_a_trained_cascade_finds_new_figures(model):
    figures = evaluate(
        Detector(model, "cpu"), [drawn(seed) for seed in range(20, 30)], min_height=56
    )
    assert figures.ap50 > 0.9
    assert figures.mean_iou > 0.7


def test_one_seed_gives_one_model(model, tmp_path):
    examples = [drawn(seed) for seed in range(12)]
    for name, made in {"first": model, "again": fit(examples), "other": fit(examples, 1)}.items():
        write_model(made, tmp_path / name)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "again").read_bytes()
    assert (tmp_path / "first").read_bytes() != (tmp_path / "other").read_bytes()


def test_adapting_adds_trees_that_find_the_new_kind(model):
    adapted = fit([drawn(seed, "rectangle") for seed in range(12)], base=model)
    np.testing.assert_array_equal(adapted.trees.splits[: len(model.trees)], model.trees.splits)
    assert len(adapted.trees) > len(model.trees)
    new = [drawn(seed, "rectangle") for seed in range(20, 30)]
    assert evaluate(Detector(adapted, "cpu"), new, min_height=56).ap50 > 0.9


def test_samples_are_the_same_on_a_gpu(fast_gpu):
    on_cpu, on_gpu = (
        people(WINDOWS, [drawn(0)], 3, Variation(), seed=[0], device=device, progress=silent)[0]
        for device in (CPU, fast_gpu)
    )
    np.testing.assert_array_equal(on_gpu, on_cpu)


def test_a_gpu_trains_the_same_model(fast_gpu):
    recipe = replace(RECIPE, people=40, random=60, mined=20)
    on_cpu, on_gpu = (fit([drawn(0), drawn(1)], device=d, recipe=recipe) for d in (CPU, fast_gpu))
    np.testing.assert_array_equal(on_gpu.trees.leaves, on_cpu.trees.leaves)


def test_a_tree_is_as_good_as_scikit_learns():
    rng = np.random.default_rng(0)
    values = rng.integers(-900, 900, (6, 3000)).astype("i2")
    labels = np.where(values[1] > 100, values[4] > -300, values[2] > 600) ^ (
        rng.random(3000) < 0.05
    )
    # With a zero corner in every other place, feature k is row 4k of the table.
    table = np.zeros((24, 3000), "i2")
    table[::4] = values
    pool = np.array([[4 * k, -1, 2 << 8 | 1, 0] for k in range(6)], "i4")
    picks, thresholds = split_search.grow(table, pool, labels, np.ones(3000))
    nodes = pool[picks]
    nodes[:, 3] = thresholds
    leaves = split_search.leaf_indices(table, nodes)
    ours = (np.bincount(leaves, labels) / np.bincount(leaves))[leaves]
    theirs = DecisionTreeClassifier(max_depth=2).fit(values.T, labels).predict_proba(values.T)[:, 1]
    assert picks.tolist() == [1, 2, 4]
    assert roc_auc_score(labels, ours) > roc_auc_score(labels, theirs) - 0.01


@pytest.mark.parametrize(
    ("has_bystanders", "bystanders", "expected"),
    [
        (False, None, [False, True, True, True, False]),
        (True, None, [False, True, False, False, False]),
        (True, np.array([[200.0, 0, 241, 100]]), [False, True, False, True, False]),
    ],
)
def test_only_windows_known_to_be_empty_are_mined(has_bystanders, bystanders, expected):
    person, crowd = np.array([[0.0, 0, 82, 200]]), np.array([[500.0, 0, 900, 200]])
    scene = MiningImage(np.zeros((1, 1, 3), "u1"), person, crowd, 40, has_bystanders)
    on_person, on_leg, on_crowd = [2, 5, 84, 205], [9, 120, 40, 195], [600, 0, 641, 100]
    boxes = np.array([on_person, on_leg, [200, 0, 241, 100], [300, 0, 341, 100], on_crowd], float)
    assert scene.is_empty(boxes, bystanders).tolist() == expected
