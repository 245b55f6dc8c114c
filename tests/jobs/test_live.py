"""`--live`, against cameras on loopback that stall, hang up, change size and come back."""

import csv
import os
import signal
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpuped.io import live
from gpuped.io.video import read_frames
from gpuped.jobs.driver import Driver
from tests.cameras import KINDS, Camera, Clip, numbered_clip
from tests.footage import NumberReader, picture, records, save_video, wait_until

pytest_plugins = "tests.command_fixtures"


def written(path="r.jsonl", camera=None):
    text = Path(path).read_text() if Path(path).exists() else ""
    whole = records(text[: text.rfind("\n") + 1])
    return [record for record in whole if not camera or record["source"] == camera.url]


def await_more(*cameras, count=3):
    before = [len(written(camera=camera)) for camera in cameras]
    for camera, known in zip(cameras, before, strict=True):
        wait_until(lambda c=camera, n=known: len(written(camera=c)) >= n + count)


@pytest.fixture
def while_running(monkeypatch):
    """Run a script in a thread, and then stop the job in this one as Ctrl-C would."""
    monkeypatch.setattr(live, "LAST_RETRY", 0.25)
    take = Driver._take

    @contextmanager
    def run(script):
        errors = []

        def play():
            try:
                script()
            except BaseException as error:
                errors.append(error)

        def take_or_stop(driver, update):
            if not thread.is_alive():
                raise KeyboardInterrupt
            return take(driver, update)

        (thread := threading.Thread(target=play, daemon=True)).start()
        monkeypatch.setattr(Driver, "_take", take_or_stop)
        yield
        if errors:
            raise errors[0]

    return run


@pytest.mark.parametrize(
    "kind", [KINDS[0], *(pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS[1:])]
)
def test_a_camera_that_fails_in_every_way_holds_up_no_other(kind, detect, while_running, caplog):
    def outages():
        return sum(fickle.url in line and "waiting" in line for line in caplog.messages)

    def script():
        await_more(steady)
        assert not written(camera=fickle)
        for state in ("off", "stalled"):
            fickle.state = "on"
            await_more(fickle)
            before, fickle.state = outages(), state
            wait_until(lambda n=before: outages() > n)
            await_more(steady, count=10)
        fickle.state = "on"
        await_more(fickle)
        fickle.clip = numbered_clip(size=(128, 192))
        wait_until(lambda: written(camera=fickle)[-1]["width"] == 192)

    began = time.time()
    with Camera(kind, numbered_clip()) as fickle, Camera("mjpeg", numbered_clip()) as steady:
        fickle.state = "off"
        with while_running(script):
            options = ["--live", "-o", "r.jsonl", "--timeout", 1, "--draw", "out"]
            outcome = detect(fickle.url, steady.url, *options)
    assert outcome.status == 0
    said = ["is back" in line for line in caplog.messages if fickle.url in line]
    assert len(said) >= 6 and said == [bool(place % 2) for place in range(len(said))]
    found = written(camera=fickle)
    assert all(a["time"] < b["time"] and a["frame"] < b["frame"] for a, b in pairwise(found))
    assert began < found[0]["time"] < found[-1]["time"] < time.time()
    clock = datetime.fromisoformat(found[0]["clock"])
    assert clock.tzinfo and clock.timestamp() == pytest.approx(found[0]["time"], abs=0.002)
    lengths = [len(list(read_frames(path))) for path in Path("out").iterdir()]
    assert sorted(lengths) == sorted([len(found), len(written(camera=steady))])


def test_a_slow_detector_drops_frames_serves_all_and_says_so(detect, while_running, monkeypatch):
    find = NumberReader.find
    monkeypatch.setattr(NumberReader, "find", lambda *given: (time.sleep(0.1), find(*given))[1])
    with ExitStack() as stack:
        cameras = [stack.enter_context(Camera(kind, numbered_clip())) for kind in KINDS]
        with while_running(lambda: await_more(*cameras, count=6)):
            outcome = detect(*(c.url for c in cameras), "--live", "-o", "r.jsonl", "--threads", 1)
    for camera in cameras:
        found = written(camera=camera)
        (line,) = (line for line in outcome.err.splitlines() if f"{camera.url}: " in line)
        assert int(line.split()[1]) >= found[-1]["frame"] + 1 - len(found) > len(found)


@pytest.mark.slow
def test_decoding_that_falls_behind_skips_to_the_latest_key_frame():
    with Camera("mpegts", numbered_clip()) as camera:
        decoder = live.LiveDecoder(camera.url)
        frames = iter(decoder)
        next(frames)
        time.sleep(1)
        wait_until(lambda: next(frames) and decoder.skipped)
        frames.close()
    assert decoder.count > decoder.skipped > 0


