"""Split a video at key frames, so that its parts can be decoded at the same time.

Where a file is split depends on that file alone.
"""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, pairwise
from typing import Any

from gpuped.errors import InputError
from gpuped.io.containers import Video, is_stream, naming_faults
from gpuped.io.timeline import REGULAR_STEP, WITNESSES
from gpuped.io.video import Decoder, timeline_of

SEGMENT_FRAMES = 100  # at least
_LOOK_AHEAD = max(16, WITNESSES)  # packets; H.264 and HEVC reorder no more than 16 frames


@dataclass(frozen=True)
class KeyFrame:
    """A place where decoding can start. Its stamps are in the stream's ticks."""

    pts: int
    dts: int
    position: int  # of its packet in the file; unlike a timestamp, this is never ambiguous
    before: int  # the stamp of the frame shown before it
    origin: int  # the stamp of the video's first frame
    overlap: int  # packets, from this one on, that earlier frames need; 0 in a closed GOP
    time: float  # seconds from the video's first frame

    def packets(self, video: Video) -> Iterator[Any]:
        """Yield a file's packets, from this one on."""
        if video.kind == "mpegts":  # it has no index, and its clock may restart
            video.container.seek(self.position, unsupported_byte_offset=True)
        else:
            video.container.seek(self.dts, stream=video.stream)
        return dropwhile(
            lambda packet: packet.stream is not video.stream or (packet.pos or 0) < self.position,
            video.packets(of_all_streams=True),
        )

    def packets_before(self, packets: Iterator[Any]) -> Iterator[Any]:
        """Yield those of `packets` that the frames before this one need."""
        for packet in packets:
            if (packet.pos or 0) >= self.position:
                yield from islice(chain([packet], packets), self.overlap)
                return
            yield packet


Segment = tuple[KeyFrame | None, KeyFrame | None]
"""A `Decoder`'s start and end."""


def segments(source: str) -> Iterator[Segment]:
    """Yield a video's segments, of which a stream has one."""
    return pairwise(chain([None], () if is_stream(source) else cuts(source), [None]))


def cuts(path: str) -> Iterator[KeyFrame]:
    """Yield the key frames at which to split a file, reading its packets but not decoding them.

    It stops at the first doubt. The rest is then one segment, whose decoder reports any fault.
    """
    with suppress(InputError), naming_faults(path), Video(path) as video:
        if _has_true_times(video):
            yield from _cuts(video)


def index_video(path: str) -> tuple[int, dict[int, KeyFrame | None]]:
    """Return a whole file's frame count, and by frame number the `start` that yields it first.

    Frames are counted as `read_frames` counts them. Where the first segment shows that each packet
    is one frame, and nothing is in doubt, the packets are counted; else all is decoded.
    """
    with naming_faults(path), Video(path) as video:
        shown = sum(not packet.is_discard for packet in video.packets())
    with naming_faults(path), Video(path) as video:
        times = sorted(packet.pts for packet in _sound_packets(video) if not packet.is_discard)
    # A piece may be cut out of a file with no packet marked as damaged, and only the gap shows it.
    steps = sorted(later - earlier for earlier, later in pairwise(times))
    has_gap = bool(steps) and steps[-1] > REGULAR_STEP * steps[len(steps) // 2]
    is_whole = len(times) == shown and not has_gap
    starts: dict[int, KeyFrame | None] = {}
    count, by_packets = 0, False
    for start, end in segments(path):
        starts[count] = start
        counted = bisect_left(times, end.pts) if end else len(times)
        count = counted if by_packets else count + _decoded_count(path, start, end)
        by_packets = count == counted and is_whole and (by_packets or not start)
    return count, starts


def _decoded_count(path: str, start: KeyFrame | None, end: KeyFrame | None) -> int:
    decoder = Decoder(path, start=start, end=end, threads=1)
    try:
        for _ in decoder:
            pass
    except InputError:
        if not (decoder.count or start):
            raise
    return decoder.count


def _has_true_times(video: Video) -> bool:
    if video.stream.start_time is None:
        return False
    if video.kind == "avi":
        return not video.codec.has_b_frames
    return video.kind in ("flv", "matroska", "mov", "mpegts")


def _sound_packets(video: Video) -> Iterator[Any]:
    """Yield the packets before the first that is damaged, or at which the clock jumps."""
    previous, gap = None, timeline_of(video).sure_gap
    for packet in video.packets():
        dts = packet.dts
        has_jumped = None not in (previous, dts) and not 0 <= dts - previous <= gap
        if packet.pts is None or packet.is_corrupt or has_jumped:
            return
        previous = dts
        yield packet


def _cuts(video: Video) -> Iterator[KeyFrame]:
    count, latest, origin = 0, video.stream.start_time, None
    in_doubt = video.codec.has_b_frames  # until display and decoding times differ
    packets = _sound_packets(video)
    for packet in packets:
        in_doubt = in_doubt and packet.pts == packet.dts
        is_due = count >= SEGMENT_FRAMES and packet.is_keyframe and packet.pts > latest
        if is_due and packet.dts is not None and packet.pos and not (packet.is_discard or in_doubt):
            stamps = [later.pts for later in islice(packets, _LOOK_AHEAD)]
            if len(stamps) < _LOOK_AHEAD:
                return  # the end or a doubt is near
            if origin is None and (origin := _origin(video, packet)) is None:
                return
            leading = {place: pts for place, pts in enumerate(stamps, 2) if pts < packet.pts}
            before, overlap = max([latest, *leading.values()]), max(leading, default=0)
            time = float((packet.pts - origin) * video.tick)
            yield KeyFrame(packet.pts, packet.dts, packet.pos, before, origin, overlap, time)
            count, latest = len(stamps), max(stamps)
        count, latest = count + 1, max(latest, packet.pts)


def _origin(video: Video, key_packet: Any) -> int | None:
    """Return the stamp of the first frame that can be decoded; None if the file cannot be split."""
    if not _stands_alone(video.codec, key_packet):
        return None
    decoder = Decoder(video.source, threads=1)
    with closing(iter(decoder)) as frames:
        next(frames)
    is_before = decoder.origin is not None and decoder.origin < key_packet.pts
    return round(decoder.origin or 0) if is_before else None


def _stands_alone(codec: Any, packet: Any) -> bool:
    """Under intra refresh, packets marked as key frames hold only a strip of the picture."""
    from av.video.frame import PictureType

    codec.thread_count = 1
    frames = codec.decode(packet) + codec.decode(None)
    return any(frame.pict_type == PictureType.I and not frame.is_corrupt for frame in frames)
