"""Frames from all over a video file, in a time that does not depend on its length."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from gpuped.io.containers import Video, naming_faults
from gpuped.io.frames import Colours, Frame, Geometry
from gpuped.io.video import USUAL_RATE, Decoder

STEP = 10  # frames that may be decoded for each one that is taken
LONGEST_BURST = 5  # frames taken from one key frame on
USUAL_PIXELS_PER_BYTE = 100  # to guess how many frames a file holds, if it does not say
UNNUMBERED = -1


def skim(path: str, count: int) -> Iterator[Frame]:
    """Yield up to about `count` frames, evenly spread and in order.

    A short video is decoded whole. In a long one they are found by seeking, so their numbers are
    `UNNUMBERED`, and damage is passed over.
    """
    with naming_faults(path), Video(path) as video:
        frames = video.length * (video.stream.guessed_rate or USUAL_RATE)
        pixels = max(video.size[0] * video.size[1], 1)
        frames = frames or Path(path).stat().st_size * USUAL_PIXELS_PER_BYTE / pixels
        if frames > STEP * count:
            yield from _by_seeking(video, count)
            return
    step = max(math.ceil(frames / count), 1)
    with closing(iter(Decoder(path))) as decoded:
        yield from islice(decoded, 0, 2 * STEP * count, step)  # the header may understate it


def _by_seeking(video: Video, count: int) -> Iterator[Frame]:
    """Where key frames are fewer than `count`, those after them make up the number."""
    import av

    latest, owed = None, 0
    for index in range(count):
        owed = min(owed + 1, LONGEST_BURST)
        with suppress(av.FFmpegError):
            _seek(video, (index + 0.5) / count)
            packets = video.packets()
            key = next((packet for packet in packets if packet.is_keyframe), None)
            if key is None or (key.pos, key.pts) == latest:
                continue
            latest, wanted, owed = (key.pos, key.pts), owed, 0
            run = (frame for some in ([key], packets) for p in some for frame in p.decode())
            for decoded in islice(run, 0, (wanted - 1) * STEP + 1, STEP):
                if not decoded.is_corrupt:
                    size = decoded.height, decoded.width
                    geometry = Geometry.of(decoded, size, video.pixel_aspect())
                    yield Frame(UNNUMBERED, math.nan, decoded, geometry, Colours.of(decoded))


def _seek(video: Video, share: float) -> None:
    container = video.container
    if video.length and not video.clock_may_jump:
        container.seek((container.start_time or 0) + int(share * video.length * 1e6))
    else:
        container.seek(int(share * container.size), unsupported_byte_offset=True)
