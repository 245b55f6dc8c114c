"""Cameras on loopback that stall, hang up, change size and come back.

Each shows frame `int(time.time() * rate) % len(clip)` of a looped clip, so the number in a picture
says when it was sent.
"""

import io
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from email import message_from_bytes
from fractions import Fraction
from functools import cache
from itertools import count
from socketserver import StreamRequestHandler, ThreadingTCPServer

import av
from PIL import Image

from bench.loopback.numbers import picture

KINDS = ("mjpeg", "mpegts", "rtsp")


class Clip:
    """Pictures, encoded once for all cameras."""

    def __init__(self, pictures, rate, key_frame_every):
        self.rate, self.key_frame_every = rate, key_frame_every
        self.jpeg, packets = [], []
        codec = av.CodecContext.create("libx264", "w")
        fixed = f"keyint={key_frame_every}:scenecut=0:bframes=0"
        codec.options = {"preset": "veryfast", "x264-params": fixed}
        codec.pix_fmt, codec.time_base, codec.framerate = "yuv420p", Fraction(1, rate), rate
        for pixels in pictures:
            if not self.jpeg:
                codec.height, codec.width = pixels.shape[:2]
            Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90)
            self.jpeg.append(file.getvalue())
            packets += codec.encode(av.VideoFrame.from_ndarray(pixels, "rgb24"))
        self.h264 = [bytes(packet) for packet in packets + codec.encode(None)]
        assert len(self.h264) % key_frame_every == 0


@cache
def numbered_clip(rate=25, size=(64, 96)):
    return Clip((picture(number, *size) for number in range(50)), rate, key_frame_every=5)


class Camera(ThreadingTCPServer):
    """Set `state` to "on", "stalled" or "off", and `clip` to one of another size.

    An RTSP camera may have `quirks`: "sound" that it cannot set up, or "udp" whatever is asked. Any
    camera with a `challenge` refuses every login, and counts them.
    """

    daemon_threads = True

    def __init__(self, kind, clip, quirks=(), challenge=None):
        super().__init__(("127.0.0.1", 0), HANDLERS[kind])
        self.clip, self.state, self.connections = clip, "on", 0
        self.quirks, self.challenge, self.logins = quirks, challenge, 0
        scheme = "rtsp" if kind == "rtsp" else "http"
        self.url = f"{scheme}://127.0.0.1:{self.server_address[1]}/video"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.state = "off"
        self.shutdown()
        self.server_close()


class Connection(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, av.FFmpegError):
            if self.server.state != "off":
                self.server.connections += 1
                (self.refuse if self.server.challenge else self.serve)()

    def refuse(self):
        protocol = "RTSP" if isinstance(self, Rtsp) else "HTTP"
        while (request := self.read_request())[0]:
            self.server.logins += "Authorization" in request[1]
            self.wfile.write(
                f"{protocol}/1.0 401 Unauthorized\r\nCSeq: {request[1]['CSeq']}\r\n"
                f"WWW-Authenticate: {self.server.challenge}\r\nContent-Length: 0\r\n\r\n".encode()
            )

    def read_request(self):
        method, _, self.target = self.rfile.readline().partition(b" ")
        lines = iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n")
        return method, message_from_bytes(b"".join(lines))

    def frames(self, from_key_frame=True):
        """Yield a clip, the number to show and the 90 kHz stamp, each at its time."""
        camera = self.server
        clip, first = camera.clip, int(time.time() * camera.clip.rate) + 1
        first += -first % clip.key_frame_every * from_key_frame
        for tick in count(first):
            time.sleep(max(tick / clip.rate - time.time(), 0))
            if tick % clip.key_frame_every == 0:
                clip = camera.clip
            if camera.state == "off":
                return
            if camera.state == "on":
                yield clip, tick % len(clip.jpeg), (tick - first) * 90_000 // clip.rate


class Mjpeg(Connection):
    def serve(self):
        self.read_request()
        self.wfile.write(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"
        )
        for clip, number, _ in self.frames(from_key_frame=False):
            jpeg = clip.jpeg[number]
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
            self.wfile.write(head + jpeg + b"\r\n")


class Mpegts(Connection):
    def serve(self):
        self.read_request()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: video/mp2t\r\n\r\n")
        muxed = io.BytesIO()
        with av.open(muxed, "w", "mpegts", container_options={"flush_packets": "1"}) as output:
            stream = output.add_mux_stream("h264", width=16, height=16)
            for clip, number, stamp in self.frames():
                packet = av.Packet(clip.h264[number])
                packet.pts = packet.dts = stamp
                packet.time_base, packet.stream = Fraction(1, 90_000), stream
                packet.is_keyframe = number % clip.key_frame_every == 0
                output.mux(packet)
                self.wfile.write(muxed.getvalue())
                muxed.seek(muxed.truncate(0))


class Rtsp(Connection):
    """Sends H.264 over the connection itself, one unit to an RTP packet."""

    def serve(self):
        description = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:1\r\n"
        if "sound" in self.server.quirks:
            description += "m=audio 0 RTP/AVP 0\r\na=control:sound\r\n"
        method, port, transport = None, None, "RTP/AVP/TCP;unicast;interleaved=0-1"
        while method not in (b"PLAY", b""):
            method, headers = self.read_request()
            if method == b"SETUP" and "udp" in self.server.quirks:
                port = re.search(r"client_port=(\d+)|$", headers["Transport"])[1]
                transport = f"RTP/AVP;unicast;client_port={port or 2}-{int(port or 2) + 1}"
            body = description * (method == b"DESCRIBE")
            status = "404 Not Found" if b"/sound" in self.target else "200 OK"
            self.wfile.write(
                f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n"
                f"Transport: {transport}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
        if not method:
            return
        if port:
            with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
                self.play(lambda packet: datagrams.sendto(packet, ("127.0.0.1", int(port))))
        else:
            self.play(lambda one: self.wfile.write(struct.pack(">cBH", b"$", 0, len(one)) + one))

    def play(self, send):
        sequence = count()
        for clip, number, stamp in self.frames():
            for unit in clip.h264[number].split(b"\0\0\1")[1:]:
                kind = 96 + 128 * (unit[0] & 31 in (1, 5))  # the mark of a frame's last packet
                header = struct.pack(">BBHII", 128, kind, next(sequence) % 2**16, stamp % 2**32, 1)
                send(header + unit.rstrip(b"\0"))
        self.connection.shutdown(socket.SHUT_RDWR)


HANDLERS = dict(zip(KINDS, (Mjpeg, Mpegts, Rtsp), strict=True))
