"""Drawing that has to wait for the records, in order: a stream's, and tracked people's."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from gpuped.devices.threads import get_threads
from gpuped.errors import InputError
from gpuped.io.drawing import Trails, draw, save_picture
from gpuped.io.formats import Record
from gpuped.io.frames import Frame
from gpuped.io.images import as_rgb
from gpuped.io.video import Decoder
from gpuped.jobs.camera import Item
from gpuped.jobs.job import Job
from gpuped.jobs.video_writer import VideoWriter, part_path


class Annotator:
    """Draws one source to `path`. A stream's frames are handed to it; a file is read again."""

    def __init__(self, job: Job, item: Item, path: Path, trails: Trails) -> None:
        self._item, self._path, self._trails = item, path, trails
        source = item.source
        self._held: deque[Frame] = deque()
        self._video: VideoWriter | None = None
        self._decoder = None
        if source.is_video and not source.is_stream:
            self._decoder = Decoder(source.name, threads=get_threads(), frame_rate=job.frame_rate)
            self._reading = iter(self._decoder)

    @property
    def has_open_part(self) -> bool:
        """An open part cannot be added to after a kill, so no position may be saved meanwhile."""
        return bool(self._video and self._decoder)

    def add(self, records: Iterable[Record], frames: Sequence[Frame], segment: int) -> None:
        """Raises `InputError` if a record's picture cannot be read."""
        self._held.extend(frames)
        source = self._item.source
        for record in records:
            if not source.is_video:
                save_picture(self._drawn(as_rgb(source.name), record), self._path)
                continue
            frame = next((f for f in self._frames() if f.number == record.frame), None)
            if frame is None:
                raise InputError(f"{source.shown}: it has no frame {record.frame} to draw")
            self._video = self._video or VideoWriter(self._video_path(segment))
            self._video.add(self._drawn(frame.pixels, record), frame, self._decoder)

    def end_segment(self, segment: int) -> None:
        video, self._video = self._video, None
        if video or self._decoder:  # an empty part replaces any that an earlier run left
            (video or VideoWriter(self._video_path(segment))).close()

    def close(self) -> None:
        if self._decoder:
            self._reading.close()
        if self._video:
            self._video.close()

    def _drawn(self, pixels: np.ndarray, record: Record) -> np.ndarray:
        if record.found.tracker_id is not None:
            time = record.time if self._item.source.is_video else self._item.offset
            self._trails.add(record.found, time or 0.0)
        return draw(pixels, record.found, trails=self._trails)

    def _video_path(self, segment: int) -> Path:
        return part_path(self._path, segment) if self._decoder else self._path

    def _frames(self) -> Iterator[Frame]:
        while self._held:
            yield self._held.popleft()
        # Not `yield from`, which would close the file when a frame has been found.
        while self._decoder and (frame := next(self._reading, None)):
            yield frame
