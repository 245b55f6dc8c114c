"""The network in NumPy floats: against the integer one, and against finite differences."""

import numpy as np
import pytest
from scipy.special import expit

from gpuped.stages.box_head import BoxHead
from gpuped.stages.convolution import Maps, run_network
from gpuped.training.tuning.layers import HEAD_UNITS, TunableNetwork
from gpuped.training.tuning.targets import loss_gradient
from tests.stages.test_convolution import random_network

RNG = np.random.default_rng(0)
NETWORK, HEAD = random_network(RNG), BoxHead(RNG.integers(-999, 999, (5, 33), np.int32))
INPUTS = RNG.integers(0, 128, (2, 8, 12, 16), np.uint8)


def in_integers(network, head):
    features = run_network(INPUTS.reshape(-1, 16), Maps(np.array([[8, 12]] * 2)), network)
    return (features @ head.weights[:, :-1].T + head.weights[:, -1]) / HEAD_UNITS


def gap(floats, integers):
    return (np.abs(floats.reshape(-1, 5) - integers).mean(axis=0) / integers.std(axis=0)).max()


@pytest.mark.parametrize("frozen", [0, 2, 4, 6])
def test_it_starts_as_the_integer_network_and_rounds_back_to_it(frozen):
    tunable = TunableNetwork(NETWORK, HEAD, frozen)
    trace = tunable.forward(INPUTS)
    assert gap(trace.outputs, in_integers(NETWORK, HEAD)) < 0.05
    rounded = tunable.rounded([terms.mean(axis=0) for terms in trace.terms])
    assert np.array_equal(in_integers(*rounded), in_integers(NETWORK, HEAD))


def test_changed_weights_survive_rounding():
    tunable, rng = TunableNetwork(NETWORK, HEAD, 2), np.random.default_rng(1)
    for matrix in tunable.matrices:
        matrix *= rng.uniform(0.5, 1.6, matrix.shape)
    trace = tunable.forward(INPUTS)
    rounded = tunable.rounded([terms.mean(axis=0) for terms in trace.terms])
    assert gap(trace.outputs, in_integers(NETWORK, HEAD)) > 0.3
    assert gap(trace.outputs, in_integers(*rounded)) < 0.06


@pytest.mark.parametrize("frozen", [0, 3])
def test_gradients_agree_with_finite_differences(frozen):
    tunable, rng = TunableNetwork(NETWORK, HEAD, frozen), np.random.default_rng(2)
    trace = tunable.forward(INPUTS)
    weights = rng.normal(size=trace.outputs.shape).astype(np.float32)
    for matrix, gradient in zip(tunable.matrices, tunable.backward(trace, weights), strict=True):
        start, losses = matrix.copy(), []
        move = 2e-4 * np.abs(matrix) * rng.choice([0, 1], matrix.shape) * np.sign(gradient)
        for sign in (1, -1):
            matrix[:] = start + sign * move
            losses.append((tunable.forward(INPUTS).outputs * weights).sum(dtype=np.float64))
        matrix[:] = start
        assert (losses[0] - losses[1]) / 2 == pytest.approx((gradient * move).sum(), rel=0.05)


def test_descending_the_gradient_finds_a_person_and_leaves_the_unknown_alone():
    person, outputs = np.float32([30, 12, 54, 76]), np.zeros((1, 12, 12, 5), np.float32)
    outputs[..., 1:] = 10, 20, 10, 20
    people, known = np.stack([person, 0 * person])[None], np.ones((1, 12, 12), bool)
    known[:, :, 10:] = False
    for _ in range(300):
        outputs -= loss_gradient(outputs, people, known, 8) * np.float32([1, 5, 5, 5, 5])
    chances = expit(outputs[0, ..., 0])
    row, column = np.unravel_index(chances.argmax(), chances.shape)
    box = 8 * (np.array([column, row] * 2) + 0.5) + outputs[0, row, column, 1:] * (-1, -1, 1, 1)
    assert chances.max() > 0.9 and np.abs(box - person).max() < 1
    assert (chances[:, 10:] == 0.5).all() and (chances[:, :10] > 0.05).sum() <= 5
