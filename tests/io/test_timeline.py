"""Times start at 0 and go steadily on, whatever a recorder's clock did."""

import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from gpuped.io.probing import probe_video
from gpuped.io.segments import cuts, index_video
from gpuped.io.timeline import WITNESSES, Timeline
from gpuped.io.video import Decoder, read_frames
from tests.footage import number_in, number_of, records, restamp, save_video

pytest_plugins = "tests.command_fixtures"
av = pytest.importorskip("av")

STEP, GAP = 40, 60_000  # ticks
PLAIN = {"g": "25", "bf": "0", "sc_threshold": "0"}
MJPEG = {"codec": "mjpeg", "options": {}, "pix_fmt": "yuvj420p"}


def placed(stamps, longest_gap=GAP):
    times, items = zip(*Timeline(longest_gap).place((s, STEP, s) for s in stamps), strict=True)
    assert list(items) == list(stamps)
    return list(times)


@pytest.mark.parametrize("seed", range(50))
def test_any_stamps_give_rising_times_from_zero(seed):
    rng = np.random.default_rng(seed)
    steps = rng.choice([STEP, STEP, STEP, 0, -STEP, 7, 999, -(2**33), 2**33], 200)
    stamps = [None if rng.random() < 0.1 else int(stamp) for stamp in np.cumsum(steps)]
    times = placed(stamps)
    assert times[0] == 0
    assert all(0 < later - time <= GAP for time, later in pairwise(times))


@pytest.mark.parametrize("seed", range(50))
def test_rising_stamps_are_believed_however_uneven(seed):
    rng = np.random.default_rng(seed)
    stamps = np.cumsum(rng.choice([1, STEP, 5000, 10**9], 200)) + rng.integers(-(2**40), 2**40)
    assert placed(stamps.tolist(), math.inf) == (stamps - stamps[0]).tolist()


@pytest.mark.parametrize("seed", range(50))
def test_strays_restarts_and_lost_frames_leave_the_true_times(seed):
    rng = np.random.default_rng(seed)
    true = STEP * np.arange(600)
    stamps = true + int(rng.integers(2**33))
    for at in range(20, 580, 2 * WITNESSES):
        match rng.integers(4):
            case 0:  # a few stamps are damaged, by much or by little
                for stray in range(at, at + rng.integers(1, 5)):
                    stamps[stray] += rng.choice([-1, 1]) * rng.choice([600, 8000, 2**32])
            case 1:  # the clock is set back, or far forward, or wraps round
                stamps[at:] += rng.choice([-1000, -(2**33), 2 * GAP, 2**33])
            case 2:  # frames are lost
                lost = STEP * rng.integers(1, GAP // STEP)
                stamps[at:] += lost
                true[at:] += lost
    assert placed(stamps.tolist()) == true.tolist()


def test_a_regular_frame_is_not_held_back():
    def stamps():
        for number in range(5):
            yield number * STEP, STEP, number
            assert seen == list(range(number + 1))

    seen = []
    for _, number in Timeline(GAP).place(stamps()):
        seen.append(number)


@pytest.mark.parametrize(
    ("first", "jump"),
    [(7200, -7200), (7200, -2), (10, 50_000), (2**33 / 90_000 - 3, 0)],
    ids=["reset", "set back", "set far forward", "wraps round"],
)
@pytest.mark.parametrize("options", [{}, {"options": PLAIN}], ids=["b-frames", "plain"])
def test_an_mpegts_clock_may_jump(first, jump, options, detect, short_segments):
    parts = [save_video(f"{name}.ts", 100, **options) for name in "ab"]
    with Path("joined.ts").open("wb") as file:
        for part, start in zip(parts, (first, first + 4 + jump), strict=True):
            file.write(restamp(part, lambda _, time, start=start: time + start).read_bytes())
    outcome = detect("joined.ts")
    found = records(outcome.out)
    assert outcome.status == 0
    assert [number_of(record) for record in found] == [*range(100)] * 2
    assert [record["time"] for record in found] == pytest.approx(np.arange(200) / 25, abs=1e-4)
    assert index_video("joined.ts")[0] == 200
    assert ("cannot be known" in outcome.err) == bool(jump)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_a_recording_that_pauses_for_an_hour(name, detect, short_segments):
    path = restamp(save_video(name, 100, options=PLAIN), lambda n, time: time + 3600 * (n >= 50))
    times = [record["time"] for record in records(detect(path).out)]
    assert times == pytest.approx([n / 25 + 3600 * (n >= 50) for n in range(100)], abs=1e-3)
    assert probe_video(str(path), None, {}).length == pytest.approx(3604, abs=1e-3)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 6))]
)
@pytest.mark.parametrize("damage", ["zeros", "noise", "cut out", "flips"])
def test_time_is_true_after_a_damaged_stretch(damage, seed, detect, short_segments):
    path, rng = save_video("a.ts", 400), np.random.default_rng(seed)
    data = bytearray(Path(path).read_bytes())
    start, length = (int(len(data) * share) for share in rng.uniform((0.2, 0.02), (0.5, 0.3)))
    flipped = np.where(rng.random(length) < 0.02, 66, data[start : start + length])
    filling = {"zeros": bytes(length), "noise": rng.bytes(length), "cut out": b""}
    filling["flips"] = flipped.astype(np.uint8).tobytes()
    data[start : start + length] = filling[damage]
    Path(path).write_bytes(data)
    found = records(detect(path).out)
    assert all(one["time"] < later["time"] for one, later in pairwise(found))
    assert [(number_of(r), r["time"]) for r in found[-30:]] == [
        (n, n / 25) for n in range(370, 400)
    ]
    count, starts = index_video(path)
    assert count == len(found)
    for number, start in starts.items():
        assert next(iter(Decoder(path, start=start))).time == found[number]["time"]


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4", "a.flv", "mpeg2.ts"])
def test_a_recording_that_starts_between_key_frames(name, detect, short_segments):
    video = {"codec": "mpeg2video", "options": {"g": "25", "bf": "2"}} if "mpeg2" in name else {}
    path = str(restamp(save_video(name, 150, **video), lambda n, time: time if n > 9 else None))
    outcome = detect(path)
    found = records(outcome.out)
    assert outcome.status == 0
    assert [(r["frame"], r["time"]) for r in found] == [(n, n / 25) for n in range(len(found))]
    assert [(f.number, f.time) for f in read_frames(path)] == [
        (r["frame"], r["time"]) for r in found
    ]
    count, starts = index_video(path)
    assert count == len(found) < 150 and len(starts) > 1
    for number, start in starts.items():
        assert number_in(next(iter(Decoder(path, start=start))).pixels) == number_of(found[number])


