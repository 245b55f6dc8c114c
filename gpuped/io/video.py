"""Decode video into upright RGB frames, each with its number and its true time."""

import math
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuped.defaults import DEFAULT_TIMEOUT
from gpuped.errors import InputError
from gpuped.io.containers import ends_early, is_url, open_video, shown_name
from gpuped.io.images import SizeCheck, as_rgb

if TYPE_CHECKING:
    from gpuped.io.segments import KeyFrame


class Frame(NamedTuple):
    number: int  # from 0, counting the frames that `fps` skips
    time: float  # seconds from the first frame
    pixels: np.ndarray  # (H, W, 3) uint8 RGB, upright


def read_frames(
    source: str | os.PathLike[str],
    *,
    fps: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    check: SizeCheck | None = None,
) -> Iterator[Frame]:
    """Yield the frames of a video file or a stream URL.

    `fps` keeps the first frame of every 1/fps seconds. A damaged, truncated or stalled source
    yields its good frames and then raises `InputError`.
    """
    return iter(Decoder(os.fspath(source), fps, timeout, check))


@dataclass
class Decoder:
    """One pass over a video, or over its frames after `start` up to and including `end`.

    Those bounds suit open GOPs, where frames shown just before a key frame need both it and the
    frames before. They also let `fps` see the time of the frame before each one that it judges.
    """

    source: str
    fps: float | None = None
    timeout: float = DEFAULT_TIMEOUT
    check: SizeCheck | None = None
    start: "KeyFrame | None" = None
    end: "KeyFrame | None" = None
    threads: int = 0  # for the codec; 0 lets it choose

    def __post_init__(self) -> None:
        check_timing(self.fps, self.timeout)
        self.count = 0  # frames so far, skipped ones included
        self.until = 0.0  # the time at which the latest of them ends
        self.length = 0.0  # seconds in the whole video; 0 if unknown
        self.size = (0, 0)  # upright height and width at the video's start
        self.pixel_aspect = Fraction(1)  # upright, width over height
        self.fault: str | None = None

    def __iter__(self) -> Iterator[Frame]:
        from av.video.reformatter import VideoReformatter

        reformatter = VideoReformatter()
        rate = Fraction(self.fps).limit_denominator(1_000_000) if self.fps else None
        slot: int | None = None
        matrix = None
        with open_video(self.source, self.timeout, self.check) as stream:
            self.length = (stream.container.duration or 0) / 1e6
            self.size = (stream.height, stream.width)
            for time, frame in self._timed(stream):
                before, slot = slot, math.floor(time * rate) if rate else None
                if self.start and frame.pts == self.start.pts and not self.count:
                    continue
                self.count += 1
                if rate and slot == before:
                    continue
                matrix = matrix or self._orient(stream, frame)
                pixels = _upright(_to_rgb(frame, reformatter), matrix)
                yield Frame(self.count - 1, float(time), pixels)
        if not (self.fault or self.count or self.start):
            self.fault = "it has no frames"
        if self.fault:
            raise InputError(f"{shown_name(self.source)}: {self.fault}")

    def _orient(self, stream: Any, frame: Any) -> list[int]:
        """Return (a, b, c, d): the stored point (x, y) is shown at (ax + cy, bx + dy)."""
        data = frame.side_data.get("DISPLAYMATRIX")
        matrix = np.frombuffer(data, np.int32)[[0, 1, 3, 4]].tolist() if data else [1, 0, 0, 1]
        height, width = self.size if all(self.size) else (frame.height, frame.width)
        aspect = Fraction(stream.sample_aspect_ratio or 1)
        turned = abs(matrix[1]) > abs(matrix[0])
        self.size = (width, height) if turned else (height, width)
        self.pixel_aspect = 1 / aspect if turned else aspect
        return matrix

    def _timed(self, stream: Any) -> Iterator[tuple[Fraction, Any]]:
        """Yield the frames from `start` to `end`, both included, with their times."""
        kind, tick = stream.container.format.name, stream.time_base
        usual = 1 / Fraction(stream.guessed_rate or 25)
        # AVI stores no display times, and FFmpeg's guesses come in decoding order.
        guessed = kind == "avi" and stream.codec_context.has_b_frames
        # A live stream's first frames may have no stamp, so its clock is set by the first that has.
        origin = None if guessed or is_url(self.source) else stream.start_time
        waiting, latest, following = self.start, -math.inf, Fraction(0)
        for frame in self._decoded(stream):
            stamp = frame.dts if guessed else frame.pts
            if waiting and (stamp is None or stamp < waiting.pts):
                continue
            if stamp != waiting.pts if waiting else frame.is_corrupt:
                self._note_damage()
            waiting, time = None, following
            if stamp is not None:
                if self.end and stamp > self.end.pts:
                    return
                restarted = kind in ("mpeg", "mpegts") and stamp < latest  # recordings were joined
                if origin is None or restarted:
                    origin = stamp - following / tick
                time, latest = (stamp - origin) * tick, stamp
            following = time + (frame.duration * tick or usual)
            self.until = float(following)
            yield time, frame
            if self.end and stamp == self.end.pts:
                return

    def _decoded(self, stream: Any) -> Iterator[Any]:
        """Yield every frame that can be decoded, and note what cannot."""
        import av

        codec = stream.codec_context
        codec.thread_type, codec.thread_count = "AUTO", self.threads
        # Some writers stamp B-frames in decoding order. Until a packet shows that this one did
        # not, the stamps are dealt out again in the order of display.
        stamps: deque[int] | None = deque() if codec.has_b_frames else None
        for packet in self._packets(stream):
            if stamps is not None and packet is not None:
                stamps.append(packet.pts)
                if packet.pts is None or packet.pts != packet.dts:
                    stamps = None
            try:
                for frame in codec.decode(packet):
                    while stamps and frame.key_frame and stamps[0] < frame.pts:
                        stamps.popleft()  # those of frames that were lost
                    frame.pts = stamps.popleft() if stamps else frame.pts
                    yield frame
            except av.FFmpegError:
                self._note_damage()

    def _packets(self, stream: Any) -> Iterator[Any]:
        """Yield the stream's packets from `start` on, and then None, which drains the codec."""
        import av

        reached = 0.0  # by any stream, since sound may outlast the picture
        try:
            for packet in self.start.packets(stream) if self.start else stream.container.demux():
                if packet.pts is not None:
                    ticks = packet.pts + (packet.duration or 0)
                    reached = max(reached, float(ticks * packet.time_base))
                if packet.size and packet.stream is stream:
                    # MPEG-TS also marks the seams of joined recordings; the codec will judge.
                    if packet.is_corrupt and stream.container.format.name != "mpegts":
                        self._note_damage()
                    yield packet
            if ends_early(stream, reached):
                self.fault = f"it is truncated: it ends after {self.until:.1f} s"
        except (av.ExitError, TimeoutError):
            self.fault = f"it stalled: nothing came for {self.timeout:g} s"
        except av.FFmpegError as error:
            self.fault = f"it broke off after {self.until:.1f} s: {error.strerror}"
        yield None

    def _note_damage(self) -> None:
        if is_url(self.source) and not self.count:
            return  # a live stream is joined between key frames
        self.fault = self.fault or f"it is damaged or truncated near {self.until:.1f} s"


