"""From the trained floats to the integers that detection runs."""

import numpy as np
import torch
from torch import Tensor

from gpuped.stages.box_head.head import HEAD_SHIFT, BoxHead
from gpuped.stages.convolution.layers import SHIFT, TOP, Layer, Network
from gpuped.stages.rows import SUBPIXEL
from gpuped.training.boosting.losses import SCORE_ONE
from gpuped.training.network.model import LENGTH_UNIT, MIDDLE, SPREAD, FloatNetwork

CLIPPED = 2e-5  # the share of a channel's values that may pass TOP
LEAST_RANGE = 1 / 8  # of the layer's widest, for a channel that the sample hardly stirred


@torch.no_grad()
def quantise(network: FloatNetwork, inputs: Tensor) -> tuple[Network, BoxHead]:
    """Fold each normalisation into its convolution, and give each channel a unit of its own.

    The network must be in evaluation mode, on the CPU. `inputs` is a sample of what it will see.
    """
    units = [_units(maps) for maps in network.activations(inputs)]
    layers = []
    for index, shape in enumerate(network.shapes):
        norm = {name: _array(value) for name, value in network.norms[index].state_dict().items()}
        factors = norm["weight"] / np.sqrt(norm["running_var"] + network.norms[index].eps)
        weights = _array(network.get_parameter(f"convolutions.{index}.weight")).transpose(
            0, 2, 3, 1
        )
        weights = (
            weights * factors[:, None, None, None] * (units[index - 1] if index else 1 / SPREAD)
        )
        bias = norm["bias"] - factors * norm["running_mean"]

        per_unit = 2**SHIFT / units[index]
        weights *= per_unit[:, None, None, None]
        gain = np.ceil(np.abs(weights).max(axis=(1, 2, 3)) / TOP).clip(1)
        rounded = np.rint(weights / gain[:, None, None, None])
        bias = bias * per_unit + 2 ** (SHIFT - 1)
        if not index:
            bias -= MIDDLE * gain * rounded.sum(axis=(1, 2, 3))
        added = shape.wiring.adds
        carry = per_unit * (0 if added is None else units[added])
        scaling = np.rint([gain, carry, bias]).astype(np.int32)
        layers.append(Layer(rounded.astype(np.int8, order="C"), scaling, shape.wiring))

    head = np.column_stack([_array(network.head.weight) * units[-1], _array(network.head.bias)])
    head *= np.array([SCORE_ONE, *[LENGTH_UNIT * SUBPIXEL] * 4])[:, None] * 2**HEAD_SHIFT
    return Network(tuple(layers)), BoxHead(np.rint(head).astype(np.int32))


def _units(maps: Tensor) -> np.ndarray:
    """Return what 1 stands for in each channel."""
    values = maps.transpose(0, 1).flatten(1)
    tops = _array(values.topk(1 + round(CLIPPED * values.shape[1])).values[:, -1])
    return tops.clip(max(LEAST_RANGE * tops.max(), 1e-3)) / TOP


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().double().numpy()
