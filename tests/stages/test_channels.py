"""Colour and gradient channels, and their integrals."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import transform

from gpuped.detectors.channels import Channels
from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.stages.batch import Batch
from gpuped.stages.channels import gradient_channels
from gpuped.stages.integral import integral_image
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.patches import fit_patches
from gpuped.stages.pyramid.tiles import TILE_COLS, Tiles


def texture(height, width):
    grain = np.random.default_rng(width).normal(size=(height, width, 3))
    return (128 + 150 * ndimage.gaussian_filter(grain, (1.5, 1.5, 0))).clip(0, 255).astype("u1")


def atlas(images, device=CPU, **tiles):
    batch = Batch.pack(images, device)
    return Channels().atlas(build_octaves(batch), Tiles.cut(batch.sizes, **tiles))


def pool(plane):
    return transform.downscale_local_mean(plane, 4)


def test_colour_channels_are_cell_means():
    image = texture(48, 76)
    luma = image @ [0.299, 0.587, 0.114]
    expected = [pool(luma), pool(image[..., 2] - luma + 128), pool(image[..., 0] - luma + 128)]
    np.testing.assert_allclose(gradient_channels(image)[:3], expected, atol=1.5)


def test_gradient_channels_are_a_normalised_soft_histogram():
    grey = texture(64, 84)[..., 0]
    gy, gx = (ndimage.sobel(grey.astype(float), axis) / 2 for axis in (0, 1))
    size, angle = np.hypot(gx, gy), np.arctan2(gy, gx)
    around = ndimage.uniform_filter(pool(size), 3) + 4
    expected = [64 * pool(size) / around]
    for k in range(6):
        away = np.abs((angle - k * np.pi / 6) % np.pi - np.pi / 2)  # from the normal to k
        expected.append(270 * pool(size * np.sin(np.pi / 6 - away).clip(0)) / around)
    inner = np.s_[:, 2:-2, 2:-2]
    cells = gradient_channels(np.dstack([grey] * 3))[3:]
    np.testing.assert_allclose(cells[inner], np.array(expected)[inner], atol=3, rtol=0.04)


def test_rectangle_sums_are_exact_where_integrals_wrap():
    made = atlas([texture(300, 800)], source=0, scale=1, top=0, left=0, rows=75, cols=TILE_COLS)
    sums = made.tiles.split(made.cells)[0].astype(int).cumsum(0).cumsum(2)
    exact = np.pad(sums, ((1, 0), (0, 0), (1, 0)))
    assert exact.max() > 2**16

    def rectangles(corners):
        return (
            corners[16:, :, 8:]
            - corners[:-16, :, 8:]
            - corners[16:, :, :-8]
            + corners[:-16, :, :-8]
        )

    np.testing.assert_array_equal(
        rectangles(made.tiles.split(made.integrals, 1)[0]), rectangles(exact)
    )


def test_kernels_equal_twins(gpu):
    stripes = np.dstack([np.indices((40, 90)).sum(axis=0) // 3 % 2 * 255] * 3).astype("u1")
    images = [texture(101, 77), stripes, texture(1, 1)]
    tiles = {
        "source": [0, 0, 1, 2, 1],
        "scale": [0.66, 2.7, 1, 1, 0.13],
        "top": [-4, -0.3, 0, -1, 5],
        "left": [-6, 2.6, -1, -1, -3],
        "rows": [29, 8, 14, 1, 2],
        "cols": [31, 7, 16, 1, TILE_COLS],
    }
    expected, made = atlas(images, **tiles), atlas(images, gpu, **tiles)
    for name, extra in (("cells", 0), ("integrals", 1)):
        np.testing.assert_array_equal(
            made.tiles.defined(gpu.download(getattr(made, name)), extra),
            made.tiles.defined(getattr(expected, name), extra),
        )


@pytest.mark.parametrize(("size", "scale"), [((9, 1000), 1), ((70, 31), 1.7), ((3, 20), 1)])
def test_a_whole_images_channels_are_the_same_on_a_gpu(gpu, size, scale):
    image = texture(*size)
    expected = gradient_channels(image, scale)
    assert expected.shape == (10, *(round(side / scale) // 4 for side in size))
    np.testing.assert_array_equal(
        gpu.download(gradient_channels(gpu.upload(image), scale)), expected
    )


@pytest.mark.parametrize(("rows", "cols", "least"), [(20, 13, 0.7), (24, 13, 0.7), (90, 118, 0.75)])
def test_patches_hold_each_cell_once_and_fill_their_blocks(rows, cols, least):
    tiles = Tiles.cut([(9, 9)], source=0, scale=1, top=0, left=0, rows=rows, cols=cols)
    patches, threads = fit_patches(tiles, 512, margin=1)
    held = np.zeros((rows + 1, cols + 1), int)
    for _, top, left, tall, wide in patches:
        held[top : top + tall, left : left + wide] += 1
        assert (tall + 2) * (wide + 2) <= threads
    assert (held[:-1, :-1] == 1).all() and held.sum() == rows * cols > least * threads * len(
        patches
    )


@pytest.mark.parametrize("size", [(1, 1), (7, 33), (70, 31)])
def test_integral_image_is_scikit_images(gpu, size):
    image = texture(*size)[..., 0].copy()
    np.testing.assert_array_equal(integral_image(image), transform.integral_image(image))
    np.testing.assert_array_equal(
        gpu.download(integral_image(gpu.upload(image))), integral_image(image)
    )


def test_integral_image_passes_32_bits():
    assert integral_image(np.full((4200, 4100), 255, np.uint8))[-1, -1] == 4200 * 4100 * 255 > 2**32


def test_integral_image_refuses_other_types():
    with pytest.raises(InputError, match="uint8"):
        integral_image(np.zeros((2, 2)))