def in_batches(frames: Iterator[Frame], size: int, max_bytes: int) -> Iterator[list[Frame]]:
    """Group frames. If the video turns out damaged, its last good frames come before the error."""
    batch: list[Frame] = []
    try:
        for frame in frames:
            batch.append(frame)
            if len(batch) == size or len(batch) * frame.pixels.nbytes >= max_bytes:
                yield batch
                batch = []
    except InputError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def check_timing(fps: float | None, timeout: float) -> None:
    """Refuse a frame rate or a timeout that makes no sense."""
    if fps is not None and not 1e-6 <= fps < math.inf:
        raise InputError(f"fps must be a positive number, not {fps}")
    if not 0 < timeout < math.inf:
        raise InputError(f"timeout must be a positive number of seconds, not {timeout}")


def _to_rgb(frame: Any, reformatter: Any) -> np.ndarray:
    layout, target = frame.format, "rgb24"
    if layout.components[0].bits > 8:  # thermal and raw cameras fill only a band of the range
        target = (
            "gray16le" if len(layout.components) == 1 else "rgb48le" if layout.is_rgb else target
        )
    return as_rgb(reformatter.reformat(frame, format=target, threads=1).to_ndarray())


def _upright(pixels: np.ndarray, matrix: list[int]) -> np.ndarray:
    across, b, c, down = matrix
    if abs(b) > abs(across):
        pixels, across, down = pixels.swapaxes(0, 1), c, b
    return np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])
