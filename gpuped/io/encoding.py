"""Write H.264 video that keeps its source's timing."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from gpuped.atomic import atomic_path
from gpuped.io.signature import SIGNATURE

TICK = Fraction(1, 90_000)  # seconds
STREAM_TICK = Fraction(1, 1000)  # of a video whose length is not known beforehand
MOST_TICKS = 2**31 - 1  # for which MP4 can show one frame: 6.6 hours of TICK
# Without B-frames, packets come in the order shown, so parts can be joined end to end. Without
# `cpu-independent`, the same frames can give other bytes, even on the same machine.
_X264 = {"preset": "veryfast", "crf": "20", "bf": "0", "x264-params": "cpu-independent=1"}
# An MP4 file in fragments plays even if its writer was killed.
_FRAGMENTS = {
    "movflags": "empty_moov+default_base_moof",
    "frag_duration": "1000000",
    "video_track_timescale": str(1 / STREAM_TICK),
}


class Encoder:
    """Writes frames to an .mp4 file as they come, or to a .nut file that `join` will take."""

    def __init__(self, path: Path, size: tuple[int, int], aspect: Fraction, threads: int) -> None:
        is_part = path.suffix != ".mp4"
        options, self._tick = ({}, TICK) if is_part else (_FRAGMENTS, STREAM_TICK)
        self._container = av.open(f"file:{path}", "w", container_options=options)
        self._container.metadata["comment"] = SIGNATURE
        self._stream = self._container.add_stream("libx264", options=_X264, time_base=self._tick)
        codec = self._stream.codec_context
        codec.height, codec.width = (side + side % 2 for side in size)  # players need even sides
        codec.pix_fmt, codec.colorspace = "yuv420p", Colorspace.ITU601
        codec.sample_aspect_ratio, codec.thread_count = aspect, threads
        self._reformatter = VideoReformatter()
        self._pts, self._longest = -1, math.inf if is_part else MOST_TICKS

    def write(self, pixels: np.ndarray, time: float) -> None:
        """Add an RGB frame. One of another size is scaled to fit."""
        height, width = pixels.shape[:2]
        if height % 2 or width % 2:
            pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(pixels, format="rgb24"),
            self._stream.width,
            self._stream.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU601,
            threads=1,
        )
        self._pts += int(min(max(round(time / self._tick) - self._pts, 1), self._longest))
        frame.pts, frame.time_base = self._pts, self._tick
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


def join(parts: Sequence[Path], path: Path, until: float) -> None:
    """Copy parts into one MP4 file, whole or not at all. Its last frame ends at `until` seconds."""
    rate = next((rate for rate in (90_000, 1000, 10) if until * rate < MOST_TICKS), 1)
    tick, options = Fraction(1, rate), {"video_track_timescale": str(rate)}
    with (
        atomic_path(path) as draft,
        av.open(f"file:{draft}", "w", container_options=options) as output,
    ):
        output.metadata["comment"] = SIGNATURE
        with av.open(f"file:{parts[0]}") as first:
            stream = output.add_stream_from_template(first.streams.video[0])
        stream.time_base = tick
        packets = _packets(parts, tick)
        held = next(packets)
        held.stream = stream
        for packet in packets:
            held.duration = min(max(packet.pts - held.pts, 1), MOST_TICKS)
            packet.pts = packet.dts = held.pts + held.duration
            packet.stream = stream
            output.mux(held)
            held = packet
        held.duration = min(max(round(until / tick) - held.pts, 1), MOST_TICKS)
        output.mux(held)


def _packets(parts: Sequence[Path], tick: Fraction) -> Iterator[Any]:
    for part in parts:
        with av.open(f"file:{part}") as container:
            for packet in container.demux():
                if packet.size and packet.pts is not None:
                    packet.pts = packet.dts = round(packet.pts * packet.time_base / tick)
                    packet.time_base = tick
                    yield packet
