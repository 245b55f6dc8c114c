"""Launches for convolutions."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.convolution.layers import GROUP, MAX_TERMS, SHIFT, TOP, Layer, Network
from gpuped.stages.convolution.maps import FIRST, MAP, Maps, Used

THREADS = 256  # and as many cells
CHUNK = 64  # terms of a sum that a warp takes at once


def kernels(tensor_cores: bool) -> Kernels:
    """Without `tensor_cores`, every card runs the code for those older than sm_80."""
    return Kernels(
        Path(__file__).with_name("kernels.cu"),
        TENSOR_CORES=int(tensor_cores),
        THREADS=THREADS,
        CHUNK=CHUNK,
        MAX_TERMS=MAX_TERMS,
        SHIFT=SHIFT,
        TOP=TOP,
        **MAP,
    )


KERNELS = kernels(tensor_cores=True)


def run_network(inputs: Array, maps: Maps, network: Network, used: Used | None) -> Array:
    device, outputs = device_of(inputs), list[Array]()
    for layer in network.layers:
        wiring, weights = layer.wiring, _packed(layer)
        summed, made = wiring.maps(maps)
        out = device.empty((made.cells, layer.outputs), np.uint8)
        groups, chunks, width, _ = weights.shape
        starts = np.arange(0, summed.cells + THREADS, THREADS)
        block_maps = np.searchsorted(summed.table[:, FIRST], starts, "right").astype(np.int32) - 1
        KERNELS.launch(
            f"convolve_{width}",
            (len(starts) - 1) * groups,
            THREADS,
            *(inputs, *map(device.upload, (maps.table, summed.table, block_maps))),
            *(summed.cells, *(used or (None, 0)), layer.inputs, layer.outputs, layer.side),
            *(wiring.stride, wiring.doubles),
            *(device.resident(weights), device.resident(layer.scaling)),
            *(None if wiring.adds is None else outputs[wiring.adds], out),
            shared=chunks * width * CHUNK,
        )
        outputs.append(out)
        inputs, maps = out, made
    return inputs


def low_bits(values: Array) -> Array:
    out = device_of(values).empty(values.shape, np.uint8)
    KERNELS.launch("low_bits", -(-values.size // THREADS), THREADS, values, values.size, out)
    return out


@lru_cache(256)
def _packed(layer: Layer) -> np.ndarray:
    """Return (groups, chunks, a group's outputs, CHUNK), with zeros after each filter's end."""
    width = GROUP if layer.outputs % (2 * GROUP) else 2 * GROUP
    filters = layer.weights.reshape(layer.outputs, -1)
    filters = np.pad(filters, ((0, 0), (0, -filters.shape[1] % CHUNK)))
    return filters.reshape(layer.outputs // width, width, -1, CHUNK).swapaxes(1, 2).copy()
