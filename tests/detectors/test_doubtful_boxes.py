"""A judge that sees only the boxes whose fate it could change."""

from dataclasses import replace

import numpy as np
import pytest

from gpuped.detectors import load_model
from gpuped.detectors.model import Run, Search
from gpuped.devices import CPU
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from gpuped.stages.batch import Batch
from gpuped.stages.fusion import Blend, Opinions, rescore, set_aside
from gpuped.stages.rows import CANDIDATE_COLUMNS, SCORE, Rows

SCORES = [-900, -500, -499, 0, 299, 300, 2000]


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return CPU if request.param == "cpu" else request.getfixturevalue("checking_simulator")


def lists(device, count):
    table = np.zeros((len(SCORES), CANDIDATE_COLUMNS), np.int32)
    table[:, SCORE] = SCORES
    empty = (Rows(device, len(SCORES), CANDIDATE_COLUMNS) for _ in range(count))
    return Rows.of(device, table), *empty


def test_boxes_are_sorted_by_their_scores(device):
    boxes, doubtful, settled = lists(device, 2)
    set_aside(boxes, -499, 300, 5, doubtful, settled)
    assert doubtful.download()[:, SCORE].tolist() == [-499, 0, 299]
    assert settled.download()[:, SCORE].tolist() == [305, 2005]


def test_a_score_may_fall_freely_but_rises_by_at_most_the_gain(device):
    boxes, out = lists(device, 1)
    trees = device.upload(np.int32([5000, 200, -200, 202, 0, -9000, 9000]))
    rescore(boxes, Opinions(trees=trees), Blend(own=1, trees=0.5, most_gain=100), -9999, out)
    assert out.download()[:, SCORE].tolist() == [-4200, -800, -599, -400, 100, 299, 2100]


def test_a_threshold_spares_the_judge_and_changes_nothing_that_reaches_it():
    model, batch = load_model("conv-hot"), Batch.pack([as_rgb(sample_paths()[0])], CPU)
    runs = Run(CPU, Search(64)), Run(CPU, replace(Search(64), min_score=-500))
    every, few = (model.find(batch, run).download() for run in runs)
    assert np.array_equal(every[every[:, SCORE] >= -500], few)
    judged = [dict(run.lists)["doubtful 1"].length() for run in runs]
    assert judged[1] < judged[0] / 2
