"""Cut a job's files into tasks that can run anywhere, in any order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuped.io.formats import Record
from gpuped.io.frames import Frame
from gpuped.io.segments import KeyFrame, segments
from gpuped.io.sources import Source

TASK_IMAGES = 32
TASK_BYTES = 4 << 20  # of image files


@dataclass(frozen=True)
class Item:
    """A source, with its place in the job and how much of it an earlier run did."""

    index: int
    source: Source
    draft: Path | None = None  # where a worker is to draw it
    segment: int = 0
    written: int = 0  # records of that segment


@dataclass(frozen=True)
class Task:
    """Some images, or one segment of one video."""

    items: tuple[Item, ...]
    segment: int = 0
    start: KeyFrame | None = None
    end: KeyFrame | None = None
    written: int = 0  # leading records that an earlier run wrote


class Step(NamedTuple):
    """Some results, all from one source. Frames count from the segment's start."""

    source: int  # its place in the job
    records: Sequence[Record] = ()
    problem: str | None = None
    segment_frames: int | None = None  # set on a segment's last step
    ends_source: bool = False
    until: float = 0.0  # the time up to which the video is done
    length: float = 0.0  # seconds in the video; 0 if unknown
    picture: np.ndarray | None = None  # the first, if a follower wants it
    frames: Sequence[Frame] = ()  # of a stream that is drawn, as it cannot be read again
    is_outage: bool = False  # a live camera was lost after these records
    dropped: int = 0  # frames of a live camera so far


def plan(items: Iterable[Item]) -> Iterator[Task]:
    """Yield the tasks that remain. They are the same whatever will run them."""
    images: list[Item] = []
    for item in items:
        full = len(images) == TASK_IMAGES or sum(i.source.size for i in images) >= TASK_BYTES
        if images and (full or item.source.is_video):
            yield Task(tuple(images))
            images = []
        if item.source.is_video:
            for number, bounds in islice(enumerate(segments(item.source.name)), item.segment, None):
                yield Task((item,), number, *bounds, item.written * (number == item.segment))
        else:
            images.append(item)
    if images:
        yield Task(tuple(images))
