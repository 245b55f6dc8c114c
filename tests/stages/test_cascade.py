"""The soft cascade and box fitting, with random weights."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from gpuped.detectors.cascade import Cascade
from gpuped.detectors.channels import Channels
from gpuped.detectors.first_stage import FirstStage, Proposer
from gpuped.detectors.model import Run, Search
from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.samples import sample_paths
from gpuped.stages.batch import Batch
from gpuped.stages.boxes import fit_boxes, window_boxes
from gpuped.stages.boxes.fit import CELL_UNITS
from gpuped.stages.cascade import Trees, cuda, passing_windows, scan_windows
from gpuped.stages.cascade.trees import MINUS, PLUS, THRESHOLD, WIDE
from gpuped.stages.channels import gradient_channels
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import Tiles
from gpuped.stages.rows import CANDIDATE_COLUMNS, PARTS, SUBPIXEL, X0
from gpuped.stages.suppression import Overlap
from gpuped.stages.window import Window
from gpuped.training.boosting.haar_pool import draw_features
from gpuped.training.box_regression import centred_boxes

WHOLE, UPPER = Window(rows=14, cols=9, person=12), Window(rows=10, cols=11, person=8)
FRAME = np.array(Image.open(sample_paths()[0]))


@pytest.fixture(scope="module")
def atlas():
    batch = Batch.pack([FRAME], CPU)
    tiles = Tiles.cut(batch.sizes, source=0, scale=1.5, top=20, left=30, rows=25, cols=43)
    return Channels().atlas(build_octaves(batch), tiles)


def every_window(atlas, window=WHOLE):
    """Return (row, col, window row, channel, window col), of an atlas or of an image's channels."""
    is_image = isinstance(atlas, np.ndarray)
    cells = atlas.swapaxes(0, 1) if is_image else atlas.tiles.split(atlas.cells)[0]
    return sliding_window_view(cells.astype(int), (window.rows, 10, window.cols))[:, 0]


def running_scores(atlas, splits, leaves, window=WHOLE):
    """Return (tree, row, col) by brute force."""
    windows = every_window(atlas, window)

    def goes_right(split):
        a, ay, ax, b, by, bx, tall, wide, threshold, unsigned = split.tolist()
        value = windows[..., ay : ay + tall, a, ax : ax + wide].sum(axis=(2, 3))
        if b >= 0:
            value -= windows[..., by : by + tall, b, bx : bx + wide].sum(axis=(2, 3))
        return (abs(value) if unsigned else value) > threshold

    reached = [
        values[np.where(goes_right(root), 2 + goes_right(right), goes_right(left))]
        for (root, left, right), values in zip(splits, leaves, strict=True)
    ]
    return np.cumsum(reached, axis=0)


def random_proposer(atlas, count, window=WHOLE):
    rng = np.random.default_rng(count)
    splits = draw_features((window.rows, 10, window.cols), count * 3, rng).reshape(count, 3, -1)
    splits[..., THRESHOLD] = rng.integers(-30, 90, splits.shape[:2])
    leaves = rng.integers(-500, 500, (count, 4), np.int16)
    floors = np.quantile(running_scores(atlas, splits, leaves, window), 0.15, axis=(1, 2)).astype(
        np.int32
    )
    boxes = centred_boxes(window, 10, 0.41)
    boxes = replace(boxes, weights=rng.integers(-300, 300, boxes.weights.shape, np.int16))
    trees = Trees(window.rows, window.cols, 10, splits, leaves, floors)
    return Proposer(window, trees, boxes)


def random_model(atlas, count):
    proposers = tuple(random_proposer(atlas, count, window) for window in (WHOLE, UPPER))
    return Cascade(first=FirstStage(Channels(), proposers, 2, Overlap(0.5, 0.8)))


@pytest.mark.parametrize("share", [0, 0.6])
def test_scores_equal_brute_force(atlas, share):
    trees = random_proposer(atlas, 70).trees
    scores = running_scores(atlas, trees.splits, trees.leaves)
    least = int(np.quantile(scores[-1], share))
    passed = (scores >= trees.floors[:, None, None]).all(axis=0) & (scores[-1] >= least)
    assert 0.1 < passed.mean() < 0.8
    hits = scan_windows(atlas.integrals, atlas.tiles, trees, least, Run(CPU, Search(1)).rows)
    assert hits.download().tolist() == [[0, y, x, scores[-1, y, x]] for y, x in np.argwhere(passed)]


