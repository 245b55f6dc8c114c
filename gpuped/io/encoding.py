"""Write H.264 video that keeps its source's timing."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from gpuped.atomic import atomic_path

TICK = Fraction(1, 90_000)  # seconds
# Without B-frames, packets come in the order shown, so parts can be joined end to end.
_X264 = {"preset": "veryfast", "crf": "20", "bf": "0"}
# An MP4 file in fragments plays even if its writer was killed.
_FRAGMENTS = {"movflags": "empty_moov+default_base_moof", "frag_duration": "1000000"}


class Encoder:
    """Writes frames to an .mp4 file as they come, or to a .nut file that `join` will take."""

    def __init__(self, path: Path, size: tuple[int, int], aspect: Fraction, threads: int) -> None:
        options = _FRAGMENTS if path.suffix == ".mp4" else {}
        self._container = av.open(f"file:{path}", "w", container_options=options)
        self._stream = self._container.add_stream("libx264", options=_X264, time_base=TICK)
        codec = self._stream.codec_context
        codec.height, codec.width = (side + side % 2 for side in size)  # players need even sides
        codec.pix_fmt, codec.colorspace = "yuv420p", Colorspace.ITU601
        codec.sample_aspect_ratio, codec.thread_count = aspect, threads
        self._reformatter = VideoReformatter()
        self._pts = -1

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
        self._pts = max(round(time / TICK), self._pts + 1)
        frame.pts, frame.time_base = self._pts, TICK
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


def join(parts: Sequence[Path], path: Path, until: float) -> None:
    """Copy parts into one MP4 file, whole or not at all. Its last frame ends at `until` seconds."""
    with atomic_path(path) as draft, av.open(f"file:{draft}", "w") as output:
        with av.open(f"file:{parts[0]}") as first:
            stream = output.add_stream_from_template(first.streams.video[0])
        stream.time_base = TICK
        packets = _packets(parts)
        held = next(packets)
        held.stream = stream
        for packet in packets:
            packet.pts = packet.dts = max(packet.pts, held.pts + 1)
            held.duration, packet.stream = packet.pts - held.pts, stream
            output.mux(held)
            held = packet
        held.duration = max(round(until / TICK) - held.pts, 1)
        output.mux(held)


def _packets(parts: Sequence[Path]) -> Iterator[Any]:
    for part in parts:
        with av.open(f"file:{part}") as container:
            yield from (packet for packet in container.demux() if packet.size)
