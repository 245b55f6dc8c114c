"""The network's layers as floats again, with their gradients, in NumPy.

Activations keep the integer network's units, 0 to TOP. So tuning starts from the very function
that detection runs, and the way back to integers only has to round the weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpuped.stages.box_head.head import HEAD_SHIFT, OUTPUTS, BoxHead
from gpuped.stages.convolution import Maps, run_network
from gpuped.stages.convolution.layers import SHIFT, TOP, Layer, Network
from gpuped.stages.rows import SUBPIXEL
from gpuped.training.boosting.losses import SCORE_ONE

HEAD_UNITS = np.array([SCORE_ONE, *[SUBPIXEL] * 4]) * 2**HEAD_SHIFT  # of log-odds, and of pixels
BYTE = np.iinfo(np.int8)
ROUNDING = 0.5  # the part of a bias that makes the integer layer's floor round to the nearest


@dataclass(frozen=True)
class Trace:
    """What a forward pass leaves for the backward one."""

    maps: dict[int, np.ndarray]  # (N, rows, cols, channels) by layer; -1 is the input
    terms: list[np.ndarray]  # (cells, terms): what each matrix was multiplied with
    outputs: np.ndarray  # (N, rows, cols, OUTPUTS): log-odds, and four lengths in pixels


class TunableNetwork:
    """A network and its head, of which the first `frozen` layers stay integers.

    `matrices` has one for each later layer and one for the head: (terms + 1, outputs) float32,
    with the biases in the last row. Callers change them in place.
    """

    def __init__(self, network: Network, head: BoxHead, frozen: int) -> None:
        self._layers, self._frozen = network.layers, frozen
        self._tuned = range(frozen, len(network.layers))
        self.matrices = [_as_floats(self._layers[index]) for index in self._tuned]
        self.matrices.append(np.ascontiguousarray(head.weights.T / HEAD_UNITS, np.float32))
        read = {frozen - 1, *(self._layers[index].wiring.adds for index in self._tuned)}
        self._beginnings = {
            index: Network(self._layers[: index + 1]) for index in range(frozen) if index in read
        }

    def forward(self, inputs: np.ndarray) -> Trace:
        """Run it on (N, rows, cols, CHANNELS) bytes."""
        count, rows, cols, channels = inputs.shape
        sizes, maps = Maps(np.tile([rows, cols], (count, 1))), {-1: inputs}
        for index, beginning in self._beginnings.items():
            cells = run_network(inputs.reshape(-1, channels), sizes, beginning)
            stride = beginning.strides[-1]
            maps[index] = cells.reshape(count, rows // stride, cols // stride, -1)
        terms = []
        for index, matrix in zip(self._tuned, self.matrices, strict=False):
            layer = self._layers[index]
            windows = _windows(maps[index - 1], layer)
            terms.append(windows.reshape(-1, len(matrix) - 1))
            sums = (terms[-1] @ matrix[:-1] + matrix[-1]).reshape(*windows.shape[:3], -1)
            if layer.wiring.doubles:
                sums = sums.repeat(2, axis=1).repeat(2, axis=2)
            if layer.wiring.adds is not None:
                sums += _carry(layer) * maps[layer.wiring.adds]
            maps[index] = sums.clip(0, TOP, out=sums)
        features, head = maps[len(self._layers) - 1], self.matrices[-1]
        terms.append(features.reshape(-1, len(head) - 1).astype(np.float32, copy=False))
        outputs = terms[-1] @ head[:-1] + head[-1]
        return Trace(maps, terms, outputs.reshape(*features.shape[:3], OUTPUTS))

    def backward(self, trace: Trace, of_outputs: np.ndarray) -> list[np.ndarray]:
        """Return a loss's gradient for each matrix, given that for `trace.outputs`."""
        gradients = [_matrix_gradient(trace.terms[-1], of_outputs)]
        of_maps = {len(self._layers) - 1: of_outputs @ self.matrices[-1][:-1].T}
        for index in reversed(self._tuned):
            layer, made, at = self._layers[index], trace.maps[index], index - self._frozen
            of_sums = of_maps.pop(index) * ((made > 0) & (made < TOP))
            if (added := layer.wiring.adds) is not None and added in self._tuned:
                of_maps[added] = of_maps.get(added, 0) + _carry(layer) * of_sums
            if layer.wiring.doubles:
                of_sums = of_sums[:, ::2] + of_sums[:, 1::2]
                of_sums = of_sums[:, :, ::2] + of_sums[:, :, 1::2]
            gradients.append(_matrix_gradient(trace.terms[at], of_sums))
            if at:
                shape = trace.maps[index - 1].shape
                of_source = _source_gradient(of_sums, self.matrices[at], layer, shape)
                of_maps[index - 1] = of_maps.get(index - 1, 0) + of_source
        return gradients[::-1]

    def rounded(self, means: Sequence[np.ndarray]) -> tuple[Network, BoxHead]:
        """Return the integer network. Biases make up for the rounding at each term's mean."""
        tuned = map(_as_integers, self._layers[self._frozen :], self.matrices, means)
        head = np.rint(self.matrices[-1] * HEAD_UNITS).T.astype(np.int32, order="C")
        return Network((*self._layers[: self._frozen], *tuned)), BoxHead(head)


