import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import correlate

from gpuped.devices import CPU
from gpuped.devices.processor import has_feature
from gpuped.devices.threads import get_threads, set_threads
from gpuped.errors import InputError
from gpuped.stages.convolution import Layer, Maps, Network, Wiring, convolve, cuda, run_network


def random_layer(rng, inputs, outputs, side, wiring=None):
    weights = rng.integers(-128, 128, (outputs, side, side, inputs), np.int8)
    gain = rng.integers(1, 500 // (side * inputs**0.5), outputs)
    carry, bias = rng.integers(-9000, 20000, outputs), rng.integers(-200_000, 900_000, outputs)
    return Layer(weights, np.array([gain, carry, bias], np.int32), wiring or Wiring())


def random_network(rng):
    return Network(
        (
            random_layer(rng, 16, 16, 2),
            random_layer(rng, 16, 48, 3, Wiring(stride=2)),
            random_layer(rng, 48, 48, 3, Wiring(adds=1)),
            random_layer(rng, 48, 64, 3, Wiring(stride=2)),
            random_layer(rng, 64, 48, 1, Wiring(doubles=True, adds=2)),
            random_layer(rng, 48, 32, 3),
        )
    )


def scipy_sums(features, weights, stride):
    side = weights.shape[1]
    margins = side // 2, side - 1 - side // 2
    padded = np.pad(features.astype(np.int64), (margins, margins, (0, 0)))
    sums = [correlate(padded, one.astype(np.int64), "valid", "direct") for one in weights]
    return np.concatenate(sums, axis=2)[::stride, ::stride]


def scipy_network(features, network):
    outputs = []
    for layer in network.layers:
        gain, carry, bias = layer.scaling
        values = scipy_sums(features, layer.weights, layer.wiring.stride) * gain + bias
        if layer.wiring.doubles:
            values = values.repeat(2, axis=0).repeat(2, axis=1)
        if layer.wiring.adds is not None:
            values += outputs[layer.wiring.adds] * carry
        features = (values >> 14).clip(0, 127)
        outputs.append(features)
    return features


def random_maps(rng, sizes):
    parts = [rng.integers(0, 128, (*size, 16), np.uint8) for size in sizes]
    return parts, np.concatenate([part.reshape(-1, 16) for part in parts]), Maps(np.array(sizes))


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(("side", "inputs", "outputs"), [(1, 32, 48), (2, 16, 16), (3, 16, 32)])
def test_a_layer_equals_scipys_correlation_at_every_size(side, inputs, outputs, stride):
    rng = np.random.default_rng(side)
    weights = rng.integers(-128, 128, (outputs, side, side, inputs), np.int8)
    bias = rng.integers(0, 90, outputs)
    for size in [(1 + cols % 4, cols) for cols in range(1, 18)] + [(19, 21)]:
        features = rng.integers(0, 128, (*size, inputs), np.uint8)
        expected = (scipy_sums(features, weights, stride) // 1024 + bias).clip(0, 127)
        found = convolve(features, weights, scale=1 / 1024, bias=bias, stride=stride)
        assert np.array_equal(found, expected), size


@pytest.mark.parametrize("weight", [-128, 127])
def test_the_largest_products_do_not_saturate(weight):
    features, weights = np.full((1, 1, 64), 127, np.uint8), np.full((16, 1, 1, 64), weight, np.int8)
    found = convolve(features, weights, scale=2**-14, bias=64)
    assert (found == 64 + 64 * 127 * weight // 2**14).all()


def test_a_network_on_several_maps_equals_scipy_on_each():
    rng = np.random.default_rng(0)
    network = random_network(rng)
    parts, inputs, maps = random_maps(rng, [(12, 20), (4, 4), (8, 4), (4, 44)])
    expected = np.concatenate([scipy_network(part, network).reshape(-1, 32) for part in parts])
    assert ((expected > 0) & (expected < 127)).mean() > 0.2
    assert np.array_equal(run_network(inputs, maps, network), expected)


def test_threads_that_share_a_network_give_the_same():
    rng = np.random.default_rng(1)
    network, (_, inputs, maps) = random_network(rng), random_maps(rng, [(160, 200), (80, 100)])
    usual, results = get_threads(), []
    try:
        for threads in (1, 4, 4, 4):
            set_threads(threads)
            results.append(run_network(inputs, maps, network))
    finally:
        set_threads(usual)
    assert all(np.array_equal(result, results[0]) for result in results[1:])


@pytest.mark.parametrize("tensor_cores", [True, False])
def test_the_kernel_equals_the_twin(gpu, tensor_cores, monkeypatch):
    monkeypatch.setattr(cuda, "KERNELS", cuda.kernels(tensor_cores))
    rng = np.random.default_rng(2)
    network, (_, inputs, maps) = random_network(rng), random_maps(rng, [(12, 20), (4, 4), (8, 12)])
    found = gpu.download(run_network(gpu.upload(inputs), maps, network))
    assert np.array_equal(found, run_network(CPU.upload(inputs), maps, network))


@pytest.mark.parametrize(
    ("size", "side", "inputs"), [((5, 7), 3, 160), ((1, 1), 3, 16), ((9, 2), 2, 32)]
)
def test_the_function_on_a_gpu_reads_seven_bits_at_odd_sizes(gpu, size, side, inputs):
    rng = np.random.default_rng(3)
    features = rng.integers(0, 256, (*size, inputs), np.uint8)
    weights = rng.integers(-128, 128, (32, side, side, inputs), np.int8)
    options = {"scale": 1 / 2048, "bias": 60, "stride": 2}
    found = gpu.download(convolve(gpu.upload(features), weights, **options))
    assert np.array_equal(found, convolve(features & 127, weights, **options))


@pytest.mark.parametrize(
    ("features", "weights", "options", "message"),
    [
        ((4, 4, 32), (16, 3, 3, 16), {}, r"\(H, W, 16\) uint8"),
        ((4, 4, 3), (16, 3, 3, 3), {}, "multiples of 16"),
        ((4, 4, 16), (16, 5, 5, 16), {}, "3×3"),
        ((0, 4, 16), (16, 3, 3, 16), {}, "cells"),
        ((4, 4, 16), (16, 3, 3, 16), {"stride": 3}, "stride"),
        ((4, 4, 16), (16, 3, 3, 16), {"scale": 100}, "32 bits"),
        ((4, 4, 16), (16, 3, 3, 16), {"bias": np.nan}, "finite"),
    ],
)
def test_bad_arguments_are_named(features, weights, options, message):
    with pytest.raises(InputError, match=message):
        convolve(np.ones(features, np.uint8), np.ones(weights, np.int8), **options)


def test_layers_that_do_not_fit_are_refused():
    rng = np.random.default_rng(4)
    first = random_layer(rng, 16, 32, 3)
    with pytest.raises(ValueError, match="before it"):
        Network((first, random_layer(rng, 16, 16, 1)))
    with pytest.raises(ValueError, match="that it adds"):
        Network((first, random_layer(rng, 32, 32, 3, Wiring(stride=2, adds=0))))


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "ssse3,avx2", "avx2,avxvnni", "avx512f,avx512bw"])
def test_other_x86_processors_give_the_same(features):
    names = features.split(",") if features else []
    if platform.machine() != "x86_64" or not all(map(has_feature, names)):
        pytest.skip("this processor cannot stand in for that one")
    target = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ",".join(f"+{n}" for n in names)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "scipy or saturate"]
    subprocess.run(command, env=os.environ | target, check=True)
