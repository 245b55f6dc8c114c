"""Live cameras through the driver: what a service relies on, and what `--live` must survive."""

import os
import signal
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import pytest

from gpuped import Detector
from gpuped.counting.cameras import CountingCamera, Storing
from gpuped.counting.places import read_places
from gpuped.counting.store import Store
from gpuped.detectors.scene import HeightMap, Scene
from gpuped.errors import InputError
from gpuped.io import live
from gpuped.io.ahead import start_thread
from gpuped.io.video import read_frames
from gpuped.jobs.camera import Options
from gpuped.jobs.driver import Driver
from tests.cameras import Camera, Clip, numbered_clip
from tests.counting.recordings import rows
from tests.footage import NumberReader, picture, save_video, wait_until

pytest_plugins = "tests.command_fixtures"

READER = Detector(NumberReader(), "cpu")
DOOR = read_places(["door=30,0,30,64"])
OPTIONS = Options(threshold=0.1)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "counts") as store:
        yield store


@pytest.fixture
def clip(tmp_path):
    return str(save_video(tmp_path / "walk.mp4", 50, options={"g": "5", "bf": "0"}))


@contextmanager
def watching(store, *cameras):
    driver = Driver(cameras, [Storing(store)])
    thread = start_thread(driver.run)
    try:
        yield
    finally:
        driver.stop()
        thread.join()


def next_event(store):
    (event,) = store.events_after(store.last_event_id(), 1, wait=120)
    return event


def test_places_change_while_it_runs_and_old_ones_keep_their_counts(store, clip):
    camera = CountingCamera.live(store, "gate", clip, READER, DOOR, OPTIONS)
    with watching(store, camera):
        assert next_event(store)[4:] == ("door", "in")
        with pytest.raises(InputError, match="outside"):
            camera.change(read_places(["far=300,0,300,64"]))
        camera.change(read_places(zones=["hall=9,9,90,9,90,60,9,60"]))
        wait_until(lambda: camera.occupancy()["hall"])
    summary = store.history("gate").summary()
    assert summary["door"].inward >= 1 and summary["hall"].inward == summary["hall"].outward >= 1
    watched = store.history("gate").watched
    assert (
        summary["door"].watched + summary["hall"].watched <= (watched @ [-1, 1]).sum() / 1000 + 1e-6
    )


def test_a_camera_that_does_not_fit_stops_alone(store, clip):
    heights = HeightMap((480, 200), 1, (20,), (90,))
    other = Detector(NumberReader(scene=Scene(heights)), "cpu")
    outside = read_places(["300,0,300,64"])
    good, shaped, lined = cameras = [
        CountingCamera.live(store, name, clip, detector, places, OPTIONS)
        for name, detector, places in [
            ("a", READER, DOOR),
            ("b", other, DOOR),
            ("c", READER, outside),
        ]
    ]
    lined.counting.waits_for_places = False  # as in the command
    with watching(store, *cameras):
        wait_until(lambda: shaped.status.state == lined.status.state == "failed")
        assert next_event(store).camera == "a"
        assert good.status.state in ("watching", "overloaded")
    assert "another shape" in shaped.status.problem and "outside" in lined.status.problem


def test_the_command_fails_once_its_only_camera_has(command, reader):
    with Camera("mjpeg", numbered_clip()) as camera:
        options = "--live", "--line", "300,0,300,64", "-o", "out"
        outcome = command("count", *reader, camera.url, *options)
    assert outcome.status == 1 and "lies outside" in outcome.err and "waiting" not in outcome.err


@pytest.mark.parametrize("is_restarted", [True, False])
def test_events_have_the_right_time_once_a_fast_clock_is_mended(
    is_restarted, store, clip, monkeypatch
):
    true_time, error = time.time, [3600]
    monkeypatch.setattr(live.time, "time", lambda: true_time() + error[0])

    def mend():
        assert next_event(store).time > true_time() + 3000
        error[0] = 0

    def check():
        wait_until(lambda: abs(next_event(store).time - true_time()) < 60)

    for script in [[mend], [check]] if is_restarted else [[mend, check]]:
        with watching(store, CountingCamera.live(store, "gate", clip, READER, DOOR, OPTIONS)):
            for act in script:
                act()
    assert store.history("gate", end=true_time() + 60).summary()["door"].watched > 0.5


@pytest.mark.slow
def test_tracking_ends_on_sigterm_although_nobody_reads_its_output(command, reader, spawn):
    reading, writing = os.pipe()
    with Camera("mjpeg", Clip(map(picture, range(50)), 25, 5)) as camera:
        process = spawn("tests.footage", "track", *reader, camera.url, "--live", stdout=writing)
        os.read(reading, 1)
        filler = os.open(f"/proc/self/fd/{writing}", os.O_WRONLY | os.O_NONBLOCK)
        with pytest.raises(BlockingIOError):
            while True:
                os.write(filler, b"\n")
        time.sleep(1)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    for handle in (reading, writing, filler):
        os.close(handle)


@pytest.mark.slow
def test_a_live_counts_events_file_only_grows_and_may_be_rotated(command, reader, spawn):
    def events():
        return rows("out/events.csv") if Path("out/events.csv").exists() else []

    with Camera("mpegts", Clip(map(picture, range(50)), 25, 5)) as camera:
        options = camera.url, "--live", "--line", "30,0,30,64", "-o", "out", "--draw", "drawn"
        process = spawn("tests.footage", "count", *reader, *options)
        wait_until(events)
        Path("out/events.csv").rename("old.csv")
        wait_until(events)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    both = rows("old.csv") + events()
    assert len({row["person"] for row in both}) == len(both)
    assert sum(int(row["in"] or 0) + int(row["out"] or 0) for row in rows("out/totals.csv")) == len(
        both
    )
    assert abs(datetime.fromisoformat(both[-1]["time"]).timestamp() - time.time()) < 120
    (video,) = Path("drawn").iterdir()
    assert len(list(read_frames(video))) > 10
