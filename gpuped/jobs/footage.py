"""What a job is given: images, videos and streams, or saved results in their place."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from gpuped.errors import InputError
from gpuped.io.formats import Record
from gpuped.io.frames import Size
from gpuped.io.images import as_rgb
from gpuped.io.probing import Facts, Prefixes, probe_images, probe_video
from gpuped.io.sources import Source, find_sources
from gpuped.io.start_times import LONGEST_BREAK, NamedTime, camera_of, snapped, times_in_names
from gpuped.io.text import counted
from gpuped.io.video import Decoder
from gpuped.jobs.job import Job
from gpuped.jobs.saved import SavedResults, first_frame, is_saved

BLANK = 96  # the grey of a scene whose video has gone


@dataclass(frozen=True)
class Recording:
    """A video, a stream, or the images of one folder."""

    name: str
    sources: Sequence[Source]

    @property
    def is_url(self) -> bool:
        return self.sources[0].is_stream or "://" in self.name

    @property
    def size(self) -> int:
        return sum(source.size for source in self.sources)

    @property
    def modified(self) -> int:
        return max(source.modified for source in self.sources)


@dataclass
class Footage:
    sources: list[Source]
    frame_rate: float | None = None
    saved: SavedResults | None = None

    @property
    def replay(self) -> Callable[[Source], Iterator[Record]] | None:
        """What cameras are to take in place of detection."""
        return self.saved.read if self.saved else None

    @property
    def paths(self) -> list[str | Path]:
        """The files that are read, and must not be replaced."""
        names = [source.name for source in self.sources if source.size]
        return [*names, *(self.saved.paths if self.saved else ())]

    @cached_property
    def recordings(self) -> list[Recording]:
        """Raises `InputError` unless all sources can be given times."""
        if self._has_images:
            return self._folders_of_frames()
        return [Recording(source.shown, [source]) for source in self.sources]

    @property
    def _has_images(self) -> bool:
        return any(not (source.is_video or source.problem) for source in self.sources)

    def probe(self, recording: Recording, prefixes: Prefixes | None = None) -> Facts:
        """Return what can be known of a recording without detection. Raises `InputError`."""
        source = recording.sources[0]
        if source.problem:
            raise InputError(source.problem)
        if self.saved:
            return self.saved.facts(source, prefixes or {})
        if source.is_video:
            return probe_video(source.name, self.frame_rate, prefixes or {})
        names = [source.name for source in recording.sources]
        return probe_images(names, self.frame_rate or 1, prefixes or {})

    def picture(self, recording: Recording) -> np.ndarray | None:
        """Return a recording's first frame in RGB, if its file is here and can be read."""
        source = recording.sources[0]
        if not source.is_video:
            return as_rgb(source.name)
        frame = first_frame(source.name)
        is_other = frame and self.saved and frame.size != self.saved.size_of(source)
        return frame.pixels if frame and not is_other else None

    def first_pixels(self, source: Source, timeout: float) -> np.ndarray:
        """Like `picture`, but also of a stream; and grey where saved results lack their video."""
        if source.is_video and not self.saved:
            with closing(iter(Decoder(source.name, timeout=timeout))) as frames:
                return next(frames).pixels
        if (pixels := self.picture(Recording(source.name, [source]))) is not None:
            return pixels
        assert self.saved
        return np.full((*self.saved.size_of(source), 3), BLANK, np.uint8)

    def clips(self, sources: Sequence[Source]) -> Iterator[list[tuple[Source, float]]]:
        """Group sources in which people walk on from one to the next. Each comes with its offset.

        Those are a folder's frames, and a recorder's files that abut.
        """
        if self._has_images:
            numbers = {s: n for one in self.recordings for n, s in enumerate(one.sources)}
            for _, frames in groupby(sources, _folder):
                yield [(source, numbers[source] / (self.frame_rate or 1)) for source in frames]
            return
        names = [source.name for source in sources]
        times = times_in_names(names, UTC, asks=False)
        cameras = [camera_of(*both) for both in zip(names, times, strict=True)]
        for _, group in groupby(zip(cameras, sources, times, strict=True), lambda row: row[0]):
            yield from self._abutting([row[1:] for row in group])

    def _abutting(
        self, files: list[tuple[Source, NamedTime | None]]
    ) -> Iterator[list[tuple[Source, float]]]:
        clip: list[tuple[Source, float]] = []
        origin, end, before = 0.0, 0.0, None
        for source, named in files:
            facts, start = None, None
            if len(files) > 1 and not source.is_stream:
                with suppress(InputError):  # the job will say why
                    facts = self.probe(Recording(source.shown, [source]))
            if facts and named:
                start = snapped(named.start, named.precision, end)
            elif facts and before and facts.runs_on_from(before.end_stamp):
                start = end
            if clip and not (before and start is not None and 0 <= start - end <= LONGEST_BREAK):
                yield clip
                clip = []
            start = start or 0.0
            origin = origin if clip else start
            clip.append((source, start - origin))
            end, before = start + (facts.length if facts else 0), facts
        yield clip

    def _folders_of_frames(self) -> list[Recording]:
        image = next(one.name for one in self.sources if not (one.is_video or one.problem))
        if not self.frame_rate:
            raise InputError(
                f"{image} is an image, and has no time; to follow people through the frames in a "
                "folder, give their --frame-rate"
            )
        if any(source.is_video for source in self.sources):
            raise InputError(f"give videos or images, not both; {image} is an image")
        if problem := next(filter(None, (source.problem for source in self.sources)), None):
            raise InputError(problem)  # or every later frame would have the wrong time
        recordings: dict[str, Recording] = {}
        for folder, group in groupby(self.sources, _folder):
            frames = list(group)
            if folder in recordings or len(set(frames)) < len(frames):
                raise InputError(f"give the frames in {folder} together, and each once")
            recordings[folder] = Recording(folder, frames)
        return list(recordings.values())


@contextmanager
def open_footage(job: Job, names: Sequence[str], least_size: Size = (1, 1)) -> Iterator[Footage]:
    """Open what is to be tracked. `least_size` is for saved results that state no size."""
    if not any(map(is_saved, names)):
        yield Footage(_without_snapshots(find_sources(names)), job.frame_rate)
        return
    if not all(map(is_saved, names)):
        raise InputError("give footage or saved results, not both")
    with closing(SavedResults(names, job, job.ignore, least_size)) as saved:
        yield Footage(saved.sources, job.frame_rate, saved)


def _folder(source: Source) -> str:
    return str(Path(source.name).parent)


def _without_snapshots(sources: list[Source]) -> list[Source]:
    """Recorders keep pictures beside their videos, and a search of the folder finds both."""
    kept = [source for source in sources if source.is_video or source.problem or not source.root]
    if len(kept) == len(sources) or not any(source.is_video for source in kept):
        return sources
    skipped = counted(len(sources) - len(kept), "image")
    logging.getLogger("gpuped").warning(f"skipped {skipped} among the videos")
    return kept
