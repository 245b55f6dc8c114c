"""Fit the projection and the RBF SVM to byte descriptors."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from gpuped.stages.rbf import Projection, Svm

PCA_SAMPLES = 12_000
REACH = 3.5  # deviations of the widest component that fit in a byte, either way


@dataclass(frozen=True)
class Fitting:
    components: int = 384
    whitening: float = 0.25  # each component is divided by its deviation to this power
    width: float = 0.6  # gamma, times the features' total variance
    cost: float = 3.0  # scikit-learn's C
    working_set: int = 18_000  # samples in one fit, whose kernel matrix is held whole


def fit_projection(features: np.ndarray, settings: Fitting, seed: int) -> Projection:
    """Return the principal components of (N, D) uint8 descriptors."""
    sample = features[:: len(features) // PCA_SAMPLES + 1].astype(np.float32)
    count = min(settings.components, *sample.shape)
    pca = PCA(count, copy=False, svd_solver="randomized", iterated_power=2, random_state=seed)
    with threadpool_limits(1):  # BLAS adds in another order on another number of threads
        deviations = np.sqrt(pca.fit(sample).explained_variance_ + 1)
    gains = deviations**-settings.whitening
    gains *= 128 / REACH / (gains * deviations).max()
    return Projection.rounded(pca.components_ * gains[:, None], pca.mean_)


def gaussian_kernel(first: np.ndarray, second: np.ndarray, gamma: float) -> np.ndarray:
    """Return the float32 kernel matrix of two sets of byte features."""
    # Centred bytes keep float32 products exact, or all but, whatever order BLAS adds them in.
    a, b = (features.astype(np.float32) - 128 for features in (first, second))
    kernel = a @ b.T
    kernel -= (a * a).sum(axis=1)[:, None] / 2
    kernel -= (b * b).sum(axis=1) / 2
    kernel *= 2 * gamma
    return np.exp(kernel, out=kernel)


def fit_svm(features: np.ndarray, is_person: np.ndarray, settings: Fitting) -> Svm:
    """Fit scikit-learn's SVC."""
    gamma = settings.width / max(float(features.var(axis=0, dtype=np.float32).sum()), 1)
    svc = SVC(C=settings.cost, kernel="precomputed", tol=0.01)
    svc.fit(gaussian_kernel(features, features, gamma), is_person)
    weights = svc.dual_coef_[0].astype(np.float32)
    return Svm(features[svc.support_], weights, gamma, float(svc.intercept_[0]))
