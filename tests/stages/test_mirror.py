"""The mirrored pyramid, against the pyramid of a picture that SciPy mirrored and shrank."""

import numpy as np
import pytest
from scipy import ndimage

from gpuped.devices import CPU
from gpuped.stages.batch import Batch
from gpuped.stages.mirror import mirror_octaves, mirrored_size, unmirror_boxes
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import OFFSET, SLACK, octave_layout
from gpuped.stages.rows import CANDIDATE_COLUMNS, IMAGE, PARTS, X0, Rows

SIZES = (97, 131), (1, 1), (64, 35)


def mirrored_on(device, images):
    batch = Batch.pack(images, device)
    return device.download(mirror_octaves(build_octaves(batch), batch.sizes))[:-SLACK]


def unmirrored_on(device, rows):
    out = Rows(device, len(rows), CANDIDATE_COLUMNS)
    unmirror_boxes(Rows.of(device, rows), SIZES, out)
    return out.download()


@pytest.mark.parametrize("size", [(240, 360), (241, 362), (250, 301)])
def test_its_octaves_are_those_of_the_mirrored_picture(size):
    coarse = np.random.default_rng(0).integers(60, 200, (6, 7, 3)).astype(float)
    image = ndimage.zoom(coarse, (size[0] / 6, size[1] / 7, 1), order=1)
    small = mirrored_size(size)
    options = {"output_shape": (*small, 3), "order": 1, "mode": "nearest"}
    shrunk = ndimage.affine_transform(image[:, ::-1], [1.5, 1.5, 1], [0.25, 0.25, 0], **options)
    end = octave_layout((small,)).table[0, 4, OFFSET]
    expected = build_octaves(Batch.pack([shrunk.round().astype(np.uint8)], CPU))[:end]
    gaps = mirrored_on(CPU, [image.round().astype(np.uint8)])[:end] - expected.astype(int)
    assert np.abs(gaps).mean() < 0.6


def test_boxes_go_back_to_where_they_were_and_stay_inside():
    rows = np.zeros((2, CANDIDATE_COLUMNS), np.int32)
    rows[:, IMAGE], rows[:, X0:PARTS] = (0, 2), 16 * np.array([(10, 4, 30, 50), (0, 0, 24, 43)])
    boxes = unmirrored_on(CPU, rows)[:, X0:PARTS] / 16
    assert boxes.tolist() == [[131 - 45, 6, 131 - 15, 75], [0, 0, 35, 64]]


def test_the_kernels_equal_the_twins(gpu):
    rng = np.random.default_rng(1)
    images = [rng.integers(0, 256, (*size, 3), np.uint8) for size in SIZES]
    assert np.array_equal(mirrored_on(gpu, images), mirrored_on(CPU, images))
    rows = rng.integers(0, 1200, (300, CANDIDATE_COLUMNS), np.int32)
    rows[:, IMAGE] %= len(SIZES)
    assert np.array_equal(unmirrored_on(gpu, rows), unmirrored_on(CPU, rows))
