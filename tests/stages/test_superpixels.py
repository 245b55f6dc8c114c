from itertools import pairwise

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage.measure import label
from skimage.segmentation import felzenszwalb

from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from gpuped.stages.batch import Batch
from gpuped.stages.superpixels import Hierarchy, label_maps, segment, superpixels
from gpuped.stages.superpixels.layout import SPARE_SLOTS

STREET = as_rgb(sample_paths()[0])


def pattern(name, height=131, width=97):
    image = np.zeros((height, width, 3), np.uint8)
    if name == "photo":
        image[:] = STREET[270 : 270 + height, 70 : 70 + width]
    elif name == "noise":
        image[:] = np.random.default_rng(0).integers(0, 256, image.shape)
    elif name == "dots":
        image[::4, ::4] = 255
    elif name == "ramp":
        image[:] = np.linspace(0, 255, width)[:, None]
    return image


PATTERNS = "photo", "noise", "dots", "ramp", "flat"
SIZES = (1, 1), (1, 70), (70, 2), (63, 65), (64, 64), (66, 129)


@pytest.mark.parametrize(
    "image", [*map(pattern, PATTERNS), *(pattern("photo", *size) for size in SIZES)]
)
def test_levels_are_connected_nested_and_bounded(image):
    maps = superpixels(image)
    assert maps.shape == (5, *image.shape[:2])
    for labels, area in zip(maps, Hierarchy().areas, strict=True):
        count = labels.max() + 1
        assert len(np.unique(labels)) == label(labels + 1, connectivity=1).max() == count
        assert count <= labels[::2, ::2].size // area + SPARE_SLOTS
    for fine, coarse in pairwise(maps):
        assert len(np.unique(fine * (coarse.max() + 1) + coarse)) == fine.max() + 1


def test_a_flat_picture_is_one_region_across_its_tiles():
    assert not superpixels(pattern("flat", 300, 400))[1:].any()


@pytest.mark.parametrize(("shrink", "rows", "cols"), [(2, 50, 46), (4, 100, 92)])
def test_patches_of_colour_come_back_exactly(shrink, rows, cols):
    rng = np.random.default_rng(1)
    patches = np.arange(12).reshape(3, 4).repeat(rows, axis=0).repeat(cols, axis=1)
    colours = np.stack([rng.permutation(12) * 20 for _ in range(3)], axis=1).astype(np.uint8)
    labels = superpixels(colours[patches], hierarchy=Hierarchy(shrink=shrink))[0]
    assert np.array_equal(label(labels + 1), patches + 1)


def test_a_faint_copy_is_cut_nearly_as_finely():
    crisp, faint = (superpixels(image)[2].max() for image in (STREET, STREET // 3 + 140))
    assert faint > 0.6 * crisp


def test_regions_follow_shapes_as_well_as_felzenszwalbs():
    rng = np.random.default_rng(2)
    shapes = label(gaussian_filter(rng.normal(size=(5, 200, 260)), (0, 9, 9)).argmax(axis=0) + 1)
    texture = gaussian_filter(rng.normal(0, 60, (200, 260, 3)), (1.5, 1.5, 0))
    image = (rng.uniform(90, 170, (shapes.max() + 1, 3))[shapes] + texture).astype(np.uint8)

    def purity(labels):
        table = np.zeros((labels.max() + 1, shapes.max() + 1))
        np.add.at(table, (labels, shapes), 1)
        return table.max(axis=1).sum() / shapes.size

    theirs = felzenszwalb(image, 150)
    area = -(-shapes.size // 4 // (theirs.max() - SPARE_SLOTS))
    ours = superpixels(image, hierarchy=Hierarchy((int(area),), (1,)))[0]
    assert ours.max() <= theirs.max()
    assert purity(ours) >= purity(theirs)


@pytest.mark.parametrize("shrink", [2, 4])
def test_a_batch_on_the_gpu_equals_the_cpu(gpu, shrink):
    hierarchy = Hierarchy(shrink=shrink)
    images = [*map(pattern, PATTERNS), *(pattern("photo", *size) for size in SIZES[:4])]
    ours, theirs = (segment(Batch.pack(images, device), hierarchy) for device in (CPU, gpu))
    assert np.array_equal(gpu.download(theirs.labels), ours.labels)
    assert np.array_equal(gpu.download(theirs.ancestors), ours.ancestors)


def test_regions_past_the_greatest_weight_agree(fast_gpu):
    image = pattern("ramp", 420, 400)
    hierarchy = Hierarchy((64, 10**6), (1, 2**26))
    regions = segment(Batch.pack([image], fast_gpu), hierarchy)
    maps = fast_gpu.download(label_maps(regions, image.shape[:2]))
    assert np.array_equal(maps, superpixels(image, hierarchy=hierarchy))


@pytest.mark.parametrize("shape, dtype", [((8, 8), "u1"), ((8, 8, 3), "f4"), ((0, 8, 3), "u1")])
def test_other_arrays_are_refused(shape, dtype):
    with pytest.raises(InputError, match="uint8 image"):
        superpixels(np.zeros(shape, dtype))
