"""Stream URLs, against a server on loopback."""

import os
import shutil
import signal
import ssl
import subprocess
import sys
import threading
from base64 import b64decode
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from gpuped.io.containers import shown_name
from gpuped.io.live import LiveDecoder
from gpuped.io.video import read_frames
from tests.cameras import Camera, numbered_clip
from tests.footage import number_of, records, save_image, save_video, wait_until

pytest_plugins = "tests.command_fixtures"

FRAMES = 200  # more than FFmpeg reads ahead to learn what a stream holds


@pytest.fixture
def tls():
    return None


@pytest.fixture
def camera(tmp_path, tls):
    """/whole ends, /live never does, /stalls goes silent, and /mute never answers."""
    video = save_video(tmp_path / "clip.ts", FRAMES).read_bytes()
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            server.login = self.headers["Authorization"]
            if self.path.endswith("?login") and not server.login:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                return self.end_headers()
            name = self.path[1:].partition("?")[0]
            if name not in ("whole", "live", "stalls", "mute"):
                return self.send_error(404)
            if name != "mute":
                self.send_response(200)
                if name == "whole":
                    self.send_header("Content-Length", len(video))
                self.end_headers()
                self.wfile.write(video)
            with suppress(ConnectionError):
                while name == "live" and not over.wait(0.1):
                    self.wfile.write(video)
            if name != "whole":
                over.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = f"https://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        over.set()
        server.shutdown()


def test_a_stream_is_detected_and_drawn_and_its_secrets_are_kept(camera, detect):
    private = camera.url.replace("//", "//admin:hunter2@")
    urls = [f"{private}/{name}?channel=2&loginpas=hunter2" for name in ("whole", "gone")]
    outcome = detect(*urls, "-o", "r.jsonl", "--draw", "out")
    found = records(Path("r.jsonl").read_text())
    assert [number_of(record) for record in found] == list(range(FRAMES))
    assert found[0]["source"] == shown_name(urls[0])
    assert [frame.time for frame in read_frames("out/stream.mp4")] == [r["time"] for r in found]
    assert (outcome.status, outcome.err.count("error")) == (1, 1)
    assert "404" in outcome.err
    assert "hunter2" not in outcome.err
    assert not any(b"hunter2" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_a_password_may_hold_a_slash(camera, detect):
    outcome = detect(camera.url.replace("//", "//admin:hun/ter#2@") + "/whole?login")
    assert (outcome.status, b64decode(camera.login.split()[1])) == (0, b"admin:hun/ter#2")
    assert "hun" not in outcome.out + outcome.err


@pytest.mark.parametrize(("name", "least"), [("stalls", FRAMES - 2), ("mute", 0)])
def test_a_stalled_stream_times_out_and_the_job_goes_on(name, least, camera, detect):
    outcome = detect(f"{camera.url}/{name}", save_image("next.png"), "--timeout", 1)
    *frames, last = records(outcome.out)
    assert (outcome.status, last["source"]) == (1, "next.png")
    assert "stalled" in outcome.err
    assert [number_of(record) for record in frames[:least]] == list(range(least))


def test_stopping_a_live_stream_keeps_its_results_and_its_video(camera, detect, reader, spawn):
    options = [f"{camera.url}/live", "-o", "r.jsonl", "--draw", "out"]
    process = spawn("tests.footage", "detect", *reader, *options)
    wait_until(lambda: Path("r.jsonl").exists() and Path("r.jsonl").read_text().count("\n") > 99)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=300)[1].endswith("stopped; the results so far are saved\n")
    saved = Path("r.jsonl").read_text()
    assert len(list(read_frames("out/stream.mp4"))) >= len(records(saved))
    assert "cannot be read twice" in detect(*options, "--resume").err
    assert Path("r.jsonl").read_text() == saved


def test_a_local_playlist_cannot_reach_the_network(camera, detect):
    lines = [
        "#EXTM3U",
        "#EXT-X-TARGETDURATION:9",
        "#EXTINF:8,",
        f"{camera.url}/a.ts",
        "#EXT-X-ENDLIST",
    ]
    Path("list.m3u8").write_text("\n".join(lines))
    assert (detect("list.m3u8").status, camera.requests) == (1, 0)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
class TestHttps:
    @pytest.fixture
    def tls(self, tmp_path):
        make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out cert"
        subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
        return context

    def test_only_a_trusted_certificate_is_accepted(self, camera, detect, tmp_path, monkeypatch):
        outcome = detect(f"{camera.url}/whole")
        assert (outcome.status, camera.requests) == (1, 0)
        assert "certificate" in outcome.err
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert len(records(detect(f"{camera.url}/whole").out)) == FRAMES


def test_an_rtsp_camera(detect):
    with Camera("rtsp", numbered_clip()) as camera:
        until_seen = threading.Thread(target=switch_off, args=(camera, Path("r.jsonl"), 20))
        until_seen.start()
        assert detect(camera.url, "-o", "r.jsonl").status == 0
        until_seen.join()
    found = records(Path("r.jsonl").read_text())[:20]
    assert [number_of(r) for r in found] == [(number_of(found[0]) + n) % 50 for n in range(20)]
    assert [record["time"] for record in found] == pytest.approx(np.arange(20) / 25)


