"""Arrays from other libraries, on the host or a GPU, mean what their NumPy copies mean."""

from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from gpuped import Detector, Yuv
from gpuped.api.inputs import gpu_groups
from gpuped.devices import CPU, device_of, public
from gpuped.devices.driver import Copy
from gpuped.devices.foreign import borrow, to_host
from gpuped.errors import InputError
from gpuped.io.images import as_rgb
from gpuped.runtime.chunks import split
from gpuped.stages.batch import Batch, pixel_offsets
from gpuped.stages.pixels.rasters import Stack
from gpuped.stages.pixels.staging import runs_of, staged_bytes
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import SLACK
from tests.dots import Dots, noise
from tests.foreign import DLPackOnly, on_device
from tests.thermal import FLAWS

STACK = noise(3, 37, 75)
BGRA = np.concatenate([STACK, STACK[..., :1]], axis=3)
FINE = np.random.default_rng(1).random(STACK.shape)
THERMAL = (7000 + 900 * FINE[..., 0]).astype(np.uint16)
FORMS = {
    "plain": STACK,
    "crop": STACK[:, 3:20, 5:31],
    "bgr": STACK[..., ::-1],
    "steps": STACK[::-1, ::2, ::-3],
    "fortran": np.asfortranarray(STACK),
    "one pixel": STACK[:, :1, :1],
    "grey": STACK[..., 1],
    "one channel": STACK[..., :1],
    "rgba": BGRA,
    "bgr of bgra": BGRA[..., 2::-1],
    "crop of bgra": BGRA[:, 3:20, 5:31, 2::-1],
    "channels first": STACK.transpose(0, 3, 1, 2).copy().transpose(0, 2, 3, 1),
    "upside down": STACK[:, ::-1],
    "broadcast": np.broadcast_to(STACK[:, :1, :, :1], STACK.shape),
    "uint16": STACK * np.uint16(257),
    "thermal": THERMAL,
    "flawed thermal": np.array([flaw(THERMAL[0].copy()) for flaw in FLAWS.values()]),
    "few levels": np.array([[[3, 3, 3]], [[900] * 3], [[0, 900, 900]], [[700, 800, 900]]], "u2"),
    "int64": STACK.astype(np.int64)[:, ::-1],
    "int8": (STACK // 2).astype(np.int8),
    "bool": STACK > 100,
    "float16": (STACK / 255).astype(np.float16),
    "float32": FINE.astype(np.float32).transpose(0, 2, 1, 3),
    "float64": FINE**9,
    "nearly in range": FINE * 1.001 - 5e-4,
    "rgba with a wild alpha": np.concatenate([FINE, np.full_like(FINE[..., :1], np.nan)], axis=3),
}
BYTE_FORMS = [form for form, images in FORMS.items() if images.dtype == np.uint8]


@pytest.mark.parametrize("form", FORMS)
def test_device_images_give_the_hosts_bytes(gpu, form):
    expected = Batch.pack([as_rgb(image) for image in FORMS[form]], CPU)
    (stacks,) = gpu_groups(borrow(on_device(gpu, FORMS[form])), gpu, lambda size: None)
    (chunk,) = split(stacks, 0, lambda size: 1, 1 << 30)
    source = np.zeros(chunk.source_bytes, np.uint8)
    chunk.write_source(source)
    batch, _ = chunk.outline().batch(gpu.upload(source))
    np.testing.assert_array_equal(gpu.download(batch.pixels), expected.pixels)


@pytest.mark.parametrize("form", BYTE_FORMS)
def test_host_bytes_are_read_as_they_lie(gpu, form):
    images = list(FORMS[form])
    expected = Batch.pack([as_rgb(image).copy() for image in images], CPU)
    for device in (CPU, gpu):
        batch = Batch.pack(images, device)
        octaves = device.download(build_octaves(batch))
        np.testing.assert_array_equal(octaves[:-SLACK], build_octaves(expected)[:-SLACK])
        np.testing.assert_array_equal(device.download(batch.pixels), expected.pixels)
    assert staged_bytes(Stack.of(images[0])) < 1.5 * images[0].size + 16


def test_any_strides_at_all_are_read_as_numpy_reads_them(simulator):
    rng, memory = np.random.default_rng(0), noise(1, 300, 300).ravel()
    images = []
    for _ in range(150):
        shape = rng.integers(1, 7), rng.choice([1, 5, 64, 65, 130]), rng.choice([1, 3, 4])
        strides = rng.choice([0, 1, 2, 3, 4, 5, 131, 700], 3) * rng.choice([1, 1, -1], 3)
        images.append(np.ndarray(shape, np.uint8, memory, len(memory) // 2, tuple(strides)))
    expected = np.concatenate([as_rgb(image).ravel() for image in images])
    for device in (CPU, simulator):
        batch = Batch.pack(images, device)
        pixels, starts = device.download(batch.pixels), pixel_offsets(batch.sizes)
        parts = [pixels[at:][: 3 * h * w] for at, (h, w) in zip(starts, batch.sizes, strict=False)]
        np.testing.assert_array_equal(np.concatenate(parts), expected)


@pytest.mark.parametrize("form", ["bgr", "bgr of bgra", "rgba", "grey", "channels first"])
def test_a_whole_frame_is_staged_as_one_run(form):
    image = np.ascontiguousarray(FORMS[form][0]) if form == "grey" else FORMS[form][0]
    assert len(runs_of(image.shape, image.strides).shape) == 1


@pytest.mark.parametrize("form", ["thermal", "float16", "float32"])
def test_deep_images_on_a_card_cost_one_wait_a_chunk(simulator, form):
    detector, images = Detector(Dots(), simulator), on_device(simulator, FORMS[form])
    for _ in range(3):
        simulator.driver.counts.clear()
        assert detector.detect_batch(images) == Detector(Dots(), CPU).detect_batch(FORMS[form])
    assert simulator.driver.counts["waits"] == simulator.driver.counts["replays"] == 1


def refilled(images, buffer, fill):
    for image in images:
        fill(buffer, image)
        yield buffer


def test_a_generator_may_refill_one_buffer(fast_gpu):
    images, luma = noise(20), np.zeros((15, 21), np.uint8)
    resident = on_device(fast_gpu, images[0])

    def refill_resident(array, image):
        fast_gpu.submit(Copy(borrow(array).span()[0], image))

    for device in (CPU, fast_gpu):
        detect = Detector(Dots(), device).detect_batch
        for buffer, fill in [
            (images[0].copy(), np.copyto),
            (resident, refill_resident),
            (Image.fromarray(images[0]), lambda picture, new: picture.paste(Image.fromarray(new))),
        ]:
            assert detect(refilled(images, buffer, fill)) == detect(images)
        frames = refilled(
            images[..., 0], Yuv((luma,), full_range=True), lambda _, new: np.copyto(luma, new)
        )
        assert detect(frames) == detect(images[..., 0])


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
