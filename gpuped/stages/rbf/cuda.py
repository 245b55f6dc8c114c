"""Launches for RBF scores."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.rbf.matrix import PANEL
from gpuped.stages.rbf.projection import GAIN_BITS, ZERO, Projection
from gpuped.stages.rbf.svm import HALVINGS, KERNEL_BITS, RATE_BITS, STEP_BITS, Svm

THREADS = 256
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    THREADS=THREADS,
    PANEL=PANEL,
    KERNEL_BITS=KERNEL_BITS,
    RATE_BITS=RATE_BITS,
    STEP_BITS=STEP_BITS,
    GAIN_BITS=GAIN_BITS,
    ZERO=ZERO,
)


def project_rows(features: Array, count: Array, projection: Projection, projected: Array) -> None:
    capacity, length = features.shape
    grid = -(-capacity // PANEL), len(projection.matrix.padded) // PANEL
    model = map(device_of(features).resident, (projection.matrix.padded, projection.terms))
    outputs = projected.shape[1], projected
    KERNELS.launch("project", grid, THREADS, features, count, capacity, length, *model, *outputs)


def score_rows(features: Array, count: Array, svm: Svm, scores: Array) -> None:
    device = device_of(features)
    capacity, length = features.shape
    sums = device.zeros(capacity, np.int64)
    grid = -(-capacity // PANEL), len(svm.matrix.padded) // PANEL
    model = *map(device.resident, (svm.matrix.padded, svm.terms, HALVINGS)), *svm.decay
    KERNELS.launch("rbf_sums", grid, THREADS, features, count, capacity, length, *model, sums)
    KERNELS.launch(
        "rbf_scores", -(-capacity // THREADS), THREADS, sums, capacity, svm.unit, svm.bias, scores
    )