def switch_off(camera, results, lines):
    wait_until(lambda: results.exists() and results.read_text().count("\n") >= lines)
    camera.state = "off"


def test_an_mjpeg_camera_is_timed_by_arrival(detect):
    """FFmpeg would stamp these five frames a second at 25, and `--fps 5` would keep a fifth."""
    with Camera("mjpeg", numbered_clip(rate=5, size=(240, 320))) as camera:
        until_seen = threading.Thread(target=switch_off, args=(camera, Path("r.jsonl"), 8))
        until_seen.start()
        assert detect(camera.url, "-o", "r.jsonl", "--fps", 5).status == 0
        until_seen.join()
    found = records(Path("r.jsonl").read_text())
    assert found[0]["time"] == 0
    assert len(found) > found[-1]["frame"] / 2
    assert found[-1]["time"] / found[-1]["frame"] == pytest.approx(0.2, rel=0.5)


def test_streams_are_read_at_once(detect):
    def end_both():
        wait_until(lambda: Path("r.jsonl").exists())
        wait_until(lambda: all(c.url in Path("r.jsonl").read_text() for c in (first, second)))
        first.state = second.state = "off"

    clip = numbered_clip()
    with Camera("mpegts", clip) as first, Camera("mjpeg", clip) as second:
        threading.Thread(target=end_both).start()
        outcome = detect(
            first.url, save_image("a.png"), second.url, "-o", "r.jsonl", "--draw", "out"
        )
    found = records(Path("r.jsonl").read_text())
    assert (outcome.status, found[-1]["source"]) == (0, "a.png")
    for camera, drawn in ((first, "out/stream.mp4"), (second, "out/stream-2.mp4")):
        frames = [record["frame"] for record in found if record["source"] == camera.url]
        assert frames == list(range(len(list(read_frames(drawn)))))


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.h264"])
def test_a_named_pipe(name, detect):
    os.mkfifo("pipe")
    video = Path(save_video(name, 60)).read_bytes()
    threading.Thread(target=Path("pipe").write_bytes, args=(video,), daemon=True).start()
    outcome = detect("pipe", "--timeout", 120)
    assert (outcome.status, outcome.out) == (0, detect(name).out.replace(name, "pipe"))


def test_a_piped_mp4_whose_index_comes_last_is_told_so(detect):
    os.mkfifo("pipe")
    video = Path(save_video("a.mp4", 300, options={"qp": "0"})).read_bytes()
    threading.Thread(target=Path("pipe").write_bytes, args=(video,), daemon=True).start()
    assert "index comes last" in detect("pipe").err


def test_a_silent_pipe_times_out(detect):
    os.mkfifo("pipe")
    assert detect("pipe", "--timeout", 0.1).err.startswith("error: pipe: it stalled")


@pytest.mark.parametrize("name", ["piped.ts", "redirected.mp4"])
def test_stdin(name, detect):
    """An MP4 file, whose index comes last, can be read because a redirected file can seek."""
    path, kept = Path(save_video(name, 60)), os.dup(0)
    if name == "piped.ts":
        source, sink = os.pipe()
        threading.Thread(target=lambda: (os.write(sink, path.read_bytes()), os.close(sink))).start()
    else:
        source = os.open(path, os.O_RDONLY)
    os.dup2(source, 0)
    try:
        outcome = detect("-")
    finally:
        os.dup2(kept, 0)
        os.close(kept), os.close(source)
    assert (outcome.status, outcome.out) == (0, detect(name).out.replace(name, "stdin"))
    assert "only once" in detect("-", "-").err


@pytest.mark.skipif(sys.platform != "linux", reason="capture devices are read on Linux")
def test_a_character_device_is_opened_for_capture(detect, monkeypatch):
    av, terminal = pytest.importorskip("av"), os.openpty()
    device, path, real_open = os.ttyname(terminal[1]), save_video("a.mkv", 5), av.open
    assert f"{device}: it is not a video capture device" in detect(device).err

    def open_as_camera(name, mode, format, **_):
        assert (name, format) == (device, "v4l2")
        return real_open(path)

    monkeypatch.setattr(av, "open", open_as_camera)
    assert [number_of(record) for record in records(detect(device).out)] == list(range(5))
    os.close(terminal[0]), os.close(terminal[1])


def test_live_hls_is_shown_at_its_own_pace_and_not_a_segment_at_once(tmp_path):
    av = pytest.importorskip("av")
    options = {"hls_time": "0.5", "hls_list_size": "0"}
    with (
        av.open(str(save_video(tmp_path / "whole.ts", 50))) as old,
        av.open(str(tmp_path / "list.m3u8"), "w", "hls", options) as new,
    ):
        stream = new.add_stream_from_template(old.streams.video[0])
        rate = float(old.streams.video[0].guessed_rate)
        for packet in filter(lambda packet: packet.size, old.demux()):
            packet.stream = stream
            new.mux(packet)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        frames = list(LiveDecoder(f"http://127.0.0.1:{server.server_port}/list.m3u8"))
        server.shutdown()
    assert frames[-1].time - frames[0].time > 0.5 * 50 / rate
