"""Every shipped model gives the same answer on every device, however it is called."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from gpuped import Detector
from gpuped.detectors import load_model, shipped_models
from gpuped.detectors.model import Run, Search
from gpuped.diagnostics.parity import compare
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from tests.foreign import on_device

OPTIONS = {"min_height": 96, "threshold": 0}
STREET = as_rgb(sample_paths()[0])
PERSON = STREET[269:412, 77:168]
NEARBY = STREET[262:417, 60:187]
ODD = [
    PERSON,
    STREET[:1, :1],
    np.zeros((101, 77, 3), np.uint8),
    STREET[:193, :16],
    STREET[:16, :193],
    STREET[40:231, 380:471],  # a lamp post: doubtful, so that every judge has work
]

pytestmark = pytest.mark.parametrize("name", shipped_models())
model = cache(load_model)


@cache
def expected(name):
    found = Detector(model(name), "cpu").detect(PERSON.copy(), **OPTIONS)
    assert len(found)
    return found


def test_every_stage_matches_on_a_batch_of_odd_sizes(name, gpu):
    differences = compare(model(name), gpu, [ODD], Search(96))
    assert [row for row in differences if row.unequal] == []
    assert len(differences) > 4 and all(row.values for row in differences)


def test_a_batch_with_nobody_in_it(name, gpu):
    detector = Detector(model(name), gpu)
    assert [len(found) for found in detector.detect_batch(ODD[1:3], min_height=96)] == [0, 0]
    assert len(detector.detect(ODD[1])) == 0  # no kernel has anything to do


def test_lists_that_overflow_lose_nothing(name, gpu, monkeypatch):
    rows = Run.rows
    monkeypatch.setattr(Run, "rows", lambda run, name, _, columns: rows(run, name, 1, columns))
    detector = Detector(model(name), gpu)
    assert detector.detect(PERSON, **OPTIONS) == expected(name)
    assert any(detector.workspace.grown.values())


def test_launches_grow_with_neither_images_nor_levels(name, simulator):
    def launches(images, min_height):
        detector = Detector(model(name), simulator)
        detector.detect_batch(images, min_height)
        (plan,) = detector.workspace.plans.values()
        return len(plan.program.operations)

    assert launches([PERSON], 128) == launches([PERSON] * 3, 64)


def test_a_warm_call_is_one_replay_and_one_wait(name, simulator):
    detector, counts = Detector(model(name), simulator), simulator.driver.counts
    for _ in range(3):
        counts.clear()
        assert detector.detect(PERSON, **OPTIONS) == expected(name)
    assert counts.keys() == {"replays", "waits", "uploaded bytes", "downloaded bytes"}
    assert counts["replays"] == counts["waits"] == 1
    assert counts["downloaded bytes"] < 8192


def test_a_tiny_memory_budget_gives_the_same_boxes(name, fast_gpu):
    roomy = Detector(model(name), "cpu").detect_batch([NEARBY, PERSON], 64, threshold=0)
    for device in ("cpu", fast_gpu):
        detector = Detector(model(name), device, memory_budget=1)
        assert detector.detect_batch([NEARBY, PERSON], 64, threshold=0) == roomy


def test_strided_device_arrays_equal_their_copies(name, fast_gpu):
    views = [PERSON, PERSON[..., ::-1], STREET[100:400:2, 60:260:2], np.asfortranarray(PERSON)]
    copies = Detector(model(name), "cpu").detect_batch([view.copy() for view in views], **OPTIONS)
    arrays = [on_device(fast_gpu, view) for view in views]
    assert Detector(model(name), fast_gpu).detect_batch(arrays, **OPTIONS) == copies


@pytest.mark.parametrize("on_gpu", [False, True])
def test_four_threads_and_two_models_equal_one_at_a_time(name, fast_gpu, on_gpu):
    names = [name, shipped_models()[shipped_models().index(name) - 1]]
    detectors = [Detector(model(each), fast_gpu if on_gpu else "cpu") for each in names]
    turns = range(4 if on_gpu else 40)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda turn: detectors[turn % 2].detect(PERSON, **OPTIONS), turns)
        assert list(found) == [expected(names[turn % 2]) for turn in turns]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_agrees(name):
    detector, context = Detector(model(name)), multiprocessing.get_context("fork")
    detector.detect_batch([PERSON] * 4, **OPTIONS)  # so that threads, and any card, are in use
    receiver, sender = context.Pipe()
    child = context.Process(
        target=lambda: sender.send(detector.detect_batch([PERSON] * 3, **OPTIONS)), daemon=True
    )
    child.start()
    assert receiver.poll(60)
    assert receiver.recv() == [expected(name)] * 3
    child.join()


@pytest.fixture(scope="module")
def spawned_pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_a_spawned_pool_agrees(name, spawned_pool):
    wanted = expected(name)
    assert (
        spawned_pool.submit(Detector(model(name)).detect, PERSON, **OPTIONS).result(120) == wanted
    )
