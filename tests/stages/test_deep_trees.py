"""The judges' trees, with random weights, against brute force."""

from dataclasses import replace

import numpy as np
import pytest

from gpuped.detectors.channels import Channels
from gpuped.devices import CPU
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from gpuped.stages.batch import Batch
from gpuped.stages.cascade.trees import PLUS, THRESHOLD
from gpuped.stages.cutouts import cut_out
from gpuped.stages.deep_trees import REJECTED, DeepTrees, Ensemble, judge_windows
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import CELL, LEFT, ONE, SCALE, TOP
from gpuped.stages.rows import CANDIDATE_COLUMNS, PARTS, SUBPIXEL, X0, Rows
from gpuped.stages.window import Window
from gpuped.training.boosting.haar_pool import draw_features

IMAGE = as_rgb(sample_paths()[0])[150:400, 50:350].copy()
WINDOW, CHANNELS = Window(rows=12, cols=9, person=10, per_width=2), Channels(("hot", "gradient"))
SHAPE = WINDOW.rows, len(CHANNELS), WINDOW.cols


def boxes(count):
    rng = np.random.default_rng(count)
    corners = rng.integers(-10, 240, (count, 2))
    return np.hstack([corners, corners + rng.integers((10, 30), (60, 120), (count, 2))])


def rows_of(xyxy, device):
    table = np.zeros((len(xyxy), CANDIDATE_COLUMNS), np.int32)
    table[:, X0:PARTS] = xyxy * SUBPIXEL
    rows = Rows(device, len(table), CANDIDATE_COLUMNS)
    rows.data, rows.count = device.upload(table), device.upload(np.int32([len(table)]))
    return rows


def random_trees(count, depth, floor):
    rng = np.random.default_rng(count)

    def ensemble(trees, outputs, reach):
        splits = draw_features(SHAPE, trees * depth, rng).reshape(trees, depth, -1)
        splits[..., THRESHOLD] = rng.integers(-20, 40, (trees, depth))
        return Ensemble(splits, rng.integers(-reach, reach, (trees, 2**depth, outputs), np.int16))

    return DeepTrees(*SHAPE, ensemble(count, 1, 200), ensemble(64, 4, 900), floor)


def judged(trees, xyxy, device):
    batch, rows = Batch.pack([IMAGE], device), rows_of(xyxy, device)
    [tiles] = cut_out(rows, batch.sizes, WINDOW, len(xyxy))
    cells, scores = CHANNELS.cells(build_octaves(batch), tiles), device.empty(len(xyxy), np.int32)
    judge_windows(cells, trees, WINDOW, batch.sizes, range(len(xyxy)), rows, scores)
    moved = device.download(rows.data)[:, X0:PARTS] / SUBPIXEL
    return np.array(tiles.split(device.download(cells))), device.download(scores), moved


def leaves_reached(windows, ensemble):
    """Return (tree, window, output)."""

    def answer(split):
        a, ay, ax, b, by, bx, tall, wide, threshold, unsigned = split.tolist()
        value = windows[:, ay : ay + tall, a, ax : ax + wide].sum(axis=(1, 2), dtype=int)
        if b >= 0:
            value -= windows[:, by : by + tall, b, bx : bx + wide].sum(axis=(1, 2), dtype=int)
        return (abs(value) if unsigned else value) > threshold

    bits = 2 ** np.arange(ensemble.depth)[::-1]
    pairs = zip(ensemble.splits, ensemble.leaves, strict=True)
    return np.array([leaves[bits @ list(map(answer, splits))] for splits, leaves in pairs], int)


@pytest.mark.parametrize(("count", "depth"), [(21, 3), (37, 8)])
def test_scores_and_boxes_equal_brute_force(count, depth):
    trees, before = random_trees(96, depth, REJECTED), boxes(count)
    windows = judged(trees, before, CPU)[0]
    running = leaves_reached(windows, trees.scoring)[..., 0].cumsum(axis=0)[31::32]
    trees = replace(trees, floor=min(int(np.median(running.min(axis=0))), 0))
    _, scores, after = judged(trees, before, CPU)
    passed = (running >= trees.floor).all(axis=0)
    assert 2 < passed.sum() < count - 2
    np.testing.assert_array_equal(scores, np.where(passed, running[-1], REJECTED))

    frames = ((before[:, 2:] - before[:, :2]) * (2, 1)).max(axis=1, keepdims=True)
    moved = before + leaves_reached(windows, trees.refining).sum(axis=0) / 2**14 * frames
    moved[:, :2] = moved[:, :2].clip(0, (299, 249))
    moved[:, 2:] = moved[:, 2:].clip(moved[:, :2] + 1, (300, 250))
    np.testing.assert_allclose(after, np.where(passed[:, None], moved, before), atol=0.07)


@pytest.mark.parametrize(("trees", "floor"), [(32, REJECTED), (288, -1500)])
def test_the_kernel_equals_the_twin(gpu, trees, floor):
    model = random_trees(trees, 5, floor)
    for made, expected in zip(*(judged(model, boxes(7), on) for on in (gpu, CPU)), strict=True):
        np.testing.assert_array_equal(made, expected)


def test_a_wide_box_hangs_from_the_top_of_a_taller_frame():
    whole, upper = [100, 50, 140, 130], [100, 50, 140, 90]
    [tiles] = cut_out(rows_of(np.array([whole, upper]), CPU), [(250, 300)], WINDOW, 2)
    for tile in tiles.table:
        assert (tile[[SCALE, LEFT, TOP]] / ONE).tolist() == [8 / CELL, 120 - 4.5 * 8, 50 - 8]


def test_trees_that_leave_the_window_or_overfill_a_block_are_refused():
    trees = random_trees(32, 2, 0)
    splits = trees.refining.splits.copy()
    splits[3, 1, PLUS + 1] = WINDOW.rows
    with pytest.raises(ValueError, match="outside the window"):
        replace(trees, refining=replace(trees.refining, splits=splits))
    with pytest.raises(ValueError, match="too large"):
        replace(trees, rows=48, cols=15)
    with pytest.raises(ValueError, match="wrong shape"):
        Ensemble(trees.scoring.splits[:31], trees.scoring.leaves[:31])
