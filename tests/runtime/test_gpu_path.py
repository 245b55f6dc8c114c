"""What happens between a user's images and the kernels: chunks, plans, graphs and memory."""

import numpy as np
import pytest

from gpuped import Detector
from gpuped.devices import get_device
from gpuped.devices.driver import Copy, Zero
from gpuped.devices.recorder import Recorder
from gpuped.errors import DeviceError, DeviceMemoryError, InputError
from gpuped.runtime import plans, workspace
from gpuped.stages.pixels import staging
from tests.dots import BYTES_PER_PIXEL, Dots, noise
from tests.foreign import on_device

MODEL = Dots()
ON_CPU = Detector(MODEL, "cpu")
IMAGE_BYTES = 15 * 21 * (BYTES_PER_PIXEL + 3)


def counted(gpu, call):
    """Return what the host asks of a simulated card during a call."""
    gpu.driver.counts.clear()
    call()
    return gpu.driver.counts


@pytest.mark.parametrize("recordable", [True, False])
@pytest.mark.parametrize("images_per_chunk", [0.5, 2, 100])
def test_mixed_batches_equal_the_cpu_however_they_are_cut(gpu, images_per_chunk, recordable):
    images = [*noise(5), *noise(2, 1, 1), *noise(3, 7, 33), np.zeros((9, 9), np.uint8), *noise(3)]
    mixed = [on_device(gpu, image) if n % 5 > 2 else image for n, image in enumerate(images)]
    detector = Detector(Dots(recordable=recordable), gpu, images_per_chunk * IMAGE_BYTES)
    expected = ON_CPU.detect_batch(images)
    assert sum(map(len, expected)) > 40
    for _ in ("launch", "capture", "replay"):
        assert detector.detect_batch(mixed) == expected


def test_a_replay_sees_new_pixels(gpu):
    detector = Detector(MODEL, gpu, 2 * IMAGE_BYTES)
    for seed in range(3):
        images = noise(7, seed=seed)
        assert detector.detect_batch(images) == ON_CPU.detect_batch(images)
        assert detector.detect_batch(on_device(gpu, images)) == ON_CPU.detect_batch(images)


@pytest.mark.parametrize("resident", [False, True])
def test_a_warm_chunk_is_one_replay_and_one_wait(simulator, resident):
    detector = Detector(MODEL, simulator, 4 * IMAGE_BYTES)
    images = on_device(simulator, noise(12)) if resident else noise(12)
    for _ in range(2):
        detector.detect_batch(images)
    counts = counted(simulator, lambda: detector.detect_batch(images))
    assert counts.pop("downloaded bytes") < 12 * 4096
    assert counts.pop("uploaded bytes") == 12 * (
        112 + (0 if resident else 960)
    )  # rasters, and pixels
    assert counts == {"replays": 3, "waits": 3}


def test_launches_do_not_grow_with_separate_device_images(simulator):
    def launches(count):
        images = [on_device(simulator, image) for image in noise(count)]
        return counted(simulator, lambda: Detector(MODEL, simulator).detect_batch(images))[
            "launches"
        ]

    assert launches(1) == launches(20) == 3


@pytest.mark.parametrize("resident", [False, True])
def test_the_odd_ends_of_videos_borrow_longer_plans(gpu, resident):
    detector = Detector(MODEL, gpu)
    for count in (12, 9, 11, 8, 10, 12, 9):
        images = noise(count, seed=count)
        images[-1, :5, :, 0] = 255 * (count == 8)  # which overflows a borrowed plan's lists
        given = on_device(gpu, images) if resident else images
        assert detector.detect_batch(given) == ON_CPU.detect_batch(images)
        assert count != 11 or len(detector.workspace.plans) == 1


def test_a_length_that_repeats_gets_a_plan_of_its_own(simulator):
    detector, lengths = Detector(MODEL, simulator), []
    for count in (12, 9, 9, 9, 9, 2):
        detector.detect_batch(noise(count))
        lengths.append(len(detector.workspace.plans))
    assert lengths == [1, 1, 1, 2, 2, 3]


