"""Run one task: decode, detect and draw."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.api.detector import Detector, check_search
from gpuped.api.videos import GPU_BATCH
from gpuped.atomic import atomic_path
from gpuped.detections import Detections
from gpuped.devices.threads import get_threads
from gpuped.errors import InputError
from gpuped.io.ahead import Ahead
from gpuped.io.containers import is_url
from gpuped.io.drawing import draw, save_picture
from gpuped.io.formats import Record
from gpuped.io.images import as_rgb
from gpuped.io.video import Decoder, in_batches
from gpuped.jobs.job import Job
from gpuped.jobs.outputs import part_path
from gpuped.jobs.tasks import Item, Step, Task

BATCH_BYTES = 32 << 20  # of decoded pixels
CPU_BATCH = 4  # at least
GIANT_PIXELS = 40_000_000
CODEC_THREADS = 4  # for a video that is not split

_giant_turn = threading.Lock()  # one at a time, so that memory does not grow with the cores


@dataclass(frozen=True)
class Worker:
    """A job's detector on one device. Several threads may run tasks on it at once."""

    job: Job
    detector: Detector

    def run(self, task: Task) -> Iterator[Step]:
        """Yield the task's results. A fault in a source is a result; any other error is raised."""
        return self._video(task) if task.items[0].source.is_video else self._images(task)

    def _images(self, task: Task) -> Iterator[Step]:
        waiting = list(reversed(task.items))
        while waiting:
            yield from self._image_batch(waiting)

    def _image_batch(self, waiting: list[Item]) -> list[Step]:
        """Take images off the end of `waiting`, up to a full batch or the first bad one."""
        items: list[Item] = []
        images: list[np.ndarray] = []
        bad: list[Step] = []
        with ExitStack() as turn:

            def check(size: tuple[int, int]) -> None:
                self._check(size)
                if size[0] * size[1] > GIANT_PIXELS:
                    turn.enter_context(_giant_turn)

            while waiting and not bad and not self._is_full(images):
                item = waiting.pop()
                try:
                    if item.source.problem:
                        raise InputError(item.source.problem)
                    images.append(as_rgb(item.source.name, check))
                    items.append(item)
                except InputError as error:
                    bad.append(Step(item.index, problem=str(error), ends_source=True))
            steps = []
            for item, image, found in zip(items, images, self._detect(images), strict=True):
                if item.drawn:
                    save_picture(draw(image, found), item.drawn)
                steps.append(Step(item.index, [Record.of(image, found)], ends_source=True))
        return steps + bad

    def _video(self, task: Task) -> Iterator[Step]:
        item, job = task.items[0], self.job
        alone = not (task.start or task.end)  # so its overlap has to come from within
        threads = min(get_threads(), CODEC_THREADS) if alone else 1
        decoder = Decoder(
            item.source.name, job.fps, job.timeout, self._check, task.start, task.end, threads
        )
        # Frames that an earlier run wrote need boxes again only to be drawn.
        seen = 0 if item.drawn else task.written
        size = 1 if is_url(decoder.source) else self._batch_size()  # live results must not wait
        batches = in_batches(islice(decoder, seen, None), size, BATCH_BYTES)
        encoder = problem = None
        with ExitStack() as stack:
            try:
                for frames in stack.enter_context(Ahead(batches, 1)) if alone else batches:
                    records = []
                    results = self._detect([frame.pixels for frame in frames])
                    for (number, time, pixels), found in zip(frames, results, strict=True):
                        if item.drawn:
                            encoder = encoder or _encoder(item.drawn, task.segment, decoder, stack)
                            encoder.write(draw(pixels, found), time)
                        if (seen := seen + 1) > task.written:
                            records.append(Record.of(pixels, found, number, time))
                    if records:
                        yield Step(item.index, records, until=time, length=decoder.length)
            except InputError as error:
                problem = str(error)
        if item.drawn and not encoder:
            part_path(item.drawn, task.segment).unlink(missing_ok=True)  # from another job
        yield Step(
            item.index, [], problem, decoder.count, not task.end, decoder.until, decoder.length
        )

    def _batch_size(self) -> int:
        return GPU_BATCH if self.detector.device.is_gpu else max(get_threads(), CPU_BATCH)

    def _is_full(self, images: list[np.ndarray]) -> bool:
        nbytes = sum(image.nbytes for image in images)
        return len(images) >= self._batch_size() or nbytes >= BATCH_BYTES

    def _check(self, size: tuple[int, int]) -> None:
        check_search(self.detector.model, size, self.detector.search(**self.job.search)[0])

    def _detect(self, images: list[np.ndarray]) -> list[Detections]:
        return self.detector.detect_batch(images, **self.job.search)


def _encoder(drawn: Path, segment: int, decoder: Decoder, stack: ExitStack) -> Any:
    """Start a segment's part of a drawn video. A stream may never end, so it has no parts."""
    from gpuped.io.encoding import Encoder

    live = is_url(decoder.source)
    path = drawn if live else part_path(drawn, segment)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not live:
        path = stack.enter_context(atomic_path(path))
    encoder = Encoder(path, decoder.size, decoder.pixel_aspect, decoder.threads)
    return stack.enter_context(closing(encoder))
