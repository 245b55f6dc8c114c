"""Drawing that has to wait for the records, in order: a stream's, and any that a follower does."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gpuped.devices.threads import get_threads
from gpuped.errors import InputError
from gpuped.io.drawing import save_picture
from gpuped.io.formats import Record
from gpuped.io.frames import Frame
from gpuped.io.images import as_rgb
from gpuped.io.sources import Source
from gpuped.io.video import Decoder
from gpuped.jobs.films import Film, part_path
from gpuped.jobs.follower import Follower
from gpuped.jobs.job import Job


class Painter:
    """Draws one source to `path`. A stream's frames are handed to it; a file is read again."""

    def __init__(self, job: Job, source: Source, path: Path, follower: Follower) -> None:
        self._source, self._path, self._follower = source, path, follower
        self._held: deque[Frame] = deque()
        self._film: Film | None = None
        self._decoder = None
        if source.is_video and not source.is_stream:
            self._decoder = Decoder(source.name, threads=get_threads(), frame_rate=job.frame_rate)
            self._reading = iter(self._decoder)

    @property
    def has_open_part(self) -> bool:
        """An open part cannot be added to after a kill, so no position may be saved meanwhile."""
        return bool(self._film and self._decoder)

    def paint(self, records: Iterable[Record], frames: Sequence[Frame], segment: int) -> None:
        """Raises `InputError` if a record's picture cannot be read."""
        self._held.extend(frames)
        source, paint = self._source, self._follower.paint
        for record in records:
            if not source.is_video:
                save_picture(paint(source, as_rgb(source.name), record), self._path)
                continue
            frame = next((f for f in self._frames() if f.number == record.frame), None)
            if frame is None:
                raise InputError(f"{source.shown}: it has no frame {record.frame} to draw")
            self._film = self._film or Film(self._film_path(segment))
            self._film.add(paint(source, frame.pixels, record), frame, self._decoder)

    def end_segment(self, segment: int) -> None:
        film, self._film = self._film, None
        if film or self._decoder:  # an empty part replaces any that an earlier run left
            (film or Film(self._film_path(segment))).close()

    def close(self) -> None:
        if self._decoder:
            self._reading.close()
        if self._film:
            self._film.close()

    def _film_path(self, segment: int) -> Path:
        return part_path(self._path, segment) if self._decoder else self._path

    def _frames(self) -> Iterator[Frame]:
        while self._held:
            yield self._held.popleft()
        # Not `yield from`, which would close the file when a frame has been found.
        while self._decoder and (frame := next(self._reading, None)):
            yield frame
