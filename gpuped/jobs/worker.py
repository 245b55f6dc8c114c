"""Run one task: decode, detect and draw. Only this and `search` touch a job's pixels."""

import threading
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

import numpy as np

from gpuped.api.changes import RUN_FRAMES
from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.io.containers import IdleVideos, shown_name
from gpuped.io.drawing import draw, save_picture
from gpuped.io.formats import Record
from gpuped.io.frames import Frame, Size
from gpuped.io.images import as_rgb
from gpuped.io.nvdec import decoding_card
from gpuped.io.privacy import pixelated
from gpuped.io.video import Decoder
from gpuped.jobs.camera import Item, Needs, Options, Update
from gpuped.jobs.search import Searcher
from gpuped.jobs.tasks import Task
from gpuped.jobs.video_writer import VideoWriter, part_path
from gpuped.tracking.appearance import describe_yuv

if TYPE_CHECKING:
    from gpuped.api.detector import Detector

BATCH_BYTES = 32 << 20  # of images' decoded pixels
GIANT_PIXELS = 40_000_000
THUMBNAILS_PER_SECOND = 5
THUMBNAIL_SIDE = 64  # about so many samples, along the longer side

_giant_turn = threading.Lock()  # one at a time, so that memory does not grow with the cores


def thumbnail_slot(time: float) -> int:
    """The first frame in each of these slots of a camera's time has a thumbnail."""
    return round(time * 1000) * THUMBNAILS_PER_SECOND // 1000


class Worker:
    """Searches one task, or one live camera, on one device."""

    def __init__(
        self, detector: "Detector", options: Options, needs: Needs, idle: IdleVideos | None = None
    ) -> None:
        self.searcher, self.options = Searcher(detector, options.search), options
        self.card = decoding_card(options.decoder, detector.device)
        self._needs, self._idle = needs, idle
        self._size: Size | None = None  # of the latest frame
        self._slot: int | None = None
        self._is_later_segment = False

    def run(self, task: Task) -> Generator[Update, None, None]:
        """Yield the task's results. A fault in a source is a result; any other error is raised."""
        if task.items[0].source.is_video:
            yield from self._video(task)
            return
        waiting = list(reversed(task.items))
        while waiting:
            yield from self._image_batch(waiting)

    def update(self, item: Item, frames: Sequence[Frame], found: Sequence[Detections]) -> Update:
        """Make an update of the next frames, with what is needed of their pixels."""
        needs, records = self._needs, list[Record]()
        update = Update(item, records, frames if needs.frames else (), until=frames[-1].time)
        for frame, one in zip(frames, found, strict=True):
            height, width = size = frame.geometry.size
            appearance = describe_yuv(frame.planes, one.xyxy) if needs.appearance else None
            thumbnail = self._thumbnail(item, frame) if needs.thumbnails else None
            records.append(
                Record(width, height, one, frame.number, frame.time, appearance, thumbnail)
            )
            if item.wants_picture and not self._is_later_segment and size != self._size:
                # A live camera's picture is stored though nobody asked to keep pictures of people.
                hidden = one.xyxy if item.source.is_stream else one.xyxy[:0]
                update.picture, self._size = pixelated(frame.pixels, hidden), size
        return update

    def _thumbnail(self, item: Item, frame: Frame) -> np.ndarray | None:
        before, self._slot = self._slot, thumbnail_slot(item.camera_time(frame.time))
        return None if self._slot == before else frame.thumbnail(THUMBNAIL_SIDE)

    def _image_batch(self, waiting: list[Item]) -> list[Update]:
        """Take images off the end of `waiting`, up to a full batch or the first bad one."""
        items: list[Item] = []
        images: list[np.ndarray] = []
        bad: list[Update] = []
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
                    bad.append(Update(item, problem=str(error), ends_source=True))
            found = self.searcher.detector.detect_batch(images, **self.searcher.options)
            return [*map(self._image_update, items, images, found), *bad]

    def _image_update(self, item: Item, image: np.ndarray, found: Detections) -> Update:
        if item.draft:
            save_picture(draw(image, found), item.draft)
        if not self._needs.appearance:
            return Update(item, [Record.of(image, found)], ends_source=True)
        frame = Frame.still(image)
        frame.time = 0.0
        update = self.update(item, [frame], [found])
        update.records = [update.records[0]._replace(frame=None, time=None)]
        update.ends_source = True
        return update

    def _video(self, task: Task) -> Generator[Update, None, None]:
        item, options = task.items[0], self.options
        self._is_later_segment = task.segment > 0
        decoder = Decoder(
            item.source.name,
            options.fps,
            options.timeout,
            start=task.start,
            end=task.end,
            frame_rate=options.frame_rate,
            needs_time=self._needs.appearance,
            offset=item.offset,
            idle=self._idle,
            is_short=item.is_short,
            card=self.card,
        )
        # Frames that an earlier run wrote need boxes again only to be drawn.
        seen = 0 if item.draft else task.written - task.written % RUN_FRAMES
        is_partial, problem = item.since > -np.inf or item.until < np.inf, None
        with ExitStack() as stack:
            if item.draft:
                path = part_path(item.draft, task.segment)
                video = stack.enter_context(closing(VideoWriter(path)))
            try:
                searched = self.searcher.search_video(decoder, seen)
                for frames, found in stack.enter_context(closing(searched)):
                    if item.draft:
                        for frame, one in zip(frames, found, strict=True):
                            video.add(draw(frame.pixels, one), frame, decoder)
                    wanted = slice(max(task.written - seen, 0), None)
                    seen += len(frames)
                    if is_partial:
                        times = [item.camera_time(frame.time) for frame in frames]
                        wanted = slice(*np.searchsorted(times, (item.since, item.until)))
                    if frames[wanted]:
                        update = self.update(item, frames[wanted], found[wanted])
                        update.length = decoder.length
                        yield update
            except InputError as error:
                problem = str(error).replace(shown_name(decoder.source), item.source.shown, 1)
        yield Update(
            item,
            problem=problem,
            segment_frames=decoder.count,
            ends_source=not task.end,
            until=decoder.until,
            length=decoder.length,
        )
