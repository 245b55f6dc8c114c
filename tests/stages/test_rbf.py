import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from gpuped.errors import InputError
from gpuped.stages.rbf import Projection, Svm, project_rows, rbf_scores, score_rows
from gpuped.stages.rbf.matrix import MAX_FEATURES


def random_bytes(*shape):
    return np.random.default_rng(shape).integers(256, size=shape, dtype=np.uint8)


def random_svm(supports, length):
    weights = np.random.default_rng(length).normal(0, 3, supports).astype(np.float32)
    return Svm(random_bytes(supports, length), weights, 1e-4 / length, -0.7)


@pytest.mark.parametrize("gamma", ["scale", 1e-7, 3e-5, 50.0])
@pytest.mark.parametrize(("rows", "length"), [(1, 1), (7, 63), (133, 130)])
def test_scores_equal_scikit_learns(rows, length, gamma):
    training = random_bytes(150, length)
    svc = SVC(C=5, gamma=gamma).fit(training, training[:, 0] % 100 > 40)
    features = np.concatenate([random_bytes(rows, length), training[:2]])
    scores = rbf_scores(features, Svm.from_sklearn(svc))
    np.testing.assert_allclose(scores, svc.decision_function(features), atol=2e-4)


def test_the_greatest_distance_does_not_overflow(gpu):
    extremes = np.repeat(np.array([[0], [255]], np.uint8), MAX_FEATURES, axis=1)
    svm = Svm(extremes, np.array([2, -1], np.float32), 1e-9, 0.0)
    expected = rbf_kernel(extremes, gamma=svm.gamma) @ svm.weights
    np.testing.assert_allclose(rbf_scores(extremes, svm), expected, atol=1e-5)
    scores = gpu.download(rbf_scores(gpu.upload(extremes), svm))
    assert np.array_equal(scores, rbf_scores(extremes, svm))


@pytest.mark.parametrize(
    ("rows", "count", "supports", "length"),
    [(0, 0, 3, 5), (9, 0, 3, 5), (70, 67, 130, 77), (3, 9, 64, 144)],
)
def test_a_gpu_gives_the_same_bits(gpu, rows, count, supports, length):
    features, svm = random_bytes(rows, length), random_svm(supports, length)
    scores = score_rows(gpu.upload(features), gpu.upload(np.array([count], np.int32)), svm)
    assert np.array_equal(gpu.download(scores)[:count], rbf_scores(features[:count], svm))


def test_unusable_machines_and_features_are_named():
    features, labels = random_bytes(20, 4), np.arange(20) % 2
    for svc, cause in [
        (SVC(), "fitted"),
        (SVC(kernel="linear").fit(features, labels), "RBF"),
        (SVC().fit(features, np.arange(20) % 3), "two-class"),
        (SVC().fit(features / 255, labels), "whole numbers"),
    ]:
        with pytest.raises(InputError, match=cause):
            Svm.from_sklearn(svc)
    with pytest.raises(InputError, match="finite"):
        Svm(features, np.full(20, np.nan, np.float32), 1.0, 0.0)
    with pytest.raises(InputError, match=r"\(N, 5\) uint8 features, not \(20, 4\)"):
        rbf_scores(features, random_svm(3, 5))


@pytest.mark.parametrize(("rows", "outputs", "length"), [(5, 1, 1), (67, 70, 131)])
def test_a_projection_is_its_linear_map_on_every_device(gpu, rows, outputs, length):
    rng, features = np.random.default_rng(0), random_bytes(rows, length)
    axes, mean = rng.normal(0, length**-0.5, (outputs, length)), rng.uniform(100, 150, length)
    projection, count = Projection.rounded(axes, mean), np.array([rows - 1], np.int32)
    projected = project_rows(features, count, projection)[:-1]
    exact = (128 + (features[:-1] - mean) @ axes.T).clip(0, 255)
    assert np.abs(projected - exact).max() < 3
    there = project_rows(gpu.upload(features), gpu.upload(count), projection)
    assert np.array_equal(gpu.download(there)[:-1], projected)
