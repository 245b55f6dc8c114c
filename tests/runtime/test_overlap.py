"""Successive batches overlap: one is staged while one is uploaded and one runs."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpuped import Detector, Yuv
from gpuped.detectors import load_model
from gpuped.devices import simulator as simulation
from gpuped.devices.driver import Copy, Launch, Zero
from gpuped.runtime import chunks, workspace
from tests.dots import BYTES_PER_PIXEL, Dots, noise

ON_CPU = Detector(Dots(), "cpu")
PATIENCE = 120  # seconds after which a thread that should be free counts as blocked


@pytest.fixture
def history(simulator, monkeypatch):
    """Note the order of staging, uploads and pipelines, and skip the kernels themselves."""
    noted, execute, stage = [], simulation.execute, chunks.stage

    def note_operation(operation, *rest):
        if isinstance(operation, Copy) and operation.source.nbytes > 1 << 20:
            noted.extend(["upload"] * isinstance(operation.source, np.ndarray))
        elif isinstance(operation, Launch):
            noted.extend(["run"] * (operation.kernel == "fine_octaves"))
        elif not isinstance(operation, Zero) or operation.target.nbytes < 1 << 20:
            execute(operation, *rest)

    monkeypatch.setattr(simulation, "execute", note_operation)
    monkeypatch.setattr(chunks, "stage", lambda *args: noted.append("stage") or stage(*args))
    return noted


@pytest.mark.parametrize("size", [(480, 640), (1080, 1920)])
def test_video_batches_of_real_sizes_overlap(simulator, history, size):
    detector, driver = Detector(load_model("cascade"), simulator, 256 << 20), simulator.driver
    luma = np.zeros(size, np.uint8)
    frame = Yuv((luma, luma[::2, ::2].copy(), luma[::2, ::2].copy()))
    frames = [frame] * detector.batch_size(size, min_height=200)
    assert len(frames) > 1
    for _ in range(2):  # until every slot has its memory
        for pending in [detector.submit(frames, 200) for _ in range(workspace.IN_FLIGHT)]:
            pending.result()

    history.clear()
    driver.counts.clear()
    batches = [detector.submit(frames, 200) for _ in range(3)]
    assert history == ["stage"] * 3  # each is one chunk, and the host never waited
    assert driver.counts["replays"] == 3 and not driver.counts["waits"]
    driver.wait(detector.workspace._uploads.mark())
    assert history[3:] == ["upload"] * 2  # the later ones do not queue behind any kernel
    assert [len(pending.result()) for pending in batches] == [len(frames)] * 3
    assert history[5:] == ["upload", "run", "run", "run"]


def test_a_card_wants_as_many_frames_as_make_one_chunk(simulator):
    roomy = Detector(load_model("cascade"), simulator, 1 << 40)
    assert [roomy.batch_size(size) for size in [(48, 64), (1080, 1920)]] == [256, 64]
    assert Detector(Dots(), simulator, 10 * 1003 * 100).batch_size((10, 10)) == 10
    assert Detector(Dots(), simulator, 1).batch_size((10, 10)) == 1


@pytest.mark.parametrize("step", ["stage", "wait"])
def test_a_thread_that_stages_or_waits_holds_up_no_other(simulator, monkeypatch, step):
    detector, reached, released = Detector(Dots(), simulator), threading.Event(), threading.Event()
    for pending in [detector.submit(noise(2)) for _ in range(3)]:  # so that nothing is allocated
        pending.result()
    owner = chunks if step == "stage" else simulator.driver
    usual = getattr(owner, step)

    def stall_once(*args):
        if not reached.is_set():
            reached.set()
            assert released.wait(PATIENCE)
        return usual(*args)

    monkeypatch.setattr(owner, step, stall_once)
    with ThreadPoolExecutor(1) as pool:
        stalled = pool.submit(detector.detect_batch, noise(2))
        assert reached.wait(PATIENCE)
        for seed in range(1, 6):
            assert detector.detect_batch(noise(2, seed=seed)) == ON_CPU.detect_batch(
                noise(2, seed=seed)
            )
        released.set()
        assert stalled.result() == ON_CPU.detect_batch(noise(2))


def test_threads_with_many_batches_in_flight_each_get_their_own(fast_gpu):
    detector = Detector(Dots(), fast_gpu, 3 * 15 * 21 * BYTES_PER_PIXEL)

    def stream(thread):
        batches = [noise(1 + n % 4, 9 + n, seed=10 * thread + n) for n in range(6)]
        batches[thread][..., 0] = 255  # which overflows the lists
        pending = [detector.submit(batch) for batch in batches]
        found = [each.result() for each in reversed(pending)]
        return found[::-1] == [ON_CPU.detect_batch(batch) for batch in batches]

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(stream, range(6)))


def test_batches_that_are_dropped_unread_cost_nothing_for_good(fast_gpu):
    detector, first = Detector(Dots(), fast_gpu), noise(2)
    detector.submit(first)
    gone, first = weakref.ref(first), None
    for _ in range(20):
        detector.submit(noise(2))
    assert len(detector.workspace._in_flight) <= workspace.IN_FLIGHT and gone() is None
    assert detector.detect_batch(noise(3)) == ON_CPU.detect_batch(noise(3))


def test_a_dropped_detector_keeps_its_memory_until_the_card_is_done(simulator):
    detector = Detector(Dots(), simulator)
    detector.submit(noise(2))
    queue = detector.workspace._work.queue
    assert queue
    del detector
    gc.collect()
    assert not queue