def test_frames_that_a_stall_held_up_are_not_passed_off_as_new():
    decoder, video = live.LiveDecoder("-"), SimpleNamespace(has_times=True, tick=Fraction(1, 10))

    def frames():
        for pts in range(60):  # the link is down from 1 s to 4 s, and then sends its backlog
            decoder._arrival = 100 + (4 if 10 <= pts < 40 else pts / 10)
            yield SimpleNamespace(pts=pts, key_frame=pts % 25 == 0)

    times = {frame.pts: time for time, frame in decoder._timed(video, frames())}
    assert set(times) >= {*range(10), *range(40, 60)}
    assert all(abs(time - pts / 10) <= live.MAX_LAG for pts, time in times.items())


def test_a_restart_adds_to_the_results(detect, while_running):
    with Camera("mjpeg", numbered_clip()) as camera:
        options = [camera.url, "--live", "-o", "r.jsonl"]
        with while_running(lambda: await_more(camera)):
            detect(*options)
        before = Path("r.jsonl").read_text()
        Path("r.jsonl").write_text(before + '{"source": "torn by a power c')
        with while_running(lambda: await_more(camera)):
            assert detect(*options, "--threshold", 0.2).status == 0
        assert Path("r.jsonl").read_text().startswith(before)
        assert len(written()) >= len(records(before)) + 3
        assert "with --live" in detect(camera.url, "-o", "r.jsonl", "--resume").err
        Path("theirs.jsonl").write_text("precious")
        assert "exists" in detect(camera.url, "--live", "-o", "theirs.jsonl").err


def test_a_rotated_csv_file_starts_again_with_its_header(detect, while_running):
    def has_rows():
        return Path("r.csv").exists() and Path("r.csv").read_text().count("\n") > 3

    def script():
        wait_until(has_rows)
        Path("r.csv").rename("old.csv")
        wait_until(has_rows)

    with Camera("mjpeg", numbered_clip()) as camera, while_running(script):
        assert detect(camera.url, "--live", "-o", "r.csv").status == 0
    for name in ("old.csv", "r.csv"):
        assert all(row["clock"] for row in csv.DictReader(Path(name).read_text().splitlines()))


@pytest.mark.slow
def test_a_named_pipe_is_opened_again_for_each_writer(detect, while_running):
    def script():
        for _ in range(2):
            before = len(written())
            while len(written()) == before:
                Path("pipe").write_bytes(video)
                time.sleep(1)

    os.mkfifo("pipe")
    video = Path(save_video("a.ts", 10)).read_bytes()
    with while_running(script):
        assert "pipe: it is back" in detect("pipe", "--live", "-o", "r.jsonl").err


@pytest.mark.parametrize(
    ("options", "cause"), [(["a.mp4"], "is a file"), (["-", "-f", "mot"], "no clock time")]
)
def test_what_cannot_be_live_is_refused(options, cause, detect):
    save_video("a.mp4", 1)
    assert cause in detect(*options, "--live").err


@pytest.fixture
def walker():
    """`NumberReader` sees someone who walks to the right for two seconds, again and again."""
    with Camera("mpegts", Clip(map(picture, range(50)), 25, 5)) as camera:
        yield camera


@pytest.mark.slow
def test_tracking_reuses_no_identity_after_a_kill_or_sigterm(walker, command, reader, spawn):
    runs = []
    for how in (signal.SIGKILL, signal.SIGTERM, signal.SIGTERM):
        start = len(written())
        process = spawn("tests.footage", "track", *reader, walker.url, "--live", "-o", "r.jsonl")
        wait_until(lambda n=start: any(record["id"] for record in written()[n:]))
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == (0 if how == signal.SIGTERM else -how)
        runs.append({person for record in written()[start:] for person in record["id"]})
    assert all(max(run) < min(later) for run, later in pairwise(runs))


@pytest.mark.slow
def test_counting_adds_up_over_an_outage_a_kill_and_sigterm(walker, command, reader, spawn):
    def rows(name):
        path = Path("gate", name)
        return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []

    def await_crossing():
        before = len(rows("events.csv"))
        wait_until(lambda: len(rows("events.csv")) > before)

    options = [walker.url, "--live", "--line", "door=30,0,30,64", "--every", "1s", "-o", "gate"]
    for how in (signal.SIGKILL, signal.SIGTERM):
        process = spawn("tests.footage", "count", *reader, *options)
        await_crossing()
        walker.state = "off"
        time.sleep(3)
        walker.state = "on"
        await_crossing()
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 0
    crossings, totals = (
        [row for row in rows("events.csv") if row["event"] == "in"],
        rows("totals.csv"),
    )
    assert len({row["person"] for row in crossings}) == len(crossings) >= 3
    assert sum(int(row["in"] or 0) for row in totals) == len(crossings)
    assert any(float(row["watched"]) == 0 and row["in"] == "" for row in totals)
    assert "door" in Path("gate/report.html").read_text()
