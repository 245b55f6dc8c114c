"""The calls into CuPy, on any card, and on machines that only the stand-in driver can play."""

import sys
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import numpy as np
import pytest

from bench import stand_in
from bench.stand_in.machine import Card
from gpuped import Detector, Yuv
from gpuped.api import label_maps
from gpuped.devices import CPU, get_device, selection, wheels
from gpuped.devices.foreign import to_host
from gpuped.errors import DeviceError, InputError
from gpuped.jobs.cards import device_of_worker
from gpuped.stages.pyramid import pyramid_level
from tests.dots import BYTES_PER_PIXEL, Dots, noise
from tests.foreign import DLPackOnly, InterfaceOnly

ON_CPU = Detector(Dots(), "cpu")
IMAGE = noise(1, 40, 60)[0]


@pytest.fixture
def cupy(card):
    return selection.cupy_backend().cupy


@pytest.fixture
def machine(cupy, monkeypatch):
    """The stand-in's machine, with two fresh cards that gpuped has not seen yet."""
    if not stand_in.is_installed():
        pytest.skip("needs the stand-in driver")
    monkeypatch.setattr(stand_in.MACHINE, "cards", [Card(), Card()])
    monkeypatch.setattr(selection, "_gpus", {})
    selection._automatic.cache_clear()
    yield stand_in.MACHINE
    selection._automatic.cache_clear()


