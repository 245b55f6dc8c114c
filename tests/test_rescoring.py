"""`hot-haar` and `fused`: where their scores come from, and their training on drawn figures."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy.special import expit

from gpuped import Detector
from gpuped.detectors import load_model
from gpuped.detectors.model import Run, Search
from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.evaluation import evaluate, silent
from gpuped.stages.batch import Batch
from gpuped.stages.fusion import Blend
from gpuped.stages.rows import SCORE
from gpuped.training import cascade, fused, hot_haar, rescorer
from gpuped.training.boosting import SCORE_ONE
from gpuped.training.calibration import RawScores
from gpuped.training.svm import Fitting
from tests.figures import RECIPE, WINDOWS, drawn
from tests.footage import crop

OPTIONS = {"seed": 0, "device": CPU, "progress": silent}
SMALL = {"people": 120, "mined": 200, "fitting": Fitting(components=24)}
SEARCH = Search(80)


def scores(model):
    return Detector(model, CPU).candidates([crop()], SEARCH)[0][:, SCORE]


def test_every_score_of_hot_haar_is_the_svms():
    model, run = load_model("hot-haar"), Run(CPU, SEARCH, trace={})
    model.find(Batch.pack([crop()], CPU), run)
    svm = model.rescorer.svm
    gaps = run.trace["projection"][:, None].astype(float) - svm.supports
    expected = np.exp(-svm.gamma * (gaps**2).sum(axis=2)) @ svm.weights + svm.bias
    assert scores(model) / Blend().svm == pytest.approx(np.sort(expected)[::-1], abs=2e-3)
    assert expected.max() > 0


@pytest.mark.parametrize("source", ["own", "svm", "regions"])
def test_each_source_moves_the_score_of_fused(source):
    model = load_model("fused")
    without = replace(model, blend=replace(model.blend, **{source: 0.0}))
    assert abs(scores(model)[0] - scores(without)[0]) > 50


def test_fused_puts_three_parts_in_order_inside_the_box():
    found = Detector(load_model("fused"), CPU).detect(crop())
    [(x0, y0, x1, y1)], [parts] = found.xyxy, found.parts
    assert y0 < parts[0, 1] < parts[1, 1] < parts[2, 1] < y1
    assert ((x0 < parts[:, 0]) & (parts[:, 0] < x1)).all()


def test_the_weights_follow_the_evidence():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(20_000, 3)) * (1000, 1, 10_000)
    correct = rng.random(len(sources)) < expit(sources @ (2e-3, 1, -1e-4))
    log_odds = np.array(astuple(fused.weigh(sources, correct))) / (2 * SCORE_ONE)
    assert log_odds == pytest.approx([2e-3, 1, 0], rel=0.1)
    assert fused.weigh(sources, np.ones(len(sources), bool)).own > 0


@pytest.fixture
def small_recipes(monkeypatch):
    windows = replace(WINDOWS, groups=("hot",))
    second = replace(hot_haar.SECOND, windows=windows, **SMALL)
    monkeypatch.setattr(hot_haar, "FIRST", replace(RECIPE, windows=windows))
    monkeypatch.setattr(hot_haar, "FIRST_ADAPTATION", RECIPE)
    monkeypatch.setattr(cascade, "ADAPTATION", RECIPE)
    for module, name in ((hot_haar, "SECOND"), (fused, "SECOND"), (rescorer, "ADAPTATION")):
        monkeypatch.setattr(module, name, second)


def people(body, seeds=range(12)):
    return [drawn(seed, body) for seed in seeds]


def ap50(model, body):
    detector = Detector(replace(model, calibration=RawScores()), CPU)
    return evaluate(detector, people(body, range(20, 30)), min_height=56).ap50


def test_hot_haar_trains_and_adapts(small_recipes):
    model = hot_haar.fit(people("ellipse"), [], **OPTIONS)
    assert ap50(model, "ellipse") > 0.85
    adapted = hot_haar.fit(people("rectangle"), [], base=model, **OPTIONS)
    assert ap50(adapted, "rectangle") > 0.85
    assert len(adapted.first.trees) > len(model.first.trees)


def test_fused_trains_on_a_given_cascade_and_adapts(small_recipes):
    first = cascade.fit(people("ellipse"), [], recipe=RECIPE, **OPTIONS)
    held = people("ellipse", range(40, 44)), []
    model = fused.fit(people("ellipse"), [], held=held, using=[first], **OPTIONS)
    np.testing.assert_array_equal(model.first.trees.splits, first.trees.splits)
    assert ap50(model, "ellipse") > 0.85
    held = people("rectangle", range(40, 44)), []
    adapted = fused.fit(people("rectangle"), [], held=held, base=model, **OPTIONS)
    assert ap50(adapted, "rectangle") > 0.85
    assert adapted.rrr is model.rrr


@pytest.mark.parametrize("names", [["hot-haar"], ["cascade", "cascade"]])
def test_fused_refuses_other_models(names):
    with pytest.raises(InputError, match="one cascade model, one rrr model"):
        fused.fit([], [], held=([], []), using=list(map(load_model, names)), **OPTIONS)