def test_a_thousand_sizes_share_few_plans_and_one_arena(simulator):
    detector = Detector(MODEL, simulator)
    images = [noise(1, 1 + n // 40, 1 + n % 40, seed=n)[0] for n in range(1000)]
    found = [detector.detect(image) for image in images]
    assert found == ON_CPU.detect_batch(images)
    assert len(detector.workspace.plans) <= plans.MAX_PLANS
    held = simulator.driver.memory_cap - simulator.driver.free_bytes()
    assert held < 1.5 * 25 * 40 * BYTES_PER_PIXEL


@pytest.mark.parametrize("recordable", [True, False])
def test_full_lists_grow_and_drop_nothing(gpu, recordable):
    images = noise(5)
    images[3, ..., 0] = 255
    detector = Detector(Dots(recordable=recordable), gpu, 2 * IMAGE_BYTES)
    found = detector.detect_batch(images)
    assert len(found[3]) == 15 * 21
    assert found == ON_CPU.detect_batch(images)


def test_growth_is_remembered(simulator):
    detector = Detector(MODEL, simulator)
    detector.detect(np.full((20, 20, 3), 255, np.uint8))
    other = np.full((19, 21, 3), 255, np.uint8)
    assert counted(simulator, lambda: detector.detect(other))["launches"] == 3


def test_a_crowded_batch_does_not_burden_single_frames(simulator):
    detector = Detector(MODEL, simulator)
    detector.detect_batch(np.full((16, 20, 20, 3), 255, np.uint8))
    assert counted(simulator, lambda: detector.detect(noise(1)[0]))["downloaded bytes"] < 4096


def test_a_large_image_is_staged_in_bands(simulator, monkeypatch):
    monkeypatch.setattr(staging, "BAND_BYTES", 4 * 21 * 3)
    images = [*noise(2)[:, ::-1], *noise(1, 3, 90)]
    assert Detector(MODEL, simulator).detect_batch(images) == ON_CPU.detect_batch(images)


def test_short_memory_means_smaller_batches(simulator):
    detector, images = Detector(MODEL, simulator), noise(40)
    simulator.driver.memory_cap = 10 * IMAGE_BYTES
    assert detector.detect_batch(images) == ON_CPU.detect_batch(images)
    assert simulator.driver.counts["replays"] >= 3


def test_the_budget_comes_back_with_the_memory(simulator):
    detector, images, driver = Detector(MODEL, simulator), noise(40), simulator.driver
    cap, driver.memory_cap = driver.memory_cap, 10 * IMAGE_BYTES
    for _ in range(2):
        detector.detect_batch(images)
    counts = counted(simulator, lambda: detector.detect_batch(images))
    assert counts["replays"] > 4 and not counts["allocations"]  # it does not try again in vain
    driver.memory_cap = cap
    detector.detect_batch(images)
    assert counted(simulator, lambda: detector.detect_batch(images))["replays"] == 1


def test_an_image_that_cannot_fit_leaves_the_detector_usable(simulator):
    detector, image = Detector(MODEL, simulator), noise(1)[0]
    simulator.driver.memory_cap = 2 * IMAGE_BYTES
    with pytest.raises(DeviceMemoryError):
        detector.detect(noise(1, 40, 40)[0])
    assert detector.detect(image) == ON_CPU.detect(image)


def test_an_interrupted_batch_does_not_disturb_the_next(simulator, monkeypatch):
    detector = Detector(MODEL, simulator, 2 * IMAGE_BYTES)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(workspace.Plan, "read", interrupt)
        detector.detect_batch(noise(8))
    assert detector.detect_batch(noise(8, seed=1)) == ON_CPU.detect_batch(noise(8, seed=1))


def test_pixels_still_being_drawn_on_the_callers_stream_are_awaited(simulator):
    detector, image = Detector(MODEL, simulator), noise(1)[0]
    array = simulator.upload(np.zeros_like(image))
    assert len(detector.detect(array)) == 0  # now warm, so nothing else will wait
    callers = simulator.driver.default_stream = simulator.driver.new_stream()
    callers.submit(Copy(array, image))
    assert detector.detect(array) == ON_CPU.detect(image)


def test_two_devices_keep_their_arrays_apart(simulator):
    first, second, image = get_device("cuda-sim"), get_device("cuda-sim:1"), noise(1)[0]
    for gpu in (first, second):
        assert Detector(MODEL, gpu.name).detect(gpu.upload(image)) == ON_CPU.detect(image)
    with pytest.raises(InputError, match="is on cuda-sim:1 and the detector on cuda-sim;"):
        Detector(MODEL, first).detect(second.upload(image))
    assert ON_CPU.detect(second.upload(image)) == ON_CPU.detect(image)
    assert ON_CPU.detect_batch(second.upload(image[None])) == [ON_CPU.detect(image)]


def test_buffers_share_memory_only_when_their_lives_do_not_overlap(simulator):
    rng, recorder = np.random.default_rng(0), Recorder(simulator)
    source, output, *arrays = (recorder.empty(n, np.uint8) for n in rng.integers(17, 5000, 60))
    uses = np.sort(rng.integers(0, 55, 200)) + rng.integers(0, 4, 200)
    for index in uses:
        recorder.submit(Zero(arrays[index]))
    layout = recorder.layout(source, output)
    lives = {arrays[index]: np.flatnonzero(uses == index)[[0, -1]] for index in set(uses)}
    lives |= {source: (0, 0), output: (0, len(uses))}
    for step in range(len(uses)):
        owners = np.zeros(layout.nbytes, int)
        for array, (first, last) in lives.items():
            start = layout.offsets[array.memory]
            assert start % 256 == 0 and start + array.nbytes <= layout.nbytes
            owners[start : start + array.nbytes] += first <= step <= last
        assert owners.max() == 1
    assert layout.nbytes < sum(array.nbytes for array in arrays) / 4


def test_a_recorded_pipeline_cannot_download(simulator):
    recorder = Recorder(simulator)
    with pytest.raises(DeviceError, match="cannot wait"):
        recorder.download(recorder.zeros(1, np.int32))
