"""Cameras on loopback with the faults of real ones."""

import math
import threading
import time
from contextlib import closing, contextmanager
from fractions import Fraction
from itertools import islice, pairwise
from types import SimpleNamespace

import pytest

from gpuped.errors import InputError, LoginError
from gpuped.io import containers, live
from gpuped.io.video import read_frames
from tests.cameras import Camera, numbered_clip
from tests.footage import number_in, save_video, wait_until

MD5 = 'Digest realm="camera", nonce="1"'


def with_login(camera):
    return camera.url.replace("//", "//admin:Admin@123#@")


@contextmanager
def watching(source, **settings):
    change, stop = threading.Condition(), threading.Event()
    camera = live.LiveStream(live.LiveDecoder(str(source), **settings), change, "door")
    (thread := threading.Thread(target=camera.watch, args=(stop,), daemon=True)).start()
    yield camera, change
    stop.set()
    thread.join()


@pytest.mark.parametrize("quirk", ["sound", "udp"])
def test_an_rtsp_camera_with_a_quirk_is_read(quirk):
    with (
        Camera("rtsp", numbered_clip(), [quirk]) as camera,
        closing(read_frames(camera.url)) as frames,
    ):
        numbers = [number_in(frame.pixels) for frame in islice(frames, 8)]
    assert [(later - earlier) % 50 for earlier, later in pairwise(numbers)] == [1] * 7


def test_sound_that_goes_on_does_not_hide_a_stall():
    def demux():
        yield SimpleNamespace(size=1, stream_index=0)
        while True:
            time.sleep(0.01)
            yield SimpleNamespace(size=1, stream_index=1)

    with Camera("mjpeg", numbered_clip()) as camera, containers.Video(camera.url, 1) as video:
        video.container = SimpleNamespace(demux=demux)
        with pytest.raises(TimeoutError):
            list(islice(video.packets(of_all_streams=True), 500))


@pytest.mark.parametrize("kind", ["rtsp", "mjpeg"])
@pytest.mark.parametrize(
    ("challenge", "cause", "logins"),
    [(MD5, "check the user name and password", 1), (f"{MD5}, algorithm=SHA-256", "SHA-256", 0)],
)
def test_a_refused_login_names_its_cause(kind, challenge, cause, logins):
    with Camera(kind, None, challenge=challenge) as camera:
        with pytest.raises(LoginError, match=cause) as refusal:
            next(read_frames(with_login(camera)))
        assert camera.logins == logins and "Admin" not in str(refusal.value)
        with pytest.raises(LoginError, match="wants a login"):
            next(read_frames(camera.url))


def test_a_refused_login_is_said_at_once_and_tried_rarely(caplog):
    waits = []

    def wait(seconds):
        waits.append(seconds)
        server.state = "on"

    with Camera("rtsp", None, challenge=MD5) as server:
        server.state = "off"
        camera = live.LiveStream(
            live.LiveDecoder(with_login(server)), threading.Condition(), "door"
        )
        camera.watch(SimpleNamespace(is_set=lambda: len(waits) == 6, wait=wait))
    assert (waits[1:], server.logins) == ([60, 240, 960, 3600, 3600], 5)
    assert camera.state == "wrong password"
    assert ["refused the login" in message for message in caplog.messages] == [False, True]


def test_a_camera_whose_pictures_are_refused_ends_with_the_cause():
    def refuse(size):
        raise InputError("another shape")

    with (
        Camera("mjpeg", numbered_clip()) as server,
        watching(server.url, check=refuse) as (camera, _),
    ):
        wait_until(lambda: camera.has_ended)
    assert (camera.problem, server.connections) == ("door: another shape", 1)


def test_a_file_plays_again_and_again_at_its_own_pace(tmp_path, caplog):
    laps = []
    with watching(save_video(tmp_path / "a.mp4", 10, rate=50)) as (camera, change):
        began = time.monotonic()
        while len(laps) < 2:
            with change:
                change.wait_for(lambda: camera.has_news)
                if camera.take_outage():
                    laps.append(time.monotonic() - began)
                camera.take()
    assert laps[1] > 2 * 0.18 and camera.state == "watching" and not caplog.messages


def kept(arrivals, has_times=True):
    """Return the numbers that are kept of frames at 10 a second, with a key frame each second."""
    decoder, video = (
        live.LiveDecoder("-"),
        SimpleNamespace(has_times=has_times, tick=Fraction(1, 10)),
    )

    def frames():
        for number, arrival in arrivals:
            decoder._arrival = 100 + arrival
            yield SimpleNamespace(pts=number, key_frame=number % 10 == 0 or not has_times)

    return [frame.pts for _, frame in decoder._timed(video, frames())]


def on_time(start, stop):
    return [(number, number / 10) for number in range(start, stop)]


def test_frames_drawn_on_an_old_picture_are_dropped():
    assert kept(on_time(4, 15) + on_time(33, 45)) == [*range(10, 15), *range(40, 45)]


@pytest.mark.parametrize("has_times", [True, False])
def test_the_frame_that_ffmpeg_held_through_a_stall_is_dropped(has_times):
    assert kept([*on_time(0, 14), (14, 4), *on_time(40, 45)], has_times) == [
        *range(14),
        *range(40, 45),
    ]


def test_a_slow_camera_is_not_taken_for_a_stalling_one():
    arrivals = [(number, number / 10) for number in range(0, 300, 10)]
    assert set(kept(arrivals, has_times=False)) >= set(range(20, 300, 10))  # once its pace is known


def test_the_scrap_that_a_time_out_flushes_is_dropped():
    staleness = live._Staleness()
    assert not any(staleness.finds(n / 10, n / 10, n / 10, n == 0) for n in range(9))
    assert staleness.finds(3.9, 0.9, 0.9, False) and staleness.finds(4.0, math.nan, math.inf, False)
