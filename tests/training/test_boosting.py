"""Training the cascade, on drawn figures."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from gpuped.api.detector import Detector
from gpuped.detectors import load_model
from gpuped.devices import CPU
from gpuped.devices.threads import get_threads, set_threads
from gpuped.errors import InputError
from gpuped.evaluation import evaluate, silent
from gpuped.io.model_file import write_model
from gpuped.training import cascade
from gpuped.training.boosting.growing import grow
from tests.figures import RECIPE, drawn
from tests.pinned import FOLDER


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


def test_another_seed_gives_another_model(model):
    other = fit([drawn(seed) for seed in range(12)], 1)
    assert (other.judges[0].trees.scoring.splits != model.judges[0].trees.scoring.splits).any()


def test_adapting_adds_trees_that_find_the_new_kind(model):
    adapted = fit([drawn(seed, "rectangle") for seed in range(12)], base=model)
    for before, after in zip(model.judges, adapted.judges, strict=True):
        old, new = before.trees.scoring, after.trees.scoring
        assert len(new) > len(old)
        np.testing.assert_array_equal(new.splits[: len(old)], old.splits)
    new = [drawn(seed, "rectangle") for seed in range(20, 30)]
    assert evaluate(Detector(adapted, "cpu"), new, min_height=56).ap50 > 0.9


def test_one_seed_gives_one_model_on_any_number_of_threads(model, tmp_path):
    usual = get_threads()
    set_threads(1 if usual > 1 else 3)
    try:
        write_model(fit([drawn(seed) for seed in range(12)]), tmp_path / "other")
    finally:
        set_threads(usual)
    write_model(model, tmp_path / "usual")
    assert (tmp_path / "usual").read_bytes() == (tmp_path / "other").read_bytes()


def test_a_version_1_cascade_can_be_adapted():
    base = load_model(FOLDER / "version-1/cascade.safetensors")
    adapted = fit([drawn(seed) for seed in range(12)], base=base)
    new = [drawn(seed) for seed in range(20, 30)]
    assert evaluate(Detector(adapted, "cpu"), new, min_height=56).ap50 > 0.9
    again = fit([drawn(seed) for seed in range(12)], base=base)
    trees = [model.first.proposers[0].trees for model in (adapted, again)]
    np.testing.assert_array_equal(trees[0].splits, trees[1].splits)


def test_people_too_small_to_learn_are_refused():
    tiny = [replace(example, boxes=example.boxes / 10) for example in map(drawn, range(3))]
    with pytest.raises(InputError, match="people of 24 px or more"):
        fit(tiny)


@pytest.mark.parametrize(("is_oblivious", "depth"), [(False, 2), (True, 3)])
def test_a_tree_is_as_good_as_scikit_learns(is_oblivious, depth):
    rng = np.random.default_rng(0)
    bins = rng.integers(64, size=(6, 3000), dtype="u1")
    labels = np.where(bins[1] > 35, bins[4] > 20, bins[2] > 52) ^ (rng.random(3000) < 0.05)
    pulls = labels - labels.mean()
    chosen, _, leaves = grow(bins, np.arange(6), pulls, np.ones(3000), depth, 1e-3, is_oblivious)
    ours = (np.bincount(leaves, labels) / np.bincount(leaves))[leaves]
    theirs = DecisionTreeClassifier(max_depth=2).fit(bins.T, labels).predict_proba(bins.T)[:, 1]
    assert sorted(chosen) == [1, 2, 4]
    assert roc_auc_score(labels, ours) > roc_auc_score(labels, theirs) - 0.01
