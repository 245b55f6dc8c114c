"""Launches for Haar-like features."""

from pathlib import Path

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages.haar.kinds import STENCILS

THREADS = 256
KERNELS = Kernels(Path(__file__).with_name("kernels.cu"), STENCILS=STENCILS)


def haar_features(sums: Array, kind: int, tall: int, wide: int, features: Array) -> None:
    grid, shape = -(-features.size // THREADS), (kind, tall, wide, *features.shape)
    KERNELS.launch("haar_features", grid, THREADS, sums, sums.shape[1], *shape, features)
