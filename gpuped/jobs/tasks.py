"""Cut a job into tasks that can run anywhere, in any order."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from pathlib import Path

from gpuped.io.containers import is_url
from gpuped.io.formats import Record
from gpuped.io.segments import KeyFrame, cuts
from gpuped.io.sources import Source
from gpuped.jobs.checkpoint import Position
from gpuped.jobs.outputs import Outputs

TASK_IMAGES = 32
TASK_BYTES = 4 << 20  # of image files


@dataclass(frozen=True)
class Item:
    """A source, with its place in the job and the file to draw for it."""

    index: int
    source: Source
    drawn: Path | None


@dataclass(frozen=True)
class Task:
    """Some images, or one segment of one video."""

    items: tuple[Item, ...]
    segment: int = 0
    start: KeyFrame | None = None
    end: KeyFrame | None = None
    written: int = 0  # leading records that an earlier run wrote


@dataclass(frozen=True)
class Step:
    """Some of a task's results, all from one source. Frames count from the segment's start."""

    index: int
    records: list[Record] = field(default_factory=list)
    problem: str | None = None
    segment_frames: int | None = None  # set on a segment's last step
    ends_source: bool = False
    until: float = 0.0  # seconds of the video that are done
    length: float = 0.0  # seconds in the video; 0 if unknown


def plan(layout: Outputs, position: Position) -> Iterator[Task]:
    """Yield the tasks after `position`. They are the same whatever will run them."""
    images: list[Item] = []
    for index in range(position.source, len(layout.sources)):
        item = Item(index, layout.sources[index], layout.drawn_path(index))
        full = len(images) == TASK_IMAGES or sum(i.source.size for i in images) >= TASK_BYTES
        if images and (full or item.source.is_video):
            yield Task(tuple(images))
            images = []
        if item.source.is_video:
            yield from _segments(item, position if index == position.source else Position())
        else:
            images.append(item)
    if images:
        yield Task(tuple(images))


def _segments(item: Item, position: Position) -> Iterator[Task]:
    keys = () if is_url(item.source.name) else cuts(item.source.name)
    spans = enumerate(pairwise(chain([None], keys, [None])))
    for number, (start, end) in islice(spans, position.segment, None):
        yield Task((item,), number, start, end, position.written * (number == position.segment))
