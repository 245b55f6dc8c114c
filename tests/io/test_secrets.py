"""No login, query value or stream key is shown or saved. Nothing here is connected to."""

import re
from contextlib import suppress
from urllib.parse import unquote

import numpy as np
import pytest

from gpuped.errors import InputError
from gpuped.io.sources import find_sources
from gpuped.io.urls import escaped_login, shown_url
from tests.footage import save_image, save_video

pytest_plugins = "tests.command_fixtures"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (
            "rtsp://admin:p@camera:554/Streaming/Channels/101",
            "rtsp://camera:554/Streaming/Channels/101",
        ),
        ("rtsp://admin:pa/s?s#@camera/h264/ch1/main", "rtsp://camera/h264/ch1/main"),
        ("http://[::1]:8080/axis-cgi/mjpg/video.cgi", "http://[::1]:8080/axis-cgi/mjpg/video.cgi"),
        ("udp://@239.0.0.1:1234", "udp://239.0.0.1:1234"),
        ("rtsp://admin:p@ss@camera/1", "rtsp://camera/1"),
        ("http://camera/video.cgi?loginuse=a&loginpas=b", "http://camera/video.cgi?***#"),
        ("rtsp://camera/user=a_password=b_channel=1.sdp", "rtsp://camera/***#"),
        ("rtmp://host/live/main", "rtmp://host/live/***#"),
        ("https://host/f81d4fae/index.m3u8", "https://host/***/index.m3u8#"),
        ("rtsp://camera/123456", "rtsp://camera/***#"),
        ("srt://host:9000?passphrase=b", "srt://host:9000?***#"),
        ("rtsp://admin:12/34@camera/1", "rtsp://***#"),
        ("http://camera/video?mail=me@home.org", "http://***#"),
        ("photos/me@home.jpg", "photos/me@home.jpg"),
    ],
)
def test_only_what_is_known_to_be_harmless_is_shown(url, shown):
    name = shown_url(url)
    assert (name[:-4] if shown.endswith("#") else name) == shown


@pytest.mark.parametrize("seed", range(10))
def test_no_piece_of_a_secret_is_shown_wherever_it_stands(seed):
    rng = np.random.default_rng(seed)
    secret = "".join(rng.choice([*"QZJ" * 3, *"@/:?#&=%;. []"], 12)) + "Q"
    for url in (
        f"rtsp://Q:{secret}@camera/1",
        f"rtsp://Q:{secret}@camera/1?Q={secret}",
        f"http://camera/video?{secret}",
        f"http://camera/Q{secret}/video",
        f"rtmp://camera/live/{secret}",
    ):
        assert not set("QZJ") & set(shown_url(url)), url


def test_cameras_are_told_apart_and_keep_their_names_when_a_password_changes():
    urls = [f"rtsp://nvr/cam?channel={number}&password=a" for number in range(4)]
    urls += ["rtmp://host/live/a", "rtmp://host/live/b", "http://a:1@host/", "http://b:2@host/"]
    assert len({source.shown for source in find_sources(urls)}) == len(urls)
    assert len(set(map(shown_url, urls[:6]))) == 6
    assert shown_url(urls[0]) == shown_url("rtsp://me:x@nvr/cam?channel=0&password=b")
    assert "password" not in repr(find_sources(urls))


@pytest.mark.parametrize(
    ("typed", "opened"),
    [
        ("RTSP://a:b/c?d#@camera/1?x=y", "rtsp://a:b%2Fc%3Fd%23@camera/1?x=y"),
        ("rtsp://a:b%2Fc@camera/1", "rtsp://a:b%2Fc@camera/1"),
        ("http://camera/1?mail=me@home.org", "http://camera/1?mail=me@home.org"),
        ("udp://@239.0.0.1:1234", "udp://@239.0.0.1:1234"),
        ("rtsp://a:Admin@123#@10.0.0.5/1", "rtsp://a:Admin%40123%23@10.0.0.5/1"),
        ("rtsp://a:Admin@cam#1@10.0.0.5", "rtsp://a:Admin%40cam%231@10.0.0.5"),
        ("rtsp://a:1234#@camera:554/1", "rtsp://a:1234%23@camera:554/1"),
        ("rtsp://me@home.org:b@1/@camera/1", "rtsp://me%40home.org:b%401%2F@camera/1"),
    ],
)
def test_a_login_is_escaped_only_where_it_is_surely_one(typed, opened):
    assert escaped_login(typed) == opened


@pytest.mark.parametrize(
    "typed",
    [
        "rtsp://admin:12/34@camera/1",
        "rtsp://admin:p@ss/word@camera/1",
        "rtsp://admin:p@ss?word@camera:55x/1",
        "rtsp://admin:Admin@123#",
        "http://camera:80/1?mail=me@home.org",
    ],
)
def test_a_host_that_is_not_clear_is_refused(typed):
    with pytest.raises(InputError, match="nothing was sent"):
        escaped_login(typed)


@pytest.mark.parametrize("seed", range(3))
def test_any_password_goes_whole_to_its_own_host_or_nowhere(seed):
    rng, opened = np.random.default_rng(seed), 0
    for _ in range(300):
        password = "".join(rng.choice([*"ab12.@@/:?#[]"], rng.integers(1, 9)))
        with suppress(InputError):
            url = escaped_login(f"rtsp://admin:{password}@camera:554/1")
            login, host = re.split("[/?#]", url.removeprefix("rtsp://"))[0].split("@")
            assert (unquote(login), host) == (f"admin:{password}", "camera:554")
            opened += 1
    assert opened > 250


@pytest.mark.parametrize(
    "option",
    [
        "--line",
        "--zone",
        "--places",
        "--ignore",
        "--every",
        "--fps",
        "--model",
        "--device",
        "--start",
    ],
)
@pytest.mark.parametrize("form", ["{}", "door={}"])
def test_a_url_given_to_an_option_is_not_echoed(option, form, command):
    url = form.format("rtsp://admin:Hunter2,x\\'@127.0.0.1:9/1?pwd=hunter3&channel=1")
    outcome = command("count", save_video("a.mp4", 2), "-o", "out", option, url)
    assert outcome.status and "hunter" not in (outcome.out + outcome.err).lower()


@pytest.mark.parametrize(
    "slip",
    [
        "rstp://admin:hunter2@camera/1",
        "rtsp:/admin:hunter2@camera/1",
        "rtsp//admin:hunter2@camera/1",
        " rtsp://admin:hunter2@camera/1",
        "'rtmp://host/live/hunter2'",
        "admin:hunter2@camera/1",
        "camera/video.cgi?pwd=hunter2",
    ],
)
def test_a_mistyped_url_keeps_its_secret(slip, detect, tmp_path):
    outcome = detect(slip, save_image("a.png"), "-o", "r.csv")
    assert outcome.status == 1
    assert "hunter2" not in outcome.err
    assert not any(b"hunter2" in path.read_bytes() for path in (tmp_path / "work").iterdir())


@pytest.mark.parametrize("name", ["explain", "evaluate"])
def test_a_command_that_takes_no_url_does_not_repeat_one(name, command):
    outcome = command(name, "rtsp://admin:hunter2@127.0.0.1/1")
    assert outcome.status == 1
    assert "hunter2" not in outcome.err
