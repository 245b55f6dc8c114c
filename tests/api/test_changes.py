"""A camera's model searches only the frames that have changed."""

import pickle
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from gpuped import Detector
from gpuped.api import changes as watching
from gpuped.api.change_meter import ChangeMeter
from gpuped.api.changes import Watch
from gpuped.detectors import load_model
from gpuped.detectors.scene import HeightMap, Scene
from gpuped.io.frames import Frame
from gpuped.io.images import as_rgb
from gpuped.io.model_file import write_model
from gpuped.jobs import worker
from gpuped.jobs.driver import Driver
from gpuped.jobs.search import Searcher
from gpuped.samples import sample_paths
from tests.footage import records, save_video
from tests.pinned import FOLDER

pytest_plugins = "tests.command_fixtures"

SIZE = 144, 320
OPTIONS = {"min_height": None, "max_height": None, "threshold": 0.5}
SHORT_GROUPS = {"x264-params": "keyint=20:min-keyint=20:scenecut=0", "preset": "veryfast"}


@cache
def camera_model():
    heights = HeightMap(SIZE, 1, (80,), (140,))
    return replace(load_model(FOLDER / "version-1/cascade.safetensors"), scene=Scene(heights))


@cache
def person():
    return as_rgb(sample_paths()[0])[275:405, 92:152]


def view(*places, light=1.0, grain=1.5, seed=0):
    """An empty street with someone at each of these columns, and a sensor's noise."""
    pixels = np.empty((*SIZE, 3))
    pixels[:] = person()[:, [0, -1]].mean(axis=(0, 1))
    for x in places:
        pixels[8:138, x : x + 60] = person()
    noise = np.random.default_rng(seed).normal(0, grain, (*SIZE, 1))
    return (light * pixels + noise).round().clip(0, 255).astype(np.uint8)


def film(*scenes):
    return [view(*places, seed=seed) for seed, places in enumerate(scenes)]


def search(pictures, device="cpu", batch=3, **options):
    pytest.importorskip("av")
    frames = [Frame.still(picture) for picture in pictures]
    batches = [frames[at : at + batch] for at in range(0, len(frames), batch)]
    searcher = Searcher(Detector(camera_model(), device, **options), OPTIONS)
    return [one for _, some in searcher.search_frames(batches, overlap=True) for one in some]


def middles(found):
    return sorted((found.xyxy[:, 0] + found.xyxy[:, 2]) / 2)


def assert_finds(found, scenes):
    for one, places in zip(found, scenes, strict=True):
        assert middles(one) == pytest.approx([x + 30 for x in sorted(places)], abs=6)


@pytest.fixture
def searched(monkeypatch):
    """A list that gets each frame that is searched because it has changed."""
    seen, has_changed = [], Watch.has_changed

    def note(self, luma):
        if answer := has_changed(self, luma):
            seen.append(luma)
        return answer

    monkeypatch.setattr(Watch, "has_changed", note)
    return seen


@pytest.mark.parametrize("size", [(5, 7), (37, 71), (100, 530), (1080, 1920)])
@pytest.mark.parametrize("turns", [0, 1, 2])
def test_changes_are_those_of_patch_means(size, turns):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(20):
        before = rng.integers(0, 200, size, np.uint8)
        after, (y, x) = before.copy(), rng.integers(0, size)
        after[y : y + 9, x : x + 5] += rng.integers(30, dtype=np.uint8)
        before, after = np.rot90(before, turns), np.rot90(after, turns)
        rows, cols = np.floor_divide(before.shape, 8)
        changes = (after - before)[1 : 8 * rows : 2, : 8 * cols]
        means = changes.reshape(rows, 4, cols, 8).mean((1, 3))
        padded = np.pad(means, ((1, 1), (0, 0)))
        expected = ((means > 4) & (means + np.maximum(padded[:-2], padded[2:]) > 8)).any()
        meter = ChangeMeter(before)
        assert meter.has_changed(after) == expected
        assert not meter.has_changed(after)
        outcomes.add(expected)
    assert outcomes == ({False, True} if rows else {False})


@pytest.mark.parametrize("grain", [0, 2, 8])
def test_noise_is_no_change_but_a_person_is(grain):
    meter = ChangeMeter(view(grain=grain)[..., 1])
    assert not any(meter.has_changed(view(grain=grain, seed=n)[..., 1]) for n in range(1, 20))
    assert meter.has_changed(view(96, grain=grain)[..., 1])


def test_a_gpu_gives_the_same_boxes(gpu):
    pictures = film([], [20], [20], [20, 200], [20, 200], [24, 200])
    on_cpu = search(pictures, batch=1)
    assert search(pictures, gpu, batch=4) == on_cpu
    assert len(on_cpu[-1]) == 2


