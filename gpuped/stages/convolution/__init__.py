"""Exact 8-bit convolutions, with the rescaling, a sum with another map and a doubling fused in."""

import numpy as np
from numpy.typing import ArrayLike

from gpuped.devices import Array, device_of, public
from gpuped.errors import InputError
from gpuped.stages.convolution import cpu, cuda
from gpuped.stages.convolution.layers import SHIFT, TOP, Layer, Network, Wiring
from gpuped.stages.convolution.maps import MAX_CELLS, Maps, Used

__all__ = ["Layer", "Maps", "Network", "Wiring", "convolve", "run_network"]


def run_network(inputs: Array, maps: Maps, network: Network, used: Used | None = None) -> Array:
    """Return the last layer's (cells, outputs) uint8, given the (cells, inputs) of the first.

    The sum for a cell (y, x) covers `side` rows from `y · stride − side // 2`, and the columns
    likewise. Beyond a map's edges lie zeros. Inputs must not pass TOP, and outputs never do.
    A GPU skips the maps that are not `used`; on the CPU a list has no spare rows.
    """
    if device_of(inputs).is_gpu:
        return cuda.run_network(inputs, maps, network, used)
    return cpu.run_network(inputs, maps, network)


@public
def convolve(
    features: Array,
    weights: np.ndarray,
    *,
    scale: ArrayLike = 1.0,
    bias: ArrayLike = 0.0,
    stride: int = 1,
) -> Array:
    """Apply one layer of 8-bit filters, and a rectifier, as `conv-hot`'s network does.

    Parameters
    ----------
    features : (H, W, inputs) uint8
        From 0 to 127; only the low seven bits are read. `inputs` is a multiple of 16.
    weights : (outputs, side, side, inputs) int8 host array
        `side` is 1, 2 or 3, and `outputs` a multiple of 16. A filter has at most 1,472 weights.
    scale, bias : float, or one for each output
        Both are rounded to multiples of 2⁻¹⁴.
    stride : {1, 2}

    Returns
    -------
    (ceil(H / stride), ceil(W / stride), outputs) uint8
        `floor(scale · sum + bias)`, held to 0 to 127. `sum` is the correlation of a filter with the
        features, which are padded with `side // 2` zeros above and to the left, and more below and
        to the right.

    Examples
    --------
    >>> ones = np.ones((3, 3, 16), np.uint8)
    >>> convolve(ones, np.ones((16, 3, 3, 16), np.int8), scale=1 / 16)[..., 0].tolist()
    [[4, 6, 4], [6, 9, 6], [4, 6, 4]]
    """
    try:
        weights = np.ascontiguousarray(weights)
        values = np.rint(
            2**SHIFT * np.array(np.broadcast_arrays(scale, 0, bias, [0] * len(weights)))
        )
        if not (np.abs(values) < 2**31).all():
            raise ValueError("its scale and bias must be finite, and under 131,072")
        layer = Layer(weights, values[:3].astype(np.int32), Wiring(stride))
    except (TypeError, ValueError) as error:
        raise InputError(f"these filters cannot be used: {error}") from None
    if features.dtype != np.uint8 or features.shape[2:] != (layer.inputs,):
        raise InputError(
            f"expected (H, W, {layer.inputs}) uint8 features, not {features.shape} {features.dtype}"
        )
    maps = Maps(np.array([features.shape[:2]]))
    if not 0 < maps.cells <= MAX_CELLS:
        raise InputError(f"features must have 1 to {MAX_CELLS:,} cells, not {maps.cells:,}")
    flat = features.reshape(maps.cells, -1)
    held = cuda.low_bits(flat) if device_of(flat).is_gpu else flat & TOP
    [size] = layer.wiring.maps(maps)[1].sizes.tolist()
    return run_network(held, maps, Network((layer,))).reshape(*size, -1)
