"""Pick frames that differ from all over a camera's recordings, in bounded time and memory."""

import io
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from gpuped.detectors.scene import same_shape
from gpuped.devices.threads import Item
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.io.datasets.frames import Frames
from gpuped.io.images import as_rgb
from gpuped.io.skimming import UNNUMBERED, skim
from gpuped.io.sources import Source
from gpuped.io.video import Decoder
from gpuped.stages.batch import Size

KEPT = 300  # frames
SAMPLES = 400, 2000  # the least and the most frames sampled, which goes by their size
SAMPLED_PIXELS = 2e9
MOST_FILES = 400  # of videos; each costs an opening
LARGEST = 1920 * 1088  # pixels of a frame that is kept; a larger one is reduced
THUMBNAIL_PIXELS = 160 * 120
COPY = 3e-4  # frames that differ in less than this share of their pixels are one frame
BUSY = 0.05  # and no frame is worth more for differing in more than this

Wanted = Mapping[str, Sequence[int | None]]
"""By a source's name, the numbers of its frames that may be picked; None for an image."""


class SampledFrame(NamedTuple):
    """A frame as it was read."""

    source: str
    number: int | None  # None for an image, or if it is not known
    pixels: np.ndarray  # as displayed
    stored_size: Size  # that of the pixels in which users and other tools give places


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A frame that was picked, kept as a fine JPEG."""

    place: int  # among the frames sampled
    source: str
    number: int | None
    stored_size: Size
    size: Size
    jpeg: bytes

    def read(self) -> np.ndarray:
        return np.array(Image.open(io.BytesIO(self.jpeg)))

    def reduced(self, size: Size) -> np.ndarray:
        """Return its pixels at a smaller size."""
        picture = Image.open(io.BytesIO(self.jpeg))
        picture.draft("RGB", size[::-1])
        return np.array(picture.resize(size[::-1], Image.Resampling.BILINEAR))


def size_within(size: Size, pixels: float) -> Size:
    """Return `size`, reduced if need be to hold about so many pixels."""
    shrink = min((pixels / (size[0] * size[1])) ** 0.5, 1)
    return max(round(size[0] * shrink), 1), max(round(size[1] * shrink), 1)


def pick_frames(
    sources: Sequence[Source], progress: Progress, wanted: Wanted | None = None
) -> list[Snapshot]:
    """Return up to `KEPT` frames of one size, in order."""
    first = next(_samples(sources, SAMPLES[0], wanted), None)
    if first is None:
        raise InputError("none of the footage could be read")
    shape = first.pixels.shape[:2]
    count = int(np.clip(SAMPLED_PIXELS / (shape[0] * shape[1]), *SAMPLES))
    pool = _Pool(size_within(shape, LARGEST))
    place = {source.name: index for index, source in enumerate(sources)}
    for done, sample in enumerate(_samples(sources, count, wanted, warn=True)):
        if not same_shape(shape, size := sample.pixels.shape[:2]):
            raise InputError(
                f"{sample.source} is {size[1]}×{size[0]}, but {first.source} is "
                f"{shape[1]}×{shape[0]}; give the footage of one camera at a time"
            )
        pool.add(sample)
        progress("picking frames", max(done, count * place[sample.source] // len(sources)), count)
    return pool.snapshots


class _Pool:
    """Frames in order. When it is full, the one most like a neighbour, and nearest to them, goes.

    So hours in which nothing happens, or in which someone stands still, leave only a few frames.
    """

    def __init__(self, size: Size) -> None:
        self.snapshots: list[Snapshot] = []
        self._size, self._seen = size, 0
        self._thumbnails: list[np.ndarray] = []
        self._changes: list[float] = []  # from the frame before

    def add(self, sample: SampledFrame) -> None:
        self._seen += 1
        picture = Image.fromarray(sample.pixels).resize(self._size[::-1], reducing_gap=2)
        small = picture.resize(
            size_within(self._size, THUMBNAIL_PIXELS)[::-1], Image.Resampling.BOX
        )
        thumbnail = np.asarray(small, np.int16)
        change = _change(self._thumbnails[-1], thumbnail) if self.snapshots else BUSY
        if change < COPY:
            return
        picture.save(jpeg := io.BytesIO(), "JPEG", quality=95, subsampling=0)
        self.snapshots.append(
            Snapshot(
                self._seen,
                sample.source,
                sample.number,
                sample.stored_size,
                self._size,
                jpeg.getvalue(),
            )
        )
        self._thumbnails.append(thumbnail)
        self._changes.append(change)
        if len(self.snapshots) > KEPT:
            self._drop_one()

    def _drop_one(self) -> None:
        times, changes = np.array([one.place for one in self.snapshots]), np.array(self._changes)
        worth = np.sqrt(np.minimum(changes[1:-1], changes[2:])) * (times[2:] - times[:-2])
        at = int(worth.argmin()) + 1
        del self.snapshots[at], self._thumbnails[at], self._changes[at]
        self._changes[at] = _change(self._thumbnails[at - 1], self._thumbnails[at])


def _change(before: np.ndarray, after: np.ndarray) -> float:
    """Return the share of pixels that have changed, by more than noise or light would explain."""
    difference = after - before
    difference = np.abs(difference - int(np.median(difference[::4, ::4])))
    difference = reduce(np.maximum, difference.transpose(2, 0, 1))  # far quicker than `max(axis=2)`
    least = max(5 * np.median(difference[::2, ::2]), 0.3 * after[::4, ::4].std(), 4)
    return min(float((difference > least).mean()), BUSY)


def _samples(
    sources: Sequence[Source], count: int, wanted: Wanted | None, warn: bool = False
) -> Iterator[SampledFrame]:
    """Yield about `count` frames, evenly spread. A damaged file gives what it can."""
    if wanted is not None:
        weights = [len(wanted[source.name]) for source in sources]
        count = SAMPLES[0]  # each may cost the decoding of all frames since a key frame
    else:
        videos = [source for source in sources if source.is_video]
        skipped = set(videos) - set(evenly(videos, MOST_FILES))
        sources = [source for source in sources if source not in skipped]
        weights = [source.size if videos else 1 for source in sources]
    edges = [round(count * done / max(sum(weights), 1)) for done in accumulate(weights, initial=0)]
    for source, (start, stop) in zip(sources, pairwise(edges), strict=True):
        try:
            if stop > start:
                yield from _read(source, stop - start, wanted)
        except InputError as error:
            if warn:
                logging.getLogger("gpuped").warning(f"warning: {error}")


def _read(source: Source, count: int, wanted: Wanted | None) -> Iterable[SampledFrame]:
    if not source.is_video:
        pixels = as_rgb(source.name)
        yield SampledFrame(source.name, None, pixels, pixels.shape[:2])
    elif wanted is None:
        for frame in skim(source.name, count):
            number = None if frame.number == UNNUMBERED else frame.number
            yield SampledFrame(source.name, number, frame.displayed, frame.size)
    else:
        with closing(iter(Decoder(source.name))) as start:
            frames, stored_size = Frames(Path(source.name)), next(start).size
        for number in evenly(wanted[source.name], count):
            yield SampledFrame(source.name, number, frames.read(number or 0), stored_size)


def evenly(items: Sequence[Item], count: int) -> list[Item]:
    """Return `count` of the items, or all of them if they are fewer, evenly spread."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]
