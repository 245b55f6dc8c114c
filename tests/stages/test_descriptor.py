"""Haar-like features, the descriptor of a window, and its scikit-learn transformer."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage.feature import haar_like_feature, haar_like_feature_coord
from skimage.transform import integral_image
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from gpuped.errors import InputError
from gpuped.samples import sample_paths
from gpuped.stages.descriptor import Descriptor, describe_stack
from gpuped.stages.descriptor.layout import CHANNEL, COL, KIND, TALL
from gpuped.stages.haar import haar_features
from gpuped.stages.haar.kinds import KINDS
from gpuped.stages.hot import hot_histograms
from gpuped.transformer import HotHaarFeatures

GREY = np.array(Image.open(sample_paths()[0]).convert("L"))
PERSON = GREY[278:406, 90:154]
SKIMAGE_TYPES = {
    "edge-x": "type-2-x",
    "edge-y": "type-2-y",
    "line-x": "type-3-x",
    "line-y": "type-3-y",
    "four": "type-4",
}
RECTANGLE_WEIGHTS = {
    "sum": [[1]],
    "edge-x": [[-1, 1]],
    "edge-y": [[-1], [1]],
    "line-x": [[-1, 2, -1]],
    "line-y": [[-1], [2], [-1]],
    "four": [[-1, 1], [1, -1]],
}


@pytest.mark.parametrize("kind", SKIMAGE_TYPES)
def test_haar_features_equal_scikit_images(kind):
    image = np.random.default_rng(0).integers(256, size=(7, 8), dtype=np.uint8)
    corners, types = haar_like_feature_coord(8, 7, SKIMAGE_TYPES[kind])
    expected = haar_like_feature(integral_image(image.astype(int)), 0, 0, 8, 7, types, corners)
    assert len(expected) > 100
    for rectangles, value in zip(corners, expected, strict=True):
        (top, left), (bottom, right) = rectangles[0]
        if kind.startswith("line"):
            (y0, x0), (y1, x1) = rectangles[1]
            value += image[y0 : y1 + 1, x0 : x1 + 1].sum(dtype=int)
        assert haar_features(image, kind, bottom - top + 1, right - left + 1)[top, left] == value


def test_haar_features_that_fit_nowhere_or_make_no_sense():
    assert haar_features(PERSON, "line-x", 3, 22).shape == (126, 0)
    with pytest.raises(InputError, match="edge-x"):
        haar_features(PERSON, "edge", 2, 2)
    with pytest.raises(InputError, match="whole pixels"):
        haar_features(PERSON, "four", 0, 2)


def test_haar_features_are_the_same_on_a_gpu(gpu):
    image = PERSON[40:61, 10:43].copy()
    for kind, size in zip(KINDS, [(1, 1), (2, 5), (11, 3), (4, 11), (7, 1), (3, 2)], strict=True):
        found = gpu.download(haar_features(gpu.upload(image), kind, *size))
        assert np.array_equal(found, haar_features(image, kind, *size))


@pytest.mark.parametrize("greatest", [16, 255])
def test_descriptors_equal_brute_force(greatest):
    descriptor = Descriptor.of((14, 36, 12), others=[35])
    cells = np.random.default_rng(0).integers(greatest + 1, size=(14, 36, 12))
    integrals = np.pad(cells, ((1, 0), (0, 0), (1, 0))).cumsum(0).cumsum(2).astype(np.int16)
    expected = []
    for kind, channel, y, x, tall, wide, gain in descriptor.features.tolist():
        weights = np.kron(RECTANGLE_WEIGHTS[list(KINDS)[kind]], np.ones((tall, wide)))
        value = (cells[y : y + len(weights), channel, x : x + weights.shape[1]] * weights).sum()
        divisor = cells[:, 33].mean() + 2 if kind else 16
        expected.append(min(np.sqrt(abs(value) * gain / divisor), 255))
    (features,) = describe_stack(integrals[None], descriptor)
    assert set(descriptor.features[:, KIND]) == set(range(6))
    assert np.abs(features + 0.5 - expected).max() <= 0.501


@pytest.mark.parametrize(
    ("column", "value"), [(KIND, 6), (CHANNEL, 34), (COL, 9), (COL, -1), (TALL, 0)]
)
def test_a_descriptor_may_not_read_outside_its_window(column, value):
    descriptor = Descriptor.of((14, 34, 12))
    features = descriptor.features.copy()
    features[0, column] = value
    with pytest.raises(ValueError, match="outside"):
        replace(descriptor, features=features)


def test_the_transformer_gives_hot_block_histograms():
    cells = hot_histograms(PERSON, 8).reshape(16, 8, 32)
    blocks = cells[1:, 1:] + cells[1:, :-1] + cells[:-1, 1:] + cells[:-1, :-1]
    (features,) = HotHaarFeatures(haar=False).transform([PERSON])
    assert np.array_equal(features, np.sqrt(256 * blocks.ravel()).clip(0, 255).astype(int))


def test_haar_bytes_ignore_polarity_and_nearly_ignore_contrast():
    pictures = [PERSON, 255 - PERSON, PERSON // 2]
    plain, inverted, dim = HotHaarFeatures(hot=False).transform(pictures).astype(int)
    assert np.abs(plain - inverted).mean() < 0.02 * plain.mean()
    assert np.abs(plain - dim).mean() < 0.06 * plain.mean()


def test_the_transformer_takes_pictures_of_any_kind_and_size():
    transformer = HotHaarFeatures()
    large = PERSON.repeat(2, axis=0).repeat(2, axis=1)
    features = transformer.transform([PERSON, Image.fromarray(PERSON), large, PERSON[:1, :1]])
    assert (features[1:3] == features[0]).all() and not features[3].any()
    names = transformer.get_feature_names_out()
    assert len(set(names)) == features.shape[1] == transformer.transform([]).shape[1] == 3360 + 1156
    for unusable in (PERSON, "photo.jpg"):
        with pytest.raises(InputError, match="list of pictures"):
            transformer.transform(unusable)
    with pytest.raises(InputError, match="at least one"):
        HotHaarFeatures(hot=False, haar=False).transform([PERSON])


def test_the_transformer_works_in_a_searched_pipeline():
    shifts = np.random.default_rng(0).integers(-3, 4, (12, 2))
    people = [GREY[278 + y : 406 + y, 90 + x : 154 + x] for y, x in shifts]
    ground = [GREY[440:568, x : x + 64] for x in range(0, 660, 55)]
    search = GridSearchCV(
        make_pipeline(HotHaarFeatures(), SVC()), {"hothaarfeatures__hot": [True, False]}, cv=2
    )
    search.fit(np.stack(people + ground), [1] * 12 + [0] * 12)
    assert search.best_score_ == 1
    assert pickle.loads(pickle.dumps(search)).predict([PERSON, GREY[430:558, 30:94]]).tolist() == [
        1,
        0,
    ]


def test_the_transformer_is_the_same_on_a_gpu(gpu):
    pictures = [PERSON, GREY[:71, :50]]
    assert np.array_equal(
        HotHaarFeatures(device=gpu).transform(pictures), HotHaarFeatures().transform(pictures)
    )