def test_someone_who_stands_still_keeps_their_box_until_they_leave(searched):
    scenes = [[10], [20], *[[30]] * 5, [30, 250], [30, 230], [30, 210], [210], [210], [], []]
    found = search([view(*places, grain=0) for places in scenes])
    assert_finds(found, scenes)
    assert all(one == found[2] for one in found[2:7])
    assert len(searched) == 8


def test_someone_who_is_passed_closely_is_never_lost():
    scenes = [[130, x] for x in (*range(0, 72, 6), *range(190, 260, 6))]
    assert_finds(search(film(*scenes)), scenes)


def test_a_slow_walker_is_followed():
    steps = np.arange(0, 16, 0.125)  # pixels: no two frames in a row differ by enough to count
    pictures = [
        (view(100 + int(x), grain=0) * (1 - x % 1) + view(101 + int(x), grain=0) * (x % 1))
        for x in steps
    ]
    pictures = [picture.round().astype(np.uint8) for picture in pictures]
    found = search(pictures)
    assert_finds(found, [[100 + x] for x in steps])
    assert middles(found[-1])[0] - middles(found[0])[0] > 12


@pytest.mark.parametrize("frames", [2, 150], ids=["switched", "faded"])
def test_a_light_shows_who_stood_in_the_dark(frames):
    lights = [*np.linspace(0, 1, frames), 0]
    found = search([view(100, light=light, grain=0) for light in lights])
    assert_finds([found[0], *found[-2:]], [[], [100], []])


def test_boxes_are_the_callers_to_change():
    pytest.importorskip("av")
    searcher = Searcher(Detector(camera_model(), "cpu"), OPTIONS)
    for _, (found,) in searcher.search_frames([[Frame.still(view(50))]] * 3, overlap=False):
        assert_finds([found], [[50]])
        found.xyxy[:] = 0


def test_cameras_that_share_a_batch_are_kept_apart(searched):
    pytest.importorskip("av")
    searcher, watches = Searcher(Detector(camera_model(), "cpu"), OPTIONS), [Watch(), Watch()]
    frames = [Frame.still(view(20)), Frame.still(view(200))]
    for _ in range(3):
        ((_, found),) = searcher.search_frames([frames], False, watches)
        assert_finds(found, [[20], [200]])
    assert len(searched) == 2


def test_a_change_of_size_starts_afresh():
    large = view(100).repeat(2, axis=0).repeat(2, axis=1)
    detector = Detector(camera_model(), "cpu")
    pictures = [view(20), large, view(200)]
    assert search(pictures) == detector.detect_batch(pictures, **OPTIONS)


def test_other_models_and_a_full_search_see_every_frame(searched):
    pictures = film([20], [20], [20])
    detector = Detector(camera_model(), "cpu", full_search=True)
    assert search(pictures, full_search=True) == detector.detect_batch(pictures, **OPTIONS)
    assert not searched
    assert not pickle.loads(pickle.dumps(detector)).skips_unchanged
    assert not Detector(replace(camera_model(), scene=None), "cpu").skips_unchanged


@pytest.mark.parametrize("name", ["splits.mp4", "whole.h264"])
def test_threads_and_resumes_change_nothing(name, command, short_segments, searched, monkeypatch):
    for module in (watching, worker):
        monkeypatch.setattr(module, "RUN_FRAMES", 16)
    scenes = [[30, *[250 - 4 * n] * (n < 25)] for n in range(45)]
    video = save_video(name, film(*scenes), options=SHORT_GROUPS)
    write_model(camera_model(), Path("door.safetensors"))
    job = "detect", video, "-m", "door.safetensors", "-d", "cpu", "--threshold", 0.5
    whole = command(*job, "--threads", 1).out
    assert [len(record["xyxy"]) for record in records(whole)] == list(map(len, scenes))
    assert 25 < len(searched) < 40
    assert command(*job, "--threads", 3).out == whole
    assert command(*job, "--full-search").out != whole
    in_python = Detector(camera_model(), "cpu").detect_video(video, **OPTIONS)
    for record, (*_, found) in zip(records(whole), in_python, strict=True):
        assert np.allclose(record["xyxy"], found.xyxy, atol=0.06)

    take, calls = Driver._take, count(1)

    def take_some(driver, update):
        if next(calls) % 6 == 0:
            raise KeyboardInterrupt
        return take(driver, update)

    monkeypatch.setattr(Driver, "_take", take_some)
    statuses = [command(*job, "-o", "r.jsonl", "--resume", "--threads", 1).status for _ in range(8)]
    assert statuses.count(130) >= 3 and statuses[-1] == 0
    assert Path("r.jsonl").read_text() == whole
    assert "--full-search" in command(*job, "-o", "r.jsonl", "--resume", "--full-search").err
