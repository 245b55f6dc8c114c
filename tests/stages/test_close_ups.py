"""Close-ups, against SciPy's resampling and the formulas in floats."""

import numpy as np
import pytest
from scipy import ndimage

from gpuped.devices import CPU
from gpuped.evaluation.matching import iou
from gpuped.stages.batch import Batch
from gpuped.stages.box_head import BoxHead
from gpuped.stages.close_ups import Framing, close_up_input, reconsider
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.rows import CANDIDATE_COLUMNS, PARTS, SCORE, X0, Rows

FRAMING, SIZE = Framing(96, 64, 86, 54), (500, 601)
# Small, large, wide enough to be squeezed, at two corners, and of one pixel.
BOXES = [(300, 200, 320, 250), (200, 60, 330, 430), (100, 200, 400, 300), (1, 1, 60, 150)]
BOXES += [(540, 380, 600, 499), (7, 9, 8, 10)]
# The head passes a cell's first five features on, as log-odds in 1/16 from −4, and as pixels.
HEAD = BoxHead(
    np.c_[np.diag([64, 16, 16, 16, 16]), np.zeros((5, 11)), [-4096, 0, 0, 0, 0]].astype(np.int32)
    * 256
)


def rows_of(boxes, scores=0):
    table = np.zeros((len(boxes), CANDIDATE_COLUMNS), np.int32)
    table[:, SCORE], table[:, X0:PARTS] = scores, 16 * np.array(boxes)
    return table


def smooth_picture():
    coarse = np.random.default_rng(0).integers(70, 190, (7, 8, 3)).astype(float)
    return ndimage.zoom(coarse, (SIZE[0] / 7, SIZE[1] / 8, 1), order=1).round().astype(np.uint8)


def inputs_on(device, image, boxes):
    batch, rows = Batch.pack([image], device), Rows.of(device, rows_of(boxes))
    cells = close_up_input(build_octaves(batch), batch.sizes, rows, range(len(boxes)), FRAMING)
    return device.download(cells)


def reconsidered(device, features, boxes, scores, margin=0, least=-(2**31)):
    out, rows = Rows(device, len(boxes), CANDIDATE_COLUMNS), Rows.of(device, rows_of(boxes, scores))
    features, span = device.upload(features.reshape(-1, 16)), range(len(boxes))
    reconsider(features, 8, HEAD, [SIZE], rows, span, FRAMING, margin=margin, least=least, out=out)
    return out.download()


@pytest.mark.parametrize("box", BOXES[:5])
def test_a_close_up_is_the_mirrored_picture_about_its_box(box):
    image, (x0, y0, x1, y1) = smooth_picture(), box
    down = (y1 - y0) / 86
    ys = (y0 + y1) / 2 + down * (np.arange(96) - 47.5)
    xs = (x0 + x1) / 2 - max(down, (x1 - x0) / 54) * (np.arange(64) - 31.5)
    luma = image @ [77, 150, 29] / 256
    planes = luma, image[..., 2] - luma + 128, image[..., 0] - luma + 128
    places = np.meshgrid(ys - 0.5, xs - 0.5, indexing="ij")
    expected = np.stack(
        [ndimage.map_coordinates(p, places, order=1, mode="nearest") for p in planes]
    )
    rows, cols = (side.reshape(-1, 2).mean(axis=1).repeat(2) for side in (ys, xs))
    is_inside = ((rows >= 0) & (rows < SIZE[0]))[:, None] & (cols >= 0) & (cols < SIZE[1])
    expected[:, ~is_inside] = [[0], [128], [128]]

    cells = inputs_on(CPU, image, [box]).reshape(48, 32, 4, 2, 2)
    gaps = 2.0 * cells.transpose(2, 0, 3, 1, 4).reshape(4, 96, 64)[:3] + 0.5 - expected
    assert np.abs(gaps[0]).max() < 3 and np.abs(gaps[0]).mean() < 0.7
    assert np.abs(gaps[1:]).mean() < 2


def test_a_box_moves_halfway_to_its_close_ups_and_gets_the_mean_score():
    box, features = np.array([280, 164, 320, 336]), np.zeros((12, 8, 16), np.uint8)
    features[5, 3, :5] = 64, 4, 40, 15, 46  # log-odds of 0, from a cell at (28, 44)
    features[2, 3, :5] = 127, 10, 20, 10, 70  # too far from the middle to count
    seen = np.array([300 - 2 * 11, 250 - 2 * 44, 300 + 2 * 8, 250 + 2 * 42])
    [row] = reconsidered(CPU, features, [box], 500, margin=100)
    assert row[X0:PARTS] / 16 == pytest.approx((box + seen) / 2, abs=0.1)
    assert row[SCORE] == pytest.approx((500 - 100 - 3072 * (1 - iou(box, seen))) / 2, abs=8)

    assert reconsidered(CPU, features, [box], -3000)[0, SCORE] == -3000
    assert not len(reconsidered(CPU, features, [box], 500, least=200))


def test_a_box_that_its_close_up_does_not_show_stays_and_sinks():
    [row] = reconsidered(CPU, np.zeros((12, 8, 16), np.uint8), [BOXES[1]], 1024)
    assert (row[X0:PARTS] / 16).tolist() == list(BOXES[1])
    assert row[SCORE] == (1 - 6) * 1024 / 2


def test_the_kernels_equal_the_twins(gpu):
    rng = np.random.default_rng(1)
    image = rng.integers(0, 256, (*SIZE, 3), np.uint8)
    assert np.array_equal(inputs_on(gpu, image, BOXES), inputs_on(CPU, image, BOXES))

    boxes, features = BOXES * 3, rng.integers(20, 45, (18, 12, 8, 16), np.uint8)
    features[:6] = features[0, 0, 0]  # so that merits tie
    scores = rng.integers(-3000, 3000, 18)
    expected = reconsidered(CPU, features, boxes, scores, 300, -2500)
    assert 5 < len(expected) < 18
    assert np.array_equal(reconsidered(gpu, features, boxes, scores, 300, -2500), expected)


@pytest.mark.parametrize("numbers", [(96, 60, 86, 54), (96, 64, 97, 54), (512, 64, 86, 54)])
def test_a_framing_that_the_kernels_could_not_follow_is_refused(numbers):
    with pytest.raises(ValueError, match="close-ups"):
        Framing(*numbers)
