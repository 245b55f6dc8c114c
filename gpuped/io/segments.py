"""Split a video at key frames, so that its parts can be decoded at the same time."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

from gpuped.defaults import DEFAULT_TIMEOUT
from gpuped.errors import InputError
from gpuped.io.containers import open_video

SEGMENT_FRAMES = 100  # at least; each segment costs an open, a seek and one repeated frame


@dataclass(frozen=True)
class KeyFrame:
    """A place where decoding can start."""

    pts: int
    dts: int
    position: int  # of its packet in the file; unlike a timestamp, this is never ambiguous

    def packets(self, stream: Any) -> Iterator[Any]:
        """Yield the packets of a newly opened file, from this one on."""
        container = stream.container
        if container.format.name == "mpegts":  # it has no index, and its clock may restart
            container.seek(self.position, unsupported_byte_offset=True)
        else:
            container.seek(self.dts, stream=stream)
        return dropwhile(
            lambda packet: packet.stream is not stream or (packet.pos or 0) < self.position,
            container.demux(),
        )


def cuts(path: str) -> Iterator[KeyFrame]:
    """Yield the key frames at which to split a file, reading its packets but not decoding them.

    It stops at the first doubt. The rest is then one segment, whose decoder reports any fault.
    """
    try:
        with open_video(path, DEFAULT_TIMEOUT) as stream:
            if _has_true_times(stream):
                yield from _cuts(stream)
    except InputError:
        return


def _has_true_times(stream: Any) -> bool:
    kind = stream.container.format.name.partition(",")[0]
    if stream.start_time is None:
        return False
    if kind == "avi":
        return not stream.codec_context.has_b_frames
    return kind in ("flv", "matroska", "mov", "mpegts")


def _cuts(stream: Any) -> Iterator[KeyFrame]:
    count, latest, previous, proven = 0, stream.start_time, None, False
    in_doubt = stream.codec_context.has_b_frames  # until display and decoding times differ
    for packet in stream.container.demux(stream):
        if not packet.size:
            continue
        in_doubt = in_doubt and packet.pts == packet.dts
        if packet.pts is None or packet.is_corrupt:
            return
        if previous is not None and packet.dts is not None and packet.dts < previous:
            return  # the clock went back
        usable = packet.dts is not None and packet.pos and not (packet.is_discard or in_doubt)
        if count >= SEGMENT_FRAMES and packet.is_keyframe and usable and packet.pts > latest:
            if not (proven := proven or _stands_alone(packet)):
                return
            yield KeyFrame(packet.pts, packet.dts, packet.pos)
            count = 0
        count, latest, previous = count + 1, max(latest, packet.pts), packet.dts


def _stands_alone(packet: Any) -> bool:
    """Under intra refresh, packets marked as key frames hold only a strip of the picture."""
    from av.video.frame import PictureType

    codec = packet.stream.codec_context
    codec.thread_count = 1
    frames = codec.decode(packet) + codec.decode(None)
    return any(frame.pict_type == PictureType.I and not frame.is_corrupt for frame in frames)


def index_video(path: str) -> tuple[int, dict[int, KeyFrame | None]]:
    """Return a whole file's frame count, and by frame number the `start` that yields it first."""
    with open_video(path, DEFAULT_TIMEOUT) as stream:
        times = [p.pts for p in stream.container.demux(stream) if p.size and not p.is_discard]
    ordered = sorted(time for time in times if time is not None)
    return len(times), {0: None} | {bisect(ordered, key.pts): key for key in cuts(path)}
