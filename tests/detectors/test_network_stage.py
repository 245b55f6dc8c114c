"""The network as a first stage, with random weights: its input, its boxes and its tiles."""

from dataclasses import replace

import numpy as np
import pytest

from gpuped import Detector
from gpuped.detectors import load_model
from gpuped.detectors.close_ups import CPU_GROUP, CloseUps
from gpuped.detectors.conv_hot import ConvHot
from gpuped.detectors.model import Run, Search
from gpuped.detectors.network_stage import NetworkStage
from gpuped.devices import CPU
from gpuped.diagnostics.parity import compare
from gpuped.errors import InputError
from gpuped.evaluation.matching import iou
from gpuped.io.images import as_rgb
from gpuped.io.model_file import write_model
from gpuped.samples import sample_paths
from gpuped.stages.batch import Batch
from gpuped.stages.box_head import BoxHead, propose_boxes
from gpuped.stages.close_ups import Framing
from gpuped.stages.convolution import Network, Wiring
from gpuped.stages.network_input import network_input
from gpuped.stages.network_input.views import OCTAVE
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.rows import CANDIDATE_COLUMNS, PARTS, SCORE, Rows
from gpuped.stages.suppression import KEEP_ALL, Overlap
from tests.stages.test_convolution import random_layer


@pytest.fixture(scope="module")
def model():
    rng, halving = np.random.default_rng(0), Wiring(stride=2)
    layers = [random_layer(rng, 16, 16, 2)]
    layers += [random_layer(rng, 16, 16, 3, halving) for _ in range(4)]
    layers += [random_layer(rng, 16, 16, 1, Wiring(doubles=True, adds=at)) for at in (3, 2)]
    layers += [random_layer(rng, 16, 16, 3)]
    weights = rng.integers(-250, 250, (5, 17), np.int32)
    weights[:, -1] = 256 * 16 * np.array([0, 12, 28, 12, 28])
    first = NetworkStage(
        Network(tuple(layers)), BoxHead(weights), Overlap(0.5), -9999, (40, 125), 27
    )
    return ConvHot(first=first)


def noise(height, width):
    return np.random.default_rng(height).integers(0, 256, (height, width, 3), np.uint8)


