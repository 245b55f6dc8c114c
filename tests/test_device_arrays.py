"""Arrays from other libraries, on the host or a GPU, mean what their NumPy copies mean."""

from typing import NamedTuple

import numpy as np
import pytest

from gpuped import Detector
from gpuped.devices import device_of, public
from gpuped.devices.foreign import borrow, to_host
from gpuped.errors import InputError
from gpuped.io.images import as_rgb
from gpuped.stages.batch import Batch
from gpuped.stages.pixels.cuda import as_rgb_stacks, pack_views, view_table
from tests.dots import Dots, noise
from tests.foreign import DLPackOnly, on_device

STACK = noise(3, 37, 45)
FINE = np.random.default_rng(1).random(STACK.shape)
FORMS = {
    "plain": STACK,
    "crop": STACK[:, 3:20, 5:31],
    "bgr": STACK[..., ::-1],
    "steps": STACK[::-1, ::2, ::-3],
    "fortran": np.asfortranarray(STACK),
    "one pixel": STACK[:, :1, :1],
    "grey": STACK[..., 1],
    "one channel": STACK[..., :1],
    "rgba": np.concatenate([STACK, STACK[..., :1]], axis=3),
    "uint16": STACK * np.uint16(257),
    "thermal": (7000 + 900 * FINE[..., 0]).astype(np.uint16),
    "int64": STACK.astype(np.int64)[:, ::-1],
    "int8": (STACK // 2).astype(np.int8),
    "bool": STACK > 100,
    "float16": (STACK / 255).astype(np.float16),
    "float32": FINE.astype(np.float32).transpose(0, 2, 1, 3),
    "float64": FINE**9,
    "nearly in range": FINE * 1.001 - 5e-4,
    "rgba with a wild alpha": np.concatenate([FINE, np.full_like(FINE[..., :1], np.nan)], axis=3),
}


@pytest.mark.parametrize("form", FORMS)
def test_device_images_give_the_hosts_bytes(gpu, form):
    expected = Batch.pack([as_rgb(image) for image in FORMS[form]], gpu)
    stacks = as_rgb_stacks(borrow(on_device(gpu, FORMS[form])))
    pixels = pack_views(gpu.upload(view_table(stacks)), expected.sizes)
    np.testing.assert_array_equal(gpu.download(pixels), gpu.download(expected.pixels))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.where(FINE[0] > 0.999, np.nan, FINE[0]), "NaN"),
        (np.where(FINE[0] > 0.999, -np.inf, FINE[0]).astype(np.float16), "infinite"),
        (STACK[0].astype(np.float32), "0 to 255, is ambiguous"),
        (STACK[0].astype(np.int16) - 9, "not -9 to 246"),
        (STACK[0].transpose(2, 0, 1), "channels first"),
        (STACK, "detect_batch"),
        (STACK[0].astype(np.complex64), "complex64"),
    ],
)
def test_doubtful_device_images_are_refused_as_on_the_host(gpu, image, message):
    for array in (image, on_device(gpu, image)):
        with pytest.raises(InputError, match=message):
            Detector(Dots(), gpu).detect(array)


def test_host_dlpack_images_are_read(simulator):
    for device in ("cpu", simulator):
        detector = Detector(Dots(), device)
        assert detector.detect(DLPackOnly(STACK[0, ::-1])) == detector.detect(STACK[0, ::-1].copy())
        assert detector.detect_batch(DLPackOnly(STACK)) == detector.detect_batch(list(STACK))


class Pair(NamedTuple):
    array: object
    note: str


@public
def echo(array, *, other=None):
    assert device_of(array).download(array).flags.c_contiguous
    return Pair(array, "kept")


@pytest.mark.parametrize("form", ["plain", "steps", "fortran", "float32", "float64"])
def test_public_stages_take_any_strides_and_answer_in_kind(gpu, form):
    host, given = FORMS[form], on_device(gpu, FORMS[form])
    np.testing.assert_array_equal(echo(host).array, host)
    result = echo(given)
    np.testing.assert_array_equal(to_host(result.array), host)
    assert borrow(result.array).device is gpu
    assert result.note == "kept"


def test_public_stages_realign_a_device_array(gpu):
    shifted = borrow(on_device(gpu, np.arange(40, dtype=np.uint8)))[1:]
    result = echo(shifted).array
    assert result.address % 16 == 0
    assert gpu.download(result).tolist() == list(range(1, 40))


def test_public_stages_return_arrays_of_the_callers_library():
    class Tensor(DLPackOnly):
        def __array_namespace__(self):
            return Tensor

        @classmethod
        def from_dlpack(cls, array):
            return cls(array)

    result = echo(Tensor(STACK[::2])).array
    assert isinstance(result, Tensor)
    np.testing.assert_array_equal(np.from_dlpack(result), STACK[::2])


def test_public_stages_refuse_a_mix_of_host_and_device(simulator):
    with pytest.raises(InputError, match="both the host and a GPU"):
        echo(STACK, other=simulator.upload(STACK))
