"""Cut a camera's files into tasks that can run anywhere, in any order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from gpuped.io.segments import KeyFrame, segments
from gpuped.jobs.camera import Item

TASK_IMAGES = 32
TASK_BYTES = 4 << 20  # of image files


@dataclass(frozen=True)
class Task:
    """Some images, or one segment of one video."""

    items: tuple[Item, ...]
    segment: int = 0
    start: KeyFrame | None = None
    end: KeyFrame | None = None
    written: int = 0  # leading records that an earlier run wrote


def plan(items: Iterable[Item]) -> Iterator[Task]:
    """Yield the tasks that remain. They are the same whatever will run them."""
    images: list[Item] = []
    for item in items:
        full = len(images) == TASK_IMAGES or sum(i.source.size for i in images) >= TASK_BYTES
        if images and (full or item.source.is_video):
            yield Task(tuple(images))
            images = []
        if item.source.is_video:
            yield from _video_tasks(item)
        else:
            images.append(item)
    if images:
        yield Task(tuple(images))


def _video_tasks(item: Item) -> Iterator[Task]:
    bounds = [(None, None)] if item.is_short else segments(item.source.name)
    for number, (start, end) in islice(enumerate(bounds), item.segment, None):
        if not end or item.camera_time(end.time) > item.since:
            yield Task((item,), number, start, end, item.written * (number == item.segment))