def halved(plane):
    padded = np.pad(plane, [(0, side % 2) for side in plane.shape], "edge")
    return (padded.reshape(len(padded) // 2, 2, -1, 2).sum(axis=(1, 3)) + 2) // 4


@pytest.mark.parametrize(("least", "octave"), [(14, -1), (30, 0), (64, 1), (110, 2)])
@pytest.mark.parametrize("size", [(91, 67), (128, 130)])
def test_the_input_is_the_octaves_pixels_in_blocks(model, size, least, octave):
    image = noise(*size)
    red, green, blue = image.astype(int).transpose(2, 0, 1)
    luma = (77 * red + 150 * green + 29 * blue + 128) // 256
    planes = [luma, *(halved((128 + colour - luma).clip(0, 255)) for colour in (blue, red))]
    for index, own in enumerate((0, 1, 1)):
        for _ in range(octave - own):
            planes[index] = halved(planes[index])
        repeats = 2 ** max(own - octave, 0)
        planes[index] = planes[index].repeat(repeats, axis=0).repeat(repeats, axis=1)

    [views] = model.first.octaves.views((size,), Search(least), 1 << 28)
    assert views.table[0, OCTAVE] == octave
    rows, cols = views.maps.sizes[0]
    expected = np.zeros((4, 2 * rows, 2 * cols), int) + np.array([0, 128, 128, 0])[:, None, None]
    for padded, plane in zip(expected, planes, strict=False):
        padded[: plane.shape[0], : plane.shape[1]] = plane
    expected[3] = np.interp(expected[0], [0, 8, 24, 64, 136, 255], [0, 48, 96, 156, 210, 254.625])
    expected = (expected // 2).reshape(4, rows, 2, cols, 2).transpose(1, 3, 0, 2, 4)
    found = network_input(build_octaves(Batch.pack([image], CPU)), [size], views)
    assert np.array_equal(found[: rows * cols], expected.reshape(-1, 16))


def test_a_cell_proposes_the_box_that_the_head_gives(model):
    size, head = (100, 120), model.first.head
    [views] = model.first.octaves.views((size,), Search(60), 1 << 28)
    features = np.random.default_rng(1).integers(0, 128, (64, 16), np.uint8)
    outputs = (features @ head.weights[:, :-1].T + head.weights[:, -1]) // 256
    middles = 16 * (8 * np.argwhere(np.ones((8, 8)))[:, ::-1] + 4)
    lengths = outputs[:, 1:].clip(16)
    boxes = (2 * np.hstack([middles - lengths[:, :2], middles + lengths[:, 2:]])).clip(
        0, 16 * np.array([120, 100, 120, 100])
    )
    least = int(np.median(outputs[:, 0]))
    is_large = (lengths[:, :2] + lengths[:, 2:]).max(axis=1) >= 16 * 30 / 1.3
    wanted = (outputs[:, 0] >= least) & is_large & (boxes[:, 2:] - boxes[:, :2] >= 16).all(axis=1)
    found = Rows(CPU, 0, CANDIDATE_COLUMNS)
    propose_boxes(features, views, 8, head, least, found)
    assert wanted.sum() > 15
    assert np.array_equal(found.data[:, SCORE:PARTS], np.c_[outputs[:, 0], boxes][wanted])


def test_tiles_give_the_candidates_of_a_whole_octave(model):
    batch, found = Batch.pack([noise(1301, 1750)], CPU), []
    for budget in (1 << 30, 1 << 20):
        run = Run(CPU, Search(64), budget, trace={})
        model.find(batch, run)
        found.append(run.trace["boxes"])
    assert len(model.first.octaves.views(batch.sizes, Search(64), 1 << 20)) > 10
    assert len(found[0]) > 1000
    assert np.array_equal(*found)


@pytest.mark.parametrize("least", [20, 64])
def test_every_stage_is_the_same_on_a_gpu(model, gpu, least):
    images = [noise(3 * least, 2 * least + 1), noise(2 * least + 3, least)]
    differences = compare(model, gpu, [images], Search(least))
    assert {"network input", "convolution", "boxes"} <= {one.stage for one in differences}
    assert all(one.values and not one.unequal for one in differences)


def test_a_gpu_gives_the_same_boxes_in_tiles(model, fast_gpu):
    image = noise(70, 1500)
    expected = Detector(model, CPU).detect(image, threshold=0)
    assert Detector(model, fast_gpu, 1 << 20).detect(image, threshold=0) == expected
    assert len(expected) > 10


def test_an_image_shorter_than_anyone_is_not_searched(model):
    assert len(Detector(model, CPU).detect(noise(20, 300), threshold=0)) == 0


def test_too_fine_a_search_is_refused(model):
    with pytest.raises(InputError, match="use 7 or more"):
        Detector(model, CPU).detect(noise(50, 50), min_height=5)


def test_its_file_gives_the_same_boxes(model, tmp_path):
    write_model(model, tmp_path / "m.safetensors")
    loaded, image = load_model(tmp_path / "m.safetensors"), noise(150, 200)
    assert Detector(loaded, CPU).detect(image) == Detector(model, CPU).detect(image)


def test_a_head_that_does_not_fit_is_refused(model):
    with pytest.raises(ValueError, match="box head"):
        replace(model.first, head=BoxHead(np.zeros((5, 33), np.int32)))


@pytest.fixture(scope="module")
def checking(model):
    """It doubts about half of its boxes."""
    [rows] = Detector(model, CPU).candidates([noise(200, 260)], Search(64))
    close_ups = CloseUps(Framing(64, 64, 56, 50), 200, int(np.median(rows[:, SCORE])))
    return replace(model, first=replace(model.first, close_ups=close_ups))


def test_close_ups_lower_only_the_doubtful_boxes(model, checking):
    [before], [after] = (
        Detector(one, CPU).candidates([noise(200, 260)], Search(64)) for one in (model, checking)
    )
    sure = (before[:, SCORE] >= checking.first.close_ups.sure).sum()
    assert len(before) == len(after) > sure + CPU_GROUP
    assert np.array_equal(before[:sure], after[:sure])
    assert (after[sure:, SCORE] <= before[sure:, SCORE]).all()
    assert (after[sure:, SCORE] < before[sure:, SCORE]).any()


def test_a_gpu_makes_the_same_close_ups_in_groups_and_skips_spare_ones(checking, gpu):
    image = noise(130, 150)
    expected = Detector(checking, CPU).detect(image, threshold=0)
    budget = 3 * checking.first.close_ups.bytes_each(checking.first.network)
    assert Detector(checking, gpu, budget).detect(image, threshold=0) == expected


def test_close_ups_are_kept_in_the_file(checking, tmp_path):
    write_model(checking, tmp_path / "m.safetensors")
    assert load_model(tmp_path / "m.safetensors").first.close_ups == checking.first.close_ups


def test_the_mirrored_search_adds_the_boxes_of_the_mirrored_picture():
    first = replace(load_model("conv-hot").first, close_ups=None, overlap=KEEP_ALL)
    image, found = as_rgb(sample_paths()[0]), []
    for mirrors in (False, True):
        detector = Detector(ConvHot(first=replace(first, mirrors=mirrors)), CPU)
        found.append(detector.detect(image, threshold=0.6).xyxy)
    assert len(found[1]) > 1.5 * len(found[0]) > 10
    assert (iou(found[1][:, None], found[0]).max(axis=1) > 0.6).mean() > 0.9


def test_a_gpu_gives_the_same_boxes_with_a_mirrored_search(model, gpu):
    model, image = replace(model, first=replace(model.first, mirrors=True)), noise(101, 90)
    expected = Detector(model, CPU).detect(image, threshold=0)
    assert Detector(model, gpu).detect(image, threshold=0) == expected