def test_boxes_equal_the_linear_model(atlas):
    fit, run = random_proposer(atlas, 20).boxes, Run(CPU, Search(1))
    hits, candidates = run.rows("hits", 0, 4), run.rows("candidates", 0, CANDIDATE_COLUMNS)
    hits.extend([np.array([[0, *place, 0] for place in np.ndindex(12, 35)])])
    fit_boxes(atlas.cells, atlas.tiles, hits, fit, candidates)
    edges = (
        np.einsum("yxrkc,erkc->yxe", every_window(atlas), fit.weights) + fit.biases
    ) / CELL_UNITS
    edges = edges.reshape(-1, 4).clip([0, 0, 5, 8], [3, 6, 9, 14])
    expected = (edges + hits.data[:, [2, 1, 2, 1]] + [30, 20, 30, 20]) * 4 * 1.5
    np.testing.assert_allclose(candidates.data[:, X0:PARTS] / SUBPIXEL, expected, atol=0.1)


@pytest.mark.parametrize("on_gpu", [False, True])
def test_the_public_functions_equal_brute_force_across_tiles(gpu, on_gpu):
    device, image, scale = gpu if on_gpu else CPU, FRAME[300:348].copy(), 0.75
    channels = gradient_channels(image, scale)
    proposer = random_proposer(channels, 45)
    trees, fit = proposer.trees, proposer.boxes
    running = running_scores(channels, trees.splits, trees.leaves)
    passed = (running >= trees.floors[:, None, None]).all(axis=0)
    assert passed[:, :100].any() and passed[:, 200:].any()

    places, scores = passing_windows(device.upload(image), trees, scale)
    np.testing.assert_array_equal(device.download(places), np.argwhere(passed))
    np.testing.assert_array_equal(device.download(scores), running[-1][passed])
    sums = np.einsum("nrkc,erkc->ne", every_window(channels)[passed], fit.weights) + fit.biases
    edges = (sums / CELL_UNITS).clip([0, 0, 5, 8], [3, 6, 9, 14])
    expected = (edges + np.argwhere(passed)[:, [1, 0, 1, 0]]) * 4 * scale
    boxes = window_boxes(device.upload(image), places, fit, scale)
    np.testing.assert_allclose(device.download(boxes), expected, atol=0.1)


def test_the_public_functions_on_an_image_that_no_window_fits(atlas):
    proposer, image = random_proposer(atlas, 3), FRAME[:55, :99]
    places, scores = passing_windows(image, proposer.trees)
    assert (places.shape, scores.shape) == ((0, 2), (0,))
    assert window_boxes(image, places, proposer.boxes).shape == (0, 4)
    with pytest.raises(InputError, match="does not fit"):
        window_boxes(image, np.array([[0, 0]]), proposer.boxes)


def trace(model, images, device, **options):
    run = Run(device, Search(48), trace={}, **options)
    model.find(Batch.pack(images, device), run)
    return run.trace


@pytest.mark.parametrize(("count", "is_copied"), [(3, True), (171, True), (171, False)])
def test_kernels_equal_twins(gpu, atlas, count, is_copied, monkeypatch):
    if not is_copied:
        monkeypatch.setattr(cuda, "MAX_COPY", 0)
    model, images = (
        random_model(atlas, count),
        [FRAME[200:275, 240:391], FRAME[:9, :9], FRAME[:61, :43]],
    )
    expected, traced = trace(model, images, CPU), trace(model, images, gpu)
    assert len(expected["boxes"]) > len(expected["proposals"]) > 3
    assert traced.keys() == expected.keys()
    for stage, output in expected.items():
        np.testing.assert_array_equal(traced[stage], output, stage)


def test_tiles_give_the_boxes_of_a_whole_level(atlas):
    model, image = random_model(atlas, 131), FRAME[100:330, :700]
    whole, tiled = trace(model, [image], CPU), trace(model, [image], CPU, memory_budget=1)
    assert tiled["channels"].size > 1.2 * whole["channels"].size
    np.testing.assert_array_equal(tiled["boxes"], whole["boxes"])


def test_a_huge_pyramid_is_refused(atlas):
    with pytest.raises(InputError, match=r"min_height=10 .* use 16 or more"):
        random_model(atlas, 3).check_size((10_000, 10_000), Search(10))


@pytest.mark.parametrize(("column", "value"), [(PLUS, 10), (PLUS + 1, 14), (MINUS, -2), (WIDE, 10)])
def test_trees_that_leave_the_window_are_refused(atlas, column, value):
    trees = random_proposer(atlas, 3).trees
    splits = trees.splits.copy()
    splits[1, 2, column] = value
    with pytest.raises(ValueError, match="outside the window"):
        replace(trees, splits=splits)
