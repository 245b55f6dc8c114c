"""Scores of a support vector machine with a Gaussian kernel, and a projection that feeds it."""

import numpy as np

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.rbf import cpu, cuda
from gpuped.stages.rbf.projection import Projection
from gpuped.stages.rbf.svm import Svm

__all__ = ["Projection", "Svm", "project_rows", "rbf_scores", "score_rows"]


def project_rows(features: Array, count: Array, projection: Projection) -> Array:
    """Return (N, K) uint8, of which the first `count[0]` rows are written."""
    device = device_of(features)
    projected = device.empty((features.shape[0], len(projection.weights)), np.uint8)
    (cuda if device.is_gpu else cpu).project_rows(features, count, projection, projected)
    return projected


def score_rows(features: Array, count: Array, svm: Svm) -> Array:
    """Return the float32 scores of the first `count[0]` rows of `features`, and `bias` after."""
    device = device_of(features)
    scores = device.empty(features.shape[0], np.float32)
    (cuda if device.is_gpu else cpu).score_rows(features, count, svm, scores)
    return scores


@public
def rbf_scores(features: Array, svm: Svm) -> Array:
    """Return an RBF SVM's score for each row, as scikit-learn's `decision_function` does.

    Parameters
    ----------
    features : (N, D) uint8
    svm : Svm

    Returns
    -------
    (N,) float32
        The same on every device. Each term of the sum is within about 2e-6 of the largest weight.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> features = np.array([[0, 0], [10, 0], [200, 90], [220, 80]], np.uint8)
    >>> svm = Svm.from_sklearn(SVC().fit(features, [0, 0, 1, 1]))
    >>> (rbf_scores(features, svm) > 0).tolist()
    [False, False, True, True]
    """
    length = svm.supports.shape[1]
    if features.shape[1:] != (length,) or features.dtype != np.uint8:
        raise InputError(
            f"expected (N, {length}) uint8 features, not {features.shape} {features.dtype}"
        )
    count = device_of(features).upload(np.array(features.shape[:1], np.int32))
    return score_rows(features, count, svm)
