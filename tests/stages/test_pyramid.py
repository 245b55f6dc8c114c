import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import map_coordinates
from skimage.transform import downscale_local_mean

from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.stages.batch import Batch
from gpuped.stages.pyramid import build_octaves, cpu, pyramid_level
from gpuped.stages.pyramid.tiles import SLACK, octave_layout


def noise(height, width):
    return np.random.default_rng(height * width).integers(256, size=(height, width, 3), dtype="u1")


def test_octaves_are_means_of_yuv():
    image = noise(512, 96) // 2 + 64
    octaves = build_octaves(Batch.pack([image], CPU))
    luma = image @ [0.299, 0.587, 0.114]
    planes = np.stack([luma, image[..., 2] - luma + 128, image[..., 0] - luma + 128])
    for level, (offset, width, height) in enumerate(octave_layout(((512, 96),)).table[0, :6]):
        expected = downscale_local_mean(planes[: 3 if level else 1], (1, 2**level, 2**level))
        assert expected.shape[1:] == (height, width)
        # Each halving rounds half up.
        np.testing.assert_allclose(octaves[offset:][: expected.size], expected.ravel(), atol=1.6)


@pytest.mark.parametrize("scale", [0.125, 0.67, 1, 1.31, 1.999])
@pytest.mark.parametrize("size", [(1, 1), (33, 17), (40, 131)])
def test_levels_are_bilinear(size, scale):
    grey = noise(*size)[..., 0]
    level = pyramid_level(np.dstack([grey] * 3), scale)
    places = (np.indices(level.shape) + 0.5) * scale - 0.5
    expected = map_coordinates(grey.astype(float), places, order=1, mode="nearest")
    np.testing.assert_allclose(level, expected, atol=3)


@pytest.mark.parametrize("scale", [2.5, 5, 8])
def test_coarse_levels_are_in_place_and_do_not_alias(scale):
    y, x = np.indices((240, 320))
    grey = (40 + x / 3 + y / 4 + 30 * (-1) ** (x + y)).astype("u1")
    level = pyramid_level(np.dstack([grey] * 3), scale)
    expected = np.array(Image.fromarray(grey).resize(level.shape[::-1], Image.Resampling.BILINEAR))
    np.testing.assert_allclose(level[1:-1, 1:-1], expected[1:-1, 1:-1].astype(int), atol=2)


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match=r"\(H, W, 3\) uint8"):
        pyramid_level(np.zeros((4, 4)), 1)
    with pytest.raises(InputError, match="scale"):
        pyramid_level(noise(4, 4), 0)


@pytest.mark.parametrize("width", [1, 2, 63, 64, 65, 127, 128, 129, 257])
def test_threads_that_share_an_image_make_the_same_octaves(width, monkeypatch):
    batch = Batch.pack([noise(41, width)], CPU)
    expected = build_octaves(batch)
    monkeypatch.setattr(cpu, "SHARED_PIXELS", 0)
    np.testing.assert_array_equal(build_octaves(batch)[:-SLACK], expected[:-SLACK])


def test_octave_kernels_equal_twin(gpu):
    images = [noise(*size) for size in [(1, 1), (101, 77), (16, 193), (261, 33), (64, 64)]]
    expected = build_octaves(Batch.pack(images, CPU))
    octaves = gpu.download(build_octaves(Batch.pack(images, gpu)))
    np.testing.assert_array_equal(octaves[:-SLACK], expected[:-SLACK])


@pytest.mark.parametrize("scale", [0.7, 3.3])
def test_level_kernel_equals_twin(gpu, scale):
    image = noise(45, 71)
    level = gpu.download(pyramid_level(gpu.upload(image), scale))
    np.testing.assert_array_equal(level, pyramid_level(image, scale))
