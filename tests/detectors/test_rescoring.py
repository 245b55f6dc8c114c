"""`hot-haar` and `fused`: where their scores come from, and their training on drawn figures."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from gpuped import Detector
from gpuped.detectors import load_model
from gpuped.detectors.model import LOWEST_SCORE, Run, Search
from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.evaluation import evaluate, silent
from gpuped.stages.batch import Batch
from gpuped.stages.fusion import Blend
from gpuped.stages.rows import SCORE
from gpuped.stages.suppression import Overlap
from gpuped.training import blending, cascade, fused, hot_haar
from gpuped.training.boosting.losses import SCORE_ONE
from gpuped.training.calibration import RawScores
from gpuped.training.svm import Fitting
from tests.figures import JUDGE, RECIPE, drawn
from tests.footage import crop

OPTIONS = {"seed": 0, "device": CPU, "progress": silent}
SMALL = {"passes": 2, "samples": 30, "fitting": Fitting(components=24)}
SEARCH = Search(80)


def scores(model):
    return Detector(model, CPU).candidates([crop()], SEARCH)[0][:, SCORE]


def with_last(model, **changes):
    return replace(model, judges=(*model.judges[:-1], replace(model.judges[-1], **changes)))


def test_the_svm_of_hot_haar_is_a_sum_of_gaussians():
    everything = {"blend": Blend(svm=4096), "overlap": Overlap(1, 1), "bar": LOWEST_SCORE}
    model, run = with_last(load_model("hot-haar"), **everything), Run(CPU, SEARCH, trace={})
    model.find(Batch.pack([crop()], CPU), run)
    svm = model.judges[-1].scorer.svm
    gaps = run.trace["projection"][:, None].astype(float) - svm.supports
    expected = np.exp(-svm.gamma * (gaps**2).sum(axis=2)) @ svm.weights + svm.bias
    assert scores(model) / 4096 == pytest.approx(np.sort(expected)[::-1], abs=2e-3)
    assert expected.max() > 0


@pytest.mark.parametrize("source", ["own", "svm", "regions", "trees"])
def test_each_source_moves_the_score_of_fused(source):
    shipped = load_model("fused")
    blend = replace(shipped.judges[-1].blend, most_gain=None)  # which so clear a person reaches
    alone = Blend(**{source: getattr(blend, source)})
    whole, without, own = (
        scores(with_last(shipped, blend=one))[0]
        for one in (blend, replace(blend, **{source: 0}), alone)
    )
    assert abs(own) > 2 and whole - without == pytest.approx(own, abs=2)


def test_fused_puts_three_parts_in_order_inside_the_box():
    found = Detector(load_model("fused"), CPU).detect(crop())
    [(x0, y0, x1, y1)], [parts] = found.xyxy, found.parts
    assert y0 < parts[0, 1] < parts[1, 1] < parts[2, 1] < y1
    assert ((x0 < parts[:, 0]) & (parts[:, 0] < x1)).all()


def test_the_weights_follow_the_evidence():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(20_000, 3)) * (1000, 1, 10_000)
    correct = rng.random(len(sources)) < expit(sources @ (2e-3, 1, -1e-4))
    log_odds = np.array(blending.weigh(sources, correct).weights) / SCORE_ONE
    assert log_odds == pytest.approx([2e-3, 1, 0, 0], rel=0.1)


@pytest.fixture
def small_recipes(monkeypatch):
    monkeypatch.setattr(hot_haar, "BEFORE", replace(RECIPE, judges=RECIPE.judges[:1]))
    monkeypatch.setattr(cascade, "ADAPTATION", RECIPE)
    monkeypatch.setattr(fused, "TREES", replace(fused.TREES, **JUDGE))
    for module, name in ((hot_haar, "SVM"), (hot_haar, "SVM_ADAPTATION"), (fused, "SVM")):
        monkeypatch.setattr(module, name, replace(getattr(module, name), **SMALL))


def people(body, seeds=range(12)):
    return [drawn(seed, body) for seed in seeds]


def ap50(model, body):
    detector = Detector(replace(model, calibration=RawScores()), CPU)
    return evaluate(detector, people(body, range(20, 30)), min_height=56).ap50


def test_hot_haar_trains_and_adapts(small_recipes):
    model = hot_haar.fit(
        people("ellipse"), [], held=(people("ellipse", range(40, 44)), []), **OPTIONS
    )
    assert ap50(model, "ellipse") > 0.85
    # A first stage grows only if it makes mistakes: here, on figures that are upside down.
    lookalikes = [
        replace(one, read_image=one.read_image()[::-1].copy, boxes=one.boxes[:0])
        for one in people("ellipse", range(50, 62))
    ]
    adapted = hot_haar.fit(
        people("rectangle"),
        lookalikes,
        held=(people("rectangle", range(40, 44)), []),
        base=model,
        **OPTIONS,
    )
    assert ap50(adapted, "rectangle") > 0.85
    assert len(adapted.first.proposers[0].trees) > len(model.first.proposers[0].trees)
    assert len(adapted.judges[0].trees.scoring) > len(model.judges[0].trees.scoring)


def test_fused_trains_on_a_given_cascade_and_adapts(small_recipes):
    first = cascade.fit(people("ellipse"), [], recipe=RECIPE, **OPTIONS)
    held = people("ellipse", range(40, 44)), []
    model = fused.fit(people("ellipse"), [], held=held, using=[first], **OPTIONS)
    assert model.judges[0].trees is first.judges[0].trees
    assert ap50(model, "ellipse") > 0.85
    held = people("rectangle", range(40, 44)), []
    adapted = fused.fit(people("rectangle"), [], held=held, base=model, **OPTIONS)
    assert ap50(adapted, "rectangle") > 0.85
    assert adapted.rrr is model.rrr


def test_fused_on_the_network_searches_more_and_keeps_its_scale_of_scores(small_recipes):
    held = people("ellipse", range(40, 44)), []
    model = fused.fit(people("ellipse"), [], held=held, **OPTIONS)
    [judge] = model.judges
    assert model.first.mirrors and model.rrr.segmenter.shrink == 4
    assert (judge.blend.own, judge.blend.most_gain) == (1, fused.MOST_GAIN)
    assert ap50(model, "ellipse") > 0.85


@pytest.mark.parametrize("names", [["hot-haar"], ["cascade", "cascade"]])
def test_fused_refuses_other_models(names):
    with pytest.raises(InputError, match="one conv-hot or cascade model, one rrr model"):
        fused.fit([], [], held=([], []), using=list(map(load_model, names)), **OPTIONS)
