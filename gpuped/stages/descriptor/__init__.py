"""The descriptor of a window: HOT block histograms and Haar-like features, as bytes."""

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.stages.descriptor import cpu, cuda
from gpuped.stages.descriptor.layout import Descriptor, pack_features

__all__ = ["Descriptor", "describe", "describe_stack"]


def describe(
    integrals: Array,
    corners: np.ndarray,
    descriptor: Descriptor,
    first: int,
    count: Array,
    features: Array,
) -> None:
    """Fill `features`, from row `first` on and short of row `count[0]`.

    `corners` holds each window's flat index in the (rows, channels, pitch) `integrals`.
    """
    twin = cuda if device_of(integrals).is_gpu else cpu
    packed = pack_features(descriptor, integrals.shape[2])
    twin.describe(integrals, corners, descriptor, packed, first, count, features)


def describe_stack(integrals: np.ndarray, descriptor: Descriptor) -> np.ndarray:
    """Return (N, D) uint8 for windows that have host integrals of their own, one after another."""
    features = np.empty((len(integrals), len(descriptor)), np.uint8)
    corners = np.arange(len(integrals)) * np.prod(integrals.shape[1:])
    stacked = integrals.reshape(-1, *integrals.shape[2:])
    describe(stacked, corners, descriptor, 0, np.array([len(features)]), features)
    return features