@pytest.mark.parametrize("hours", [8, 24 * 60])
@pytest.mark.parametrize("at", [45, 50], ids=["within a segment", "between segments"])
def test_a_long_gap_is_kept_and_drawn(hours, at, detect, short_segments):
    path = save_video("a.mkv", 100, options=PLAIN)
    path = restamp(path, lambda number, time: time + 3600 * hours * (number >= at))
    assert len(list(cuts(str(path)))) > 1
    outcome = detect(path, save_video("b.mp4", 2), "--draw", "out")
    times = [record["time"] for record in records(outcome.out)]
    assert (outcome.status, times[at]) == (0, at / 25 + 3600 * hours)
    drawn = [frame.time for frame in read_frames(f"out/{path.stem}.mp4")]
    assert drawn == pytest.approx(times[:100], abs=1e-3 if hours == 8 else 9)
    assert len(list(read_frames("out/b.mp4"))) == 2


def test_a_file_with_no_timestamps_needs_a_rate_before_time_is_used(detect):
    path = save_video("a.mjpeg", 20, **MJPEG)
    assert [(r["frame"], r["time"]) for r in records(detect(path).out)][-1] == (19, None)
    assert '"a.mjpeg",19,"",' in detect(path, "-f", "csv").out
    assert detect(path, "--draw", "out").status == 0
    refused = detect(path, "--fps", 2)
    assert (refused.status, refused.out) == (1, "")
    assert "--frame-rate" in refused.err
    found = records(detect(path, "--fps", 2, "--frame-rate", 8).out)
    assert [(r["frame"], r["time"]) for r in found] == [(n, n / 8) for n in range(0, 20, 4)]


def test_a_stated_rate_does_not_overrule_a_files_own(tmp_path):
    for name in ("a.h264", "a.mp4"):
        frames = read_frames(save_video(tmp_path / name, 3, rate=10), frame_rate=99)
        assert [frame.time for frame in frames] == [0, 0.1, 0.2]


def test_stamps_rounded_to_milliseconds_lose_no_frame_at_their_own_rate(tmp_path):
    assert len(list(read_frames(save_video(tmp_path / "a.mkv", 60, rate=30), fps=30))) == 60
