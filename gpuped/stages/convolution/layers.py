"""Convolutions in integers, and how they are chained."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuped.stages.convolution.maps import Maps

TOP = 127  # the greatest activation; with 7 bits, every processor's byte products are exact
SHIFT = 14
GROUP = 16  # channels come in multiples of this
MAX_TERMS = 1472  # of one sum, so that a block's weights fit a card's shared memory
MAX_OUTPUTS = 512
MAX_LAYERS = 64
MAX_STRIDE = 16  # input cells along one cell of the coarsest layer


@dataclass(frozen=True)
class Wiring:
    """A layer's place in a chain. It reads the output of the layer before it."""

    stride: int = 1  # or 2
    doubles: bool = False  # each sum serves 2×2 outputs
    adds: int | None = None  # the earlier layer whose output is added

    def __post_init__(self) -> None:
        if self.stride not in (1, 2) or (self.doubles and self.stride == 2):
            raise ValueError("a layer's stride must be 1, or 2 if it does not double")

    def maps(self, source: Maps) -> tuple[Maps, Maps]:
        """Return the maps of a layer's sums, and of its output."""
        summed = source.halved if self.stride == 2 else source
        return summed, summed.doubled if self.doubles else summed


@dataclass(frozen=True, eq=False)
class Layer:
    """An output is `(sum · gain + added · carry + bias) >> SHIFT`, held to 0 to TOP."""

    weights: np.ndarray  # (outputs, side, side, inputs) int8
    scaling: np.ndarray  # (3, outputs) int32: gain, carry and bias
    wiring: Wiring = Wiring()

    def __post_init__(self) -> None:
        weights, scaling = self.weights, self.scaling
        if not (
            (weights.dtype, weights.ndim, scaling.dtype) == (np.int8, 4, np.int32)
            and weights.shape[1] == weights.shape[2]
            and scaling.shape == (3, self.outputs)
        ):
            raise ValueError("a layer's weights have the wrong shape or type")
        if not (
            1 <= self.side <= 3
            and self.inputs % GROUP == 0
            and self.outputs in range(GROUP, MAX_OUTPUTS + 1, GROUP)
            and 0 < weights[0].size <= MAX_TERMS
        ):
            raise ValueError(
                f"a layer must be 1×1, 2×2 or 3×3, with channels in multiples of {GROUP}, "
                f"at most {MAX_OUTPUTS} outputs, and at most {MAX_TERMS} weights for each"
            )
        gain, carry, bias = np.abs(scaling.astype(np.int64))
        sums = np.abs(weights.astype(np.int64)).sum(axis=(1, 2, 3))
        if (TOP * (sums * gain + carry) + bias).max() >= 2**31:
            raise ValueError("a layer's sums could pass 32 bits")

    @property
    def outputs(self) -> int:
        return self.weights.shape[0]

    @property
    def side(self) -> int:
        return self.weights.shape[1]

    @property
    def inputs(self) -> int:
        return self.weights.shape[3]


def strides(wirings: Sequence[Wiring]) -> list[int]:
    """Return the input cells along one cell: of the input, and then of each layer's output."""
    found = [1]
    for wiring in wirings:
        found.append(found[-1] * wiring.stride >> wiring.doubles)
    return found


@dataclass(frozen=True, eq=False)
class Network:
    """A chain of layers. The sides of its input maps must be multiples of its longest stride."""

    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        layers, after = self.layers, self.strides[1:]
        if not (0 < len(layers) <= MAX_LAYERS and min(after) >= 1 and max(after) <= MAX_STRIDE):
            raise ValueError(f"it needs 1 to {MAX_LAYERS} layers, with strides up to {MAX_STRIDE}")
        for index, layer in enumerate(layers):
            if index and layer.inputs != layers[index - 1].outputs:
                raise ValueError(f"layer {index} does not fit the layer before it")
            added = layer.wiring.adds
            if added is not None and not (
                added in range(index)
                and (layers[added].outputs, after[added]) == (layer.outputs, after[index])
            ):
                raise ValueError(f"layer {index} does not fit the layer that it adds")

    @cached_property
    def strides(self) -> list[int]:
        return strides([layer.wiring for layer in self.layers])

    @property
    def reach(self) -> int:
        """A bound on how many input cells beyond its own an output depends on."""
        return sum(
            stride * (layer.side // 2) + stride // 2 * layer.wiring.doubles
            for layer, stride in zip(self.layers, self.strides, strict=False)
        )

    @property
    def bytes_per_cell(self) -> float:
        """The size of the input and all outputs, for each cell of the input."""
        channels = [self.layers[0].inputs, *(layer.outputs for layer in self.layers)]
        return sum(count / stride**2 for count, stride in zip(channels, self.strides, strict=True))
