"""Stream URLs, against a server on loopback."""

import shutil
import signal
import ssl
import struct
import subprocess
import threading
from contextlib import suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from socketserver import StreamRequestHandler, TCPServer

import pytest

from gpuped.io.containers import shown_name
from gpuped.io.video import read_frames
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

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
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

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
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
    urls = [f"{private}/{name}?channel=2&token=hunter2" for name in ("whole", "gone")]
    outcome = detect(*urls, "-o", "r.jsonl", "--draw", "out")
    found = records(Path("r.jsonl").read_text())
    assert [number_of(record) for record in found] == list(range(FRAMES))
    assert found[0]["source"] == shown_name(urls[0])
    assert [frame.time for frame in read_frames("out/stream.mp4")] == [r["time"] for r in found]
    assert (outcome.status, outcome.err.count("error")) == (1, 1)
    assert "404" in outcome.err
    assert "hunter2" not in outcome.err
    assert not any(b"hunter2" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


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
    assert "Traceback" not in process.communicate(timeout=300)[1]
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


class RtspCamera(StreamRequestHandler):
    """Sends H.264 over the connection itself, one unit to an RTP packet, and then goes silent."""

    def handle(self):
        description = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:1\r\n"
        while method := self.rfile.readline().partition(b" ")[0]:
            headers = message_from_bytes(b"".join(iter(self.rfile.readline, b"\r\n")))
            body = description * (method == b"DESCRIBE")
            self.wfile.write(
                f"RTSP/1.0 200 OK\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n"
                "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if method == b"PLAY":
                self.play()
                self.rfile.read()

    def play(self):
        frame, sequence = 0, count()
        for unit in self.server.video.split(b"\0\0\1")[1:]:
            is_picture = unit[0] & 31 in (1, 5)
            header = struct.pack(
                ">BBHII", 128, 96 + 128 * is_picture, next(sequence), frame * 9000, 1
            )
            packet = header + unit.rstrip(b"\0")
            self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
            frame += is_picture


def test_an_rtsp_camera(detect):
    with TCPServer(("127.0.0.1", 0), RtspCamera) as server:
        server.video = Path(save_video("a.h264", FRAMES, 10, options={"bf": "0"})).read_bytes()
        threading.Thread(target=server.handle_request, daemon=True).start()
        outcome = detect(f"rtsp://127.0.0.1:{server.server_address[1]}/door", "--timeout", 1)
    found = records(outcome.out)[: FRAMES - 2]
    assert [number_of(record) for record in found] == list(range(FRAMES - 2))
    assert [record["time"] for record in found] == pytest.approx(
        [n / 10 for n in range(FRAMES - 2)]
    )
    assert "stalled" in outcome.err
