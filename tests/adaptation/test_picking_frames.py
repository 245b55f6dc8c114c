"""Which frames `adapt` learns from, and which footage it refuses."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from gpuped.adaptation import footage
from gpuped.adaptation.footage import pick_frames
from gpuped.adaptation.steadiness import steady_frames
from gpuped.errors import InputError
from gpuped.evaluation import silent
from gpuped.io import skimming
from gpuped.io.sources import find_sources
from tests.fixed_camera import SIZE, save_frames, snapshots, view, walker, with_people
from tests.footage import number_in, save_video


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbered")
    return cache(lambda suffix: save_video(folder / f"long{suffix}", 900))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".h264"])
@pytest.mark.parametrize("count", [10, 60])
def test_a_long_video_is_skimmed_from_end_to_end(numbered, suffix, count, monkeypatch):
    monkeypatch.setattr(skimming, "Decoder", None)  # which would read every frame
    monkeypatch.setattr(skimming, "USUAL_PIXELS_PER_BYTE", 10**6)
    numbers = [number_in(frame.pixels) for frame in skimming.skim(str(numbered(suffix)), count)]
    assert 0.8 * count <= len(numbers) <= count
    assert max(b - a for a, b in pairwise([0, *numbers, 900])) <= max(2 * 900 / count, 60)


def test_a_short_video_is_decoded_and_keeps_its_numbers(tmp_path):
    frames = list(skimming.skim(str(save_video(tmp_path / "a.mp4", 50)), 10))
    assert [frame.number for frame in frames] == [number_in(frame.pixels) for frame in frames]
    assert [frame.number for frame in frames] == list(range(0, 50, 5))


def test_hours_of_nothing_leave_room_for_the_moments_with_people(tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "KEPT", 20)
    busy = [*range(10, 25), *range(150, 165)]
    frames = [with_people([walker(time)] * (time in busy), seed=time) for time in range(170)]
    picked = pick_frames(find_sources([str(save_frames(tmp_path, frames))]), silent)
    times = np.array([int(one.source[-8:-4]) for one in picked])
    assert len(picked) == 20 and list(times) == sorted(times)
    assert min(np.isin(times, busy[:15]).sum(), np.isin(times, busy[15:]).sum()) >= 7


def test_large_frames_are_reduced(tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "LARGEST", SIZE[0] * SIZE[1] // 4)
    [picked] = pick_frames(find_sources([str(save_frames(tmp_path, [view()] * 3))]), silent)
    assert (picked.read().shape[:2], picked.stored_size) == ((SIZE[0] // 2, SIZE[1] // 2), SIZE)


def test_a_frame_of_another_shape_is_named(tmp_path):
    save_frames(tmp_path, [view(), view()[:, :200]])
    with pytest.raises(InputError, match=r"0001.jpg is 200×180, but .*0000.jpg is 240×180"):
        pick_frames(find_sources([str(tmp_path)]), silent)


def test_a_damaged_file_is_passed_over_with_a_warning(tmp_path, caplog):
    save_frames(tmp_path, [with_people([walker(time)]) for time in range(3)])
    (tmp_path / "0000.jpg").write_bytes(b"")
    assert len(pick_frames(find_sources([str(tmp_path)]), silent)) == 2
    assert caplog.text.count("0000.jpg") == 1


def night(pixels, rng):
    grey = 0.1 * pixels.mean(axis=2, keepdims=True) + rng.normal(8, 2, pixels.shape)
    return grey.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("camera", "steady"),
    [
        (lambda time, rng: view(), 30),
        (lambda time, rng: np.roll(view(), rng.integers(2, size=2), (0, 1)), 30),
        (lambda time, rng: view() if time < 15 else night(view(), rng), 30),
        (lambda time, rng: view() if time < 15 else 255 - view(), 30),
        (lambda time, rng: view(seed=time >= 25), 25),
        (lambda time, rng: view(seed=time >= 15), 0),
        (lambda time, rng: np.roll(view(), 3 * time, 1), 0),
        (lambda time, rng: np.vstack([view()[:20], np.roll(view(), 3 * time, 1)[20:]]), 0),
    ],
    ids=["fixed", "shaking", "night", "inverted", "knocked", "two", "panning", "with a clock"],
)
def test_only_a_fixed_camera_will_do(camera, steady):
    rng = np.random.default_rng(0)
    frames = snapshots([with_people([walker(time)], camera(time, rng), time) for time in range(30)])
    if steady:
        assert steady_frames(frames) == frames[:steady]
    else:
        with pytest.raises(InputError, match="the camera moves or there are several"):
            steady_frames(frames)