def in_new_thread(function):
    """Call a function where CUDA has no current card yet, as at the start of a program."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def works(device):
    detector = Detector(Dots(), device)
    return all(detector.detect(IMAGE) == ON_CPU.detect(IMAGE) for _ in range(3))


@pytest.mark.parametrize(
    "wrap", [lambda array: array, DLPackOnly, InterfaceOnly, lambda array: InterfaceOnly(array, 2)]
)
def test_pixels_still_on_their_way_on_a_callers_stream_are_awaited(cupy, card, wrap):
    detector, array = Detector(Dots(), card), cupy.asarray(IMAGE)
    staged = np.frombuffer(cupy.cuda.alloc_pinned_memory(IMAGE.size), np.uint8, IMAGE.size)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        for seed in range(3):
            image = noise(1, 40, 60, seed)[0]
            staged[:] = image.ravel()
            array.data.copy_from_host_async(staged.ctypes.data, staged.size, stream)
            assert detector.detect(wrap(array[::-1])) == ON_CPU.detect(image[::-1])


@pytest.mark.parametrize("version", [2, 3])
def test_an_interface_array_is_awaited_on_its_own_stream(cupy, card, version):
    detector, array = Detector(Dots(), card), cupy.asarray(np.zeros_like(IMAGE))
    assert len(detector.detect(array)) == 0
    with cupy.cuda.Stream(non_blocking=True) as stream:
        array.data.copy_from_host_async(IMAGE.ctypes.data, IMAGE.size, stream)
        given = InterfaceOnly(array, version)
    assert detector.detect(given) == ON_CPU.detect(IMAGE)


@pytest.fixture
def during_capture(cupy, monkeypatch):
    """Return a function that has another thread call its argument in the midst of the next capture.

    That function returns a list, which then holds the call's future.
    """
    stream_type = selection.cupy_backend().CudaStream
    submit, futures = stream_type.submit, []

    def arrange(function):
        def interrupted(stream, operation):
            if not futures and stream.stream.is_capturing():
                futures.append(pool.submit(function))
                wait(futures, timeout=0.5)  # it may be waiting for the capture to end
            submit(stream, operation)

        monkeypatch.setattr(stream_type, "submit", interrupted)
        return futures

    with ThreadPoolExecutor(1) as pool:
        yield arrange


def test_an_array_that_names_no_stream_is_read_during_a_capture(cupy, card, during_capture):
    given = InterfaceOnly(cupy.asarray(IMAGE), 2)
    futures = during_capture(lambda: to_host(given))
    assert works(card)
    np.testing.assert_array_equal(futures[0].result(), IMAGE)


def test_a_capture_that_another_thread_spoils_loses_no_boxes(cupy, card, during_capture):
    futures = during_capture(cupy.cuda.runtime.deviceSynchronize)
    assert works(card)
    assert isinstance(futures[0].exception(), cupy.cuda.runtime.CUDARuntimeError)


def test_interface_arrays_serve_wherever_arrays_do(cupy, card):
    def given(array):
        return InterfaceOnly(cupy.asarray(array))

    surface = IMAGE[:39, :, 0].copy()
    for detector in (ON_CPU, Detector(Dots(), card)):
        assert detector.detect_batch(given(noise(3))) == ON_CPU.detect_batch(noise(3))
        assert detector.detect(given(IMAGE / 255)) == ON_CPU.detect(IMAGE)
        assert detector.detect(Yuv.from_nv12(given(surface))) == ON_CPU.detect(
            Yuv.from_nv12(surface)
        )
    np.testing.assert_array_equal(to_host(pyramid_level(given(IMAGE), 2)), pyramid_level(IMAGE, 2))
    masked = given(IMAGE)
    masked.__cuda_array_interface__["mask"] = given(IMAGE > 0)
    with pytest.raises(InputError, match="mask"):
        ON_CPU.detect(masked)


def test_outgrown_memory_leaves_the_pool(cupy, card):
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc), pytest.MonkeyPatch.context() as patch:
        patch.setattr(cupy, "get_default_memory_pool", lambda: pool)
        detector = Detector(Dots(), card)
        for count in (4, 6, 9, 14, 21):
            detector.detect_batch(noise(count))
        assert pool.total_bytes() < 1.1 * detector.workspace.nbytes


def test_the_pools_limit_bounds_the_default_budget(cupy, card):
    pool, images = cupy.get_default_memory_pool(), noise(30)
    pool.set_limit(size=pool.used_bytes() + (8 << 20))
    try:
        detector = Detector(Dots(), card)
        budget = detector.workspace.memory_budget
        assert 1 << 20 < budget < 30 * 15 * 21 * BYTES_PER_PIXEL
        assert detector.detect_batch(images) == ON_CPU.detect_batch(images)
        assert detector.workspace.memory_budget == budget  # no allocation failed
    finally:
        pool.set_limit(size=0)


def test_a_broken_cucim_is_passed_over(card, tmp_path, monkeypatch, caplog):
    (tmp_path / "cucim.py").write_text("raise OSError('libcudart.so.12: no such file\\nand more')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in [name for name in sys.modules if name.partition(".")[0] == "cucim"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(label_maps, "_cucim_label", label_maps._cucim_label.__wrapped__)
    assert label_maps.connected_regions(np.eye(3, dtype=int), card)[1] == 5
    assert "cuCIM does not load (libcudart.so.12: no such file)" in caplog.text


def test_a_brief_shortage_of_memory_is_forgotten(machine, cupy):
    detector, images = Detector(Dots(), "cuda"), noise(40)
    cupy.get_default_memory_pool().free_all_blocks()
    machine.cards[0].memory = machine.used_bytes(0) + (4 << 20)
    assert detector.detect_batch(images) == ON_CPU.detect_batch(images)
    machine.cards[0].memory = Card().memory
    for _ in range(2):
        machine.calls.clear()
        detector.detect_batch(images)
    assert machine.calls["cudaGraphLaunch"] == 1


@pytest.mark.parametrize("architecture", [35, 52, 60])
def test_a_card_that_is_too_old_is_passed_over(machine, caplog, architecture):
    machine.cards[:] = [Card(architecture)]
    assert get_device("auto") is CPU
    assert f"too old: it has compute capability {architecture / 10}" in caplog.text
    with pytest.raises(DeviceError, match="too old"):
        get_device("cuda")


def test_a_card_that_only_cuda_12_knows_gets_safe_advice(machine, nvrtc, monkeypatch):
    machine.cards[:] = [Card(70)]
    monkeypatch.setattr(nvrtc.nvrtc, "getSupportedArchs", lambda: (75, 80, 90))
    monkeypatch.setattr(wheels, "installed_wheels", lambda: ["cupy-cuda13x"])
    with pytest.raises(DeviceError, match=r"uninstall cupy-cuda13x, and then .*\[cuda12\]\"$"):
        get_device("cuda")


@pytest.mark.parametrize(("architecture", "is_ptx"), [(93, False), (120, True)])
def test_a_card_newer_than_the_compiler_runs(machine, nvrtc, monkeypatch, architecture, is_ptx):
    machine.cards[:] = [Card(architecture)]
    monkeypatch.setattr(nvrtc.nvrtc, "getSupportedArchs", lambda: (75, 80, 90))
    assert works("cuda")
    assert get_device("cuda").driver.target == nvrtc.Target(90, is_ptx)


@pytest.mark.parametrize("is_busy", [False, True])
def test_card_1_leaves_card_0_alone(machine, cupy, is_busy):
    def use_card_1():
        array = selection.cupy_backend().to_cupy(get_device("cuda:1").upload(IMAGE))
        detector = Detector(Dots(), "cuda:1")
        for given in (IMAGE, array, DLPackOnly(array)):
            assert in_new_thread(lambda: detector.detect(given)) == ON_CPU.detect(IMAGE)  # noqa: B023
        return works("cuda:1")

    machine.cards[0].is_busy = is_busy
    assert in_new_thread(use_card_1)
    assert [card.has_context for card in machine.cards] == [False, True]


def test_a_busy_card_is_named_and_auto_takes_the_next(machine):
    machine.cards[0].is_busy = True
    assert in_new_thread(lambda: get_device("auto")).name == "cuda:1"
    with pytest.raises(DeviceError, match="cuda:0 is busy"):
        in_new_thread(lambda: get_device("cuda"))


def test_a_thread_keeps_its_own_card(machine, cupy):
    with cupy.cuda.Device(0):
        assert works("cuda:1")
        assert cupy.cuda.runtime.getDevice() == 0


def test_workers_take_the_cards_in_turn(machine):
    def names():
        return [selection.nth_device("auto", turn) for turn in range(3)]

    machine.cards[1].is_busy = True
    assert names() == ["cuda:0"] * 3
    machine.cards[1].is_busy = False
    assert names() == ["cuda:0", "cuda:1", "cuda:0"]


def test_dask_workers_on_one_host_take_a_card_each(machine):
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(n_workers=2, threads_per_worker=1, **local) as client:

        def devices(name):
            ask = partial(client.submit, device_of_worker, name, pure=False)
            return sorted(ask(workers=[worker]).result() for worker in client.nthreads())

        assert devices("auto") == devices("cuda") == ["cuda:0", "cuda:1"]
        assert (devices("cuda:1"), devices("cpu")) == (["cuda:1"] * 2, ["cpu"] * 2)


def test_the_stand_in_puts_work_off_until_a_wait(machine, cupy):
    array, stream = cupy.asarray(np.ones(8, np.uint8)), cupy.cuda.Stream(non_blocking=True)
    assert array.get().all()
    array.data.memset_async(0, 8, stream)
    assert array.get().all()
    stream.synchronize()
    assert not array.get().any()


@pytest.mark.skipif(selection.has_nvidia_card(), reason="these tests have run on the card")
def test_this_file_passes_over_the_stand_in(over_stand_in):
    done = over_stand_in("pytest", "-q", "-p", "no:cacheprovider", "-m", "card", __file__)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr
