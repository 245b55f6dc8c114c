"""A camera that freezes, goes black, or shows people who are not found, is said to."""

from pathlib import Path

import numpy as np
import pytest

from gpuped.counting import watching
from tests.counting.recordings import LOSSLESS, column, figures, rows, time_of
from tests.footage import NOBODY, picture, save_video

pytest_plugins = "tests.command_fixtures"

RATE = 5
LOSSY = {"g": "25", "preset": "ultrafast"}


def walking(numbers):
    return [picture(number) for number in numbers]


@pytest.mark.parametrize("fault", ["frozen", "black"])
def test_a_faulty_picture_is_not_watched(fault, count):
    still = picture(28) if fault == "frozen" else np.zeros_like(picture(0))
    frames = [*walking(range(0, 30, 2)), *[still] * 40 * RATE, *walking(range(2, 32, 2))]
    outcome = count(save_video("a.mp4", frames, RATE, options=LOSSY), "--every", "10s", "-o", "out")
    halls = rows("out/totals.csv")[1::2]
    assert 6 <= sum(float(row["watched"]) for row in halls) < 8  # an encoder takes time to settle
    assert [row["in"] for row in halls] == ["1", "", "", "", "1"]
    assert max(float(row["mean_dwell"] or 0) for row in halls) < 4
    assert f"is {fault} from 0:0" in outcome.err
    assert f"The picture was {fault} for" in Path("out/report.html").read_text()


def test_a_freeze_across_files_and_runs_is_one_freeze(count):
    frames = [*walking(range(0, 30, 2)), *[picture(28)] * 35 * RATE, *walking(range(2, 32, 2))]
    count(save_video("a.mp4", frames, RATE, options=LOSSLESS), "--start", time_of(0), "-o", "whole")
    for first, end in [(0, 100), (100, 180), (180, None)]:
        name = f"{time_of(2 * first):%Y%m%d_%H%M%S}.mp4"
        count(save_video(name, frames[first:end], RATE, options=LOSSLESS), "-o", "out", "--resume")
    assert figures("out") == figures("whole")


def test_a_short_stillness_and_a_quiet_scene_with_noise_are_watched(count):
    noise = np.random.default_rng(0).integers(0, 3, (200, 64, 96, 1), np.uint8)
    frames = [
        *[picture(NOBODY)] * 20 * RATE,
        *walking(range(5)),
        *(picture(NOBODY) // 2 * 2 - noise * (picture(NOBODY) > 4)),
    ]
    outcome = count(
        save_video("a.mp4", frames, RATE, options=LOSSLESS), "--every", "1h", "-o", "out"
    )
    assert column("out/totals.csv", "watched") == [str(len(frames) / RATE)] * 2
    assert len(noise) / RATE > watching.PATIENCE["frozen"] and "frozen" not in outcome.err


def test_someone_in_a_dark_scene_is_counted(count):
    frames = [np.zeros((640, 960, 3), np.uint8) for _ in range(60)]
    for number, pixels in enumerate(frames):
        pixels[:16, :96] = picture(number)[:16]
    outcome = count(save_video("a.mp4", frames[1:], RATE, options=LOSSLESS), "-o", "out")
    assert "in" in column("out/events.csv", "event") and "black" not in outcome.err


@pytest.mark.parametrize("is_found", [False, True])
def test_things_that_cross_while_nobody_is_found(is_found, count):
    frames = []
    for x in [*range(0, 60, 3), *[None] * 10] * 4:
        frames.append(picture(NOBODY))
        if x is not None:
            frames[-1][20:50, x : x + 12] = 255 * (x % 2)
            frames[-1][:16] = picture(x if is_found else NOBODY)[:16]
    outcome = count(save_video("a.mp4", frames, RATE, options=LOSSY), "-o", "out")
    for text in (outcome.err, Path("out/report.html").read_text()):
        assert ("This camera is not being read" in text) != is_found
