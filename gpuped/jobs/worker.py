"""Run one task: decode, detect and draw."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuped.api.changes import RUN_FRAMES
from gpuped.api.videos import Searcher
from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.io.containers import IdleVideos, shown_name
from gpuped.io.drawing import draw, save_picture
from gpuped.io.formats import Record
from gpuped.io.frames import Frame, Size
from gpuped.io.images import as_rgb
from gpuped.io.video import Decoder
from gpuped.jobs.films import Film, part_path
from gpuped.jobs.job import Job
from gpuped.jobs.tasks import Item, Step, Task

BATCH_BYTES = 32 << 20  # of images' decoded pixels
GIANT_PIXELS = 40_000_000

_giant_turn = threading.Lock()  # one at a time, so that memory does not grow with the cores


class Needs(NamedTuple):
    """What a job's follower needs from where the pixels are."""

    time: bool = False
    picture: bool = False
    describe: Callable[[Frame, Detections], np.ndarray] | None = None


@dataclass(frozen=True)
class Worker:
    """A job's detector on one device. Several threads may run tasks on it at once."""

    job: Job
    searcher: Searcher
    needs: Needs
    idle: IdleVideos | None = None

    def run(self, task: Task) -> Iterator[Step]:
        """Yield the task's results. A fault in a source is a result; any other error is raised."""
        return self._video(task) if task.items[0].source.is_video else self._images(task)

    def step(
        self, item: Item, frames: list[Frame], found: list[Detections], pictured: Frame | None
    ) -> Step:
        """Make a step of some frames, with the picture of one if the follower wants any."""
        describe = self.needs.describe
        records = []
        for frame, one in zip(frames, found, strict=True):
            height, width = frame.geometry.size
            appearance = describe(frame, one) if describe else None
            records.append(Record(width, height, one, frame.number, frame.time, appearance))
        return Step(
            item.index,
            records,
            until=frames[-1].time,
            picture=pictured.pixels if pictured and self.needs.picture else None,
            frames=frames if item.source.is_stream and self.job.draw else (),
        )

    def _images(self, task: Task) -> Iterator[Step]:
        waiting = list(reversed(task.items))
        while waiting:
            yield from self._image_batch(waiting)

    def _image_batch(self, waiting: list[Item]) -> list[Step]:
        """Take images off the end of `waiting`, up to a full batch or the first bad one."""
        items: list[Item] = []
        images: list[np.ndarray] = []
        bad: list[Step] = []
        wanted, nbytes = 1, 0
        with ExitStack() as turn:

            def check(size: Size) -> None:
                nonlocal wanted
                wanted = self.searcher.batch_size(size)
                if size[0] * size[1] > GIANT_PIXELS:
                    turn.enter_context(_giant_turn)

            while waiting and not bad and len(images) < wanted and nbytes < BATCH_BYTES:
                item = waiting.pop()
                try:
                    if item.source.problem:
                        raise InputError(item.source.problem)
                    images.append(as_rgb(item.source.name, check))
                    items.append(item)
                    nbytes += images[-1].nbytes
                except InputError as error:
                    bad.append(Step(item.index, problem=str(error), ends_source=True))
            found = self.searcher.detector.detect_batch(images, **self.searcher.options)
            return [*map(self._image_step, items, images, found), *bad]

    def _image_step(self, item: Item, image: np.ndarray, found: Detections) -> Step:
        if item.draft:
            save_picture(draw(image, found), item.draft)
        record = Record.of(image, found)
        if self.needs.describe:
            record = record._replace(appearance=self.needs.describe(Frame.still(image), found))
        picture = image if self.needs.picture and not item.index else None
        return Step(item.index, [record], ends_source=True, picture=picture)

    def _video(self, task: Task) -> Iterator[Step]:
        item, job = task.items[0], self.job
        decoder = Decoder(
            item.source.name,
            job.fps,
            job.timeout,
            start=task.start,
            end=task.end,
            frame_rate=job.frame_rate,
            needs_time=self.needs.time,
            idle=self.idle,
        )
        # Frames that an earlier run wrote need boxes again only to be drawn.
        seen = 0 if item.draft else task.written - task.written % RUN_FRAMES
        is_first, size, problem = not (task.segment or task.written), None, None
        with ExitStack() as stack:
            if item.draft:
                film = stack.enter_context(closing(Film(part_path(item.draft, task.segment))))
            try:
                searched = stack.enter_context(closing(self.searcher.search_video(decoder, seen)))
                for frames, found in searched:
                    if item.draft:
                        for frame, one in zip(frames, found, strict=True):
                            film.add(draw(frame.pixels, one), frame, decoder)
                    old, seen = max(task.written - seen, 0), seen + len(frames)
                    if old >= len(frames):
                        continue
                    pictured = frames[0] if is_first else None
                    if size and item.source.is_stream:
                        pictured = next((frame for frame in frames if frame.size != size), None)
                    is_first, size = False, frames[-1].size
                    step = self.step(item, frames[old:], found[old:], pictured)
                    yield step._replace(length=decoder.length)
            except InputError as error:
                problem = str(error).replace(shown_name(decoder.source), item.source.shown, 1)
        yield Step(
            item.index, [], problem, decoder.count, not task.end, decoder.until, decoder.length
        )
