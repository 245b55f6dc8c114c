"""A recording's length and fingerprint, from its packets and with no decoding."""

import zlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gpuped.errors import InputError
from gpuped.io.containers import Video, naming_faults
from gpuped.io.frames import Size
from gpuped.io.images import image_size
from gpuped.io.video import NO_TIMES, USUAL_RATE, timeline_of

STAMP_SLACK = 0.05  # seconds by which one file's timestamps may miss those of the file before
IMAGE_BYTES = 4096  # from the end of each, that stand for an image

Prefixes = Mapping[int, Container[int]]
"""The frame counts of known recordings, by their `head`."""


@dataclass
class Facts:
    """Two recordings hold the same footage if `head`, `frames` and `digest` agree.

    The digest leaves out the last frame, which a file that is being written may have in part.
    """

    head: int = 0  # the checksum of the first frame
    frames: int = 0
    digest: int = 0
    prefixes: dict[int, int] = field(default_factory=dict)  # its digest when it had fewer frames
    length: float = 0.0  # seconds
    size: Size = (0, 0)
    created: float | None = None  # Unix time, as the container states it
    clock: float | None = None  # of the first frame, if the frames' times are Unix times
    first_stamp: float = 0.0  # seconds, by the container's own timestamps
    end_stamp: float = 0.0

    @classmethod
    def of(cls, frames: Iterable[Any], prefixes: Prefixes) -> "Facts":
        """Fingerprint a recording, given some bytes for each frame."""
        facts, running = cls(), 0
        wanted: Container[int] = ()
        for facts.frames, data in enumerate(frames, 1):
            facts.digest, running = running, zlib.crc32(data, running)
            if facts.frames == 1:
                facts.head, wanted = running, prefixes.get(running, ())
            if facts.frames in wanted:
                facts.prefixes[facts.frames] = facts.digest
        return facts

    def runs_on_from(self, end_stamp: float) -> bool:
        """Return whether its timestamps go on from another file's, as a segmenter leaves them."""
        return end_stamp > 0 and abs(self.first_stamp - end_stamp) <= STAMP_SLACK


def probe_video(path: str, frame_rate: float | None, prefixes: Prefixes) -> Facts:
    """Raises `InputError` if the file has no frames, or no times."""
    import av

    stamps: list[tuple[int | None, int | None, int | None]] = []

    def packets() -> Iterator[Any]:
        with suppress(av.FFmpegError):  # decoding will report the damage
            for packet in video.packets():
                if (stamps or packet.is_keyframe) and not packet.is_discard:
                    stamps.append((packet.pts, packet.dts, packet.duration))
                yield packet

    with naming_faults(path), Video(path, quickly=True) as video:
        facts = Facts.of(packets(), prefixes)
        if not facts.frames:
            raise InputError("it has no frames")
        if not (video.has_times or frame_rate):
            raise InputError(NO_TIMES)
        facts.size, facts.created = video.size, _created(video)
        if video.has_times and stamps:
            facts.first_stamp, facts.length = _extent(video, stamps)
            facts.end_stamp = facts.first_stamp + facts.length
        else:
            facts.length = facts.frames / (frame_rate or USUAL_RATE)
    return facts


def probe_images(paths: Sequence[str], frame_rate: float, prefixes: Prefixes) -> Facts:
    """Return the same of a folder's frames."""
    facts = Facts.of(map(_ending, paths), prefixes)
    facts.length, facts.size = len(paths) / frame_rate, image_size(paths[0])
    return facts


def _extent(video: Video, stamps: list[Any]) -> tuple[float, float]:
    """Return the first stamp and the length in seconds, as a `Decoder` will find them."""
    usual = float(1 / (video.tick * (video.stream.guessed_rate or USUAL_RATE)))
    first = stamps[0][0]
    if video.clock_may_jump or video.kind == "avi" or any(pts is None for pts, *_ in stamps):
        timed = [(dts, length or usual, None) for _, dts, length in stamps]
    else:
        timed = sorted((pts, length or usual, None) for pts, _, length in stamps if pts >= first)
    timeline = timeline_of(video)
    for _ in timeline.place(timed):
        pass
    return float((first or 0) * video.tick), float(timeline.until * video.tick)


def _created(video: Video) -> float | None:
    with suppress(KeyError, ValueError):
        moment = datetime.fromisoformat(video.container.metadata["creation_time"])
        if moment.year > 2001:  # clocks that were never set say 1904, 1970, 2000 or 2001
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def _ending(path: str) -> bytes:
    with Path(path).open("rb") as file:
        file.seek(max(file.seek(0, 2) - IMAGE_BYTES, 0))
        return file.read()