def _as_floats(layer: Layer) -> np.ndarray:
    gain, _, bias = layer.scaling / 2**SHIFT
    weights = layer.weights.reshape(layer.outputs, -1).T * gain
    return np.ascontiguousarray(np.vstack([weights, bias - ROUNDING]), np.float32)


def _as_integers(layer: Layer, matrix: np.ndarray, means: np.ndarray) -> Layer:
    """A filter keeps its gain if it can, so a weight that has hardly moved is what it was."""
    weights, bias = matrix[:-1] * np.float64(2**SHIFT), (matrix[-1] + ROUNDING) * 2**SHIFT
    needed = np.maximum(weights / (BYTE.max + 0.49), weights / (BYTE.min - 0.49)).max(axis=0)
    gain = np.maximum(np.ceil(needed), layer.scaling[0])
    rounded = np.rint(weights / gain)
    bias = bias + means @ (weights - rounded * gain)
    return replace(
        layer,
        weights=rounded.T.reshape(layer.weights.shape).astype(np.int8, order="C"),
        scaling=np.rint([gain, layer.scaling[1], bias]).astype(np.int32),
    )


def _carry(layer: Layer) -> np.ndarray:
    return (layer.scaling[1] / 2**SHIFT).astype(np.float32)


def _padded(shape: tuple[int, ...], side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return zeros with room round maps of this shape for a filter, and a view of the maps."""
    count, rows, cols, channels = shape
    whole = np.zeros((count, rows + side - 1, cols + side - 1, channels), np.float32)
    return whole, whole[:, side // 2 :, side // 2 :][:, :rows, :cols]


def _windows(maps: np.ndarray, layer: Layer) -> np.ndarray:
    """Return the terms of each of a layer's sums, as (N, rows, cols, side, side, inputs)."""
    whole, inside = _padded(maps.shape, layer.side)
    inside[:] = maps
    windows = sliding_window_view(whole, (layer.side, layer.side), axis=(1, 2))
    return np.moveaxis(windows[:, :: layer.wiring.stride, :: layer.wiring.stride], 3, -1)


def _matrix_gradient(terms: np.ndarray, of_sums: np.ndarray) -> np.ndarray:
    flat = of_sums.reshape(len(terms), -1)
    return np.vstack([terms.T @ flat, flat.sum(axis=0)])


def _source_gradient(
    of_sums: np.ndarray, matrix: np.ndarray, layer: Layer, shape: tuple[int, ...]
) -> np.ndarray:
    (count, rows, cols, outputs), stride = of_sums.shape, layer.wiring.stride
    taps = matrix[:-1].reshape(layer.side, layer.side, layer.inputs, outputs)
    whole, inside = _padded(shape, layer.side)
    for down, across in product(range(layer.side), repeat=2):
        of_terms = of_sums.reshape(-1, outputs) @ taps[down, across].T
        reached = whole[:, down::stride, across::stride][:, :rows, :cols]
        reached += of_terms.reshape(count, rows, cols, -1)
    return inside
