import numpy as np
import pytest
from scipy import ndimage

from gpuped.detectors.channels import Channels
from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.stages.batch import Batch
from gpuped.stages.hot import gradient_magnitude, hot_histograms
from gpuped.stages.hot.templates import TEMPLATES
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import Tiles


def picture(height, width, levels=256):
    """Noise; with few levels, ties are everywhere."""
    values = np.random.default_rng(height * width).integers(levels, size=(height, width))
    return (values * (255 // (levels - 1))).astype(np.uint8)


def sobel(image):
    gy, gx = (ndimage.sobel(image.astype(float), axis, mode="nearest") for axis in (0, 1))
    return np.sqrt(gx**2 + gy**2).astype(int)


def templates_met(image):
    """(H, W, 4, 8), straight from the definitions."""
    height, width = image.shape
    padded, formulas = np.pad(image, 2, "edge").astype(int), []
    for plane in (padded, sobel(padded)):
        steps = np.reshape(TEMPLATES, (16, 2)) + 2
        around = np.stack([plane[y : y + height, x : x + width] for y, x in steps], axis=-1)
        centre, first, second = plane[2:-2, 2:-2, None], around[..., ::2], around[..., 1::2]
        sums = centre + first + second
        greatest = sums == sums.max(axis=-1, keepdims=True)
        formulas += [(centre > first) & (centre > second), greatest & ~greatest.all(-1)[..., None]]
    return np.stack(formulas, axis=2)


def block_sums(values, block):
    rows, cols = values.shape[0] // block, values.shape[1] // block
    whole = values[: rows * block, : cols * block]
    return whole.reshape(rows, block, cols, block, *values.shape[2:]).sum(axis=(1, 3))


@pytest.mark.parametrize("size", [(1, 1), (1, 40), (37, 2), (45, 67)])
def test_gradient_magnitude_is_scipys_sobel(size):
    for image in (picture(*size), picture(*size, levels=2)):
        assert np.array_equal(gradient_magnitude(image), sobel(image))


@pytest.mark.parametrize("levels", [2, 4, 256])
@pytest.mark.parametrize(
    ("size", "block"), [((1, 1), 1), ((3, 50), 8), ((21, 33), 1), ((45, 67), 5), ((130, 260), 127)]
)
def test_histograms_equal_brute_force(size, block, levels):
    image = picture(*size, levels)
    assert np.array_equal(hot_histograms(image, block), block_sums(templates_met(image), block))


def test_a_flat_image_meets_no_template():
    assert not hot_histograms(np.full((16, 16), 90, np.uint8)).any()


def test_a_mirrored_image_has_mirrored_counts():
    image = picture(32, 48, levels=4)
    mirrored = hot_histograms(image)[:, ::-1, :, [0, 1, 3, 2, 5, 4, 7, 6]]
    assert np.array_equal(hot_histograms(image[:, ::-1]), mirrored)


@pytest.mark.parametrize("cols", [1, 15, 16, 17, 192])
def test_cells_equal_brute_force(cols):
    image = picture(76, 4 * cols, levels=6)
    batch = Batch.pack([np.dstack([image] * 3)], CPU)
    tiles = Tiles.cut(batch.sizes, source=0, scale=1, top=0, left=0, rows=19, cols=cols)
    (cells,) = tiles.split(Channels(("hot",)).atlas(build_octaves(batch), tiles).cells)
    counts = block_sums(templates_met(image), 4).reshape(19, cols, 32)
    means = [np.minimum(block_sums(plane, 4) + 8 >> 4, 255) for plane in (image, sobel(image))]
    assert np.array_equal(cells.transpose(0, 2, 1), np.dstack([counts, *means]))


@pytest.mark.parametrize(
    ("image", "block", "cause"),
    [
        (np.zeros((8, 8, 3), np.uint8), 8, r"\(8, 8, 3\)"),
        (np.zeros((8, 8)), 8, "float64"),
        (np.zeros((0, 8), np.uint8), 8, r"\(0, 8\)"),
        (np.zeros((8, 8), np.uint8), 0, "block"),
        (np.zeros((8, 8), np.uint8), 2.5, "block"),
    ],
)
def test_bad_arguments_are_named(image, block, cause):
    with pytest.raises(InputError, match=cause):
        hot_histograms(image, block)


def test_cells_are_the_same_on_a_gpu(gpu):
    images = [np.dstack([picture(*size, 6)] * 3) for size in ((50, 150), (33, 21))]
    found = []
    for device in (CPU, gpu):
        batch = Batch.pack(images, device)
        places = {"top": [-1, 0.3, 0], "left": [-2, 0, 1], "rows": [9, 3, 1], "cols": [35, 7, 1]}
        tiles = Tiles.cut(batch.sizes, source=[0, 1, 0], scale=[1.1, 0.7, 2.6], **places)
        atlas = Channels(("gradient", "hot")).atlas(build_octaves(batch), tiles)
        found.append(tiles.defined(device.download(atlas.cells)))
    assert np.array_equal(*found)


def test_public_functions_are_the_same_on_a_gpu(gpu):
    image = picture(23, 41, levels=6)
    there = gpu.upload(image)
    assert np.array_equal(gpu.download(gradient_magnitude(there)), gradient_magnitude(image))
    for block in (3, 8, 30):
        counts = gpu.download(hot_histograms(there, block))
        assert np.array_equal(counts, hot_histograms(image, block))
