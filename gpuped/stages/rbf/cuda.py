"""Launches for RBF scores."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.rbf.svm import HALVINGS, KERNEL_BITS, PANEL, RATE_BITS, STEP_BITS, Svm

THREADS = 256
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    THREADS=THREADS,
    PANEL=PANEL,
    KERNEL_BITS=KERNEL_BITS,
    RATE_BITS=RATE_BITS,
    STEP_BITS=STEP_BITS,
)


def score_rows(features: Array, count: Array, svm: Svm, scores: Array) -> None:
    device = device_of(features)
    capacity, length = features.shape
    sums = device.zeros(capacity, np.int64)
    grid = -(-capacity // PANEL), len(svm.padded) // PANEL
    model = *map(device.resident, (svm.padded, svm.terms, HALVINGS)), *svm.decay
    KERNELS.launch("rbf_sums", grid, THREADS, features, count, capacity, length, *model, sums)
    KERNELS.launch(
        "rbf_scores", -(-capacity // THREADS), THREADS, sums, capacity, svm.unit, svm.bias, scores
    )
