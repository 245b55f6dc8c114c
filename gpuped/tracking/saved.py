"""Saved results of `gpuped detect`, as sources to track or count without detecting again."""

import math
import pickle
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gpuped.detections import Detections
from gpuped.detectors.scene import Scene
from gpuped.errors import InputError
from gpuped.io.formats import Record
from gpuped.io.frames import Frame
from gpuped.io.sources import Source
from gpuped.io.video import Decoder
from gpuped.jobs import Job
from gpuped.stages.batch import Size
from gpuped.tracking.identities import MEMORY

if TYPE_CHECKING:
    from gpuped.io.datasets.saved import SavedFrame

SUFFIXES = (".jsonl", ".ndjson", ".csv", ".json", ".txt")
CHUNK_FRAMES = 256
LONGEST_EMPTY = MEMORY + 2  # seconds of empty frames that are put back; by then all are forgotten

_Row = tuple[int, float, Size | None, Detections]  # frame, time, size, people


def is_saved(name: str) -> bool:
    """Return whether an argument names saved results."""
    return name.lower().endswith(SUFFIXES) and "://" not in name


def is_unix(time: float) -> bool:
    """Return whether a record's time is a live job's. No recording is 30 years long."""
    return time > 1e9


@dataclass
class _Clip:
    """What is known of one source's results."""

    path: Path
    chunks: list[int] = field(default_factory=list)  # where its frames are in the spool
    size: Size | None = None
    extent: np.ndarray = field(default_factory=lambda: np.ones(2))  # x and y, of all its boxes
    time: float = -math.inf
    is_tracked: bool = False


class SavedResults:
    """Reads and checks whole files at once, into a temporary file that keeps sources apart.

    Parameters
    ----------
    job : Job
        Its `fps`, `frame_rate`, heights and places to ignore apply to the saved boxes.
    least_size : (height, width)
        Results that state no size are taken to fill a frame of at least this.
    """

    def __init__(self, names: Sequence[str], job: Job, least_size: Size = (1, 1)) -> None:
        from gpuped.io.datasets.saved import read_saved

        self.paths, self._job = [Path(name) for name in names], job
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (until `close`)
        self._clips: dict[str, _Clip] = {}
        for path in self.paths:
            known = len(self._clips)
            for name, frames in groupby(self._timed(read_saved(path), path), _source_name):
                self._add(name, path, frames)
            if len(self._clips) == known:
                raise InputError(f"{path}: it has no results")
        for name, clip in self._clips.items():
            if not clip.size and (frame := first_frame(name)):
                clip.size = frame.size
            width, height = np.ceil(np.maximum(clip.extent, least_size[::-1])).astype(int).tolist()
            clip.size = clip.size or (height, width)

    def close(self) -> None:
        self._spool.close()

    @property
    def sources(self) -> list[Source]:
        """Each stands for its file of results: it has changed if that has."""
        facts = {path: path.stat() for path in self.paths}
        return [
            Source(name, True, None, facts[clip.path].st_size, facts[clip.path].st_mtime_ns)
            for name, clip in self._clips.items()
        ]

    def size_of(self, source: Source) -> Size:
        return self._clips[source.name].size or (1, 1)

    def read(self, source: Source) -> Iterator[Record]:
        """Yield a source's records. They have a `tracker_id` if it was tracked before."""
        clip, job, slot = self._clips[source.name], self._job, None
        for frame, time, size, found in self._frames(clip):
            before, slot = slot, math.floor(time * job.fps + 1e-4) if job.fps else None
            if job.fps and slot == before:
                continue
            height, width = size or self.size_of(source)
            if clip.is_tracked and found.tracker_id is None:
                found = replace(found, tracker_id=np.full(len(found), -1))
            yield Record(width, height, self._wanted(found, (height, width)), frame, time)

    def _timed(self, frames: Iterator["SavedFrame"], path: Path) -> Iterator["SavedFrame"]:
        rate, counts = self._job.frame_rate, defaultdict[str, int](int)
        for saved in frames:
            if saved.format == "yolo" and not len(saved.found):  # as an empty file is read
                continue
            if saved.format == "yolo" or saved.source is None:
                raise InputError(f"{path}: it does not say which video it is of; save as .jsonl")
            if saved.frame is None:
                if not saved.lists_empty_frames:
                    raise InputError(f"{path}: it is of images, and leaves out those with nobody")
                folder = str(Path(saved.source).parent)
                saved = replace(saved, source=folder, frame=counts[folder])
                counts[folder] += 1
            if saved.time is None:
                if not rate:
                    raise InputError(f"{path}: its frames have no times; give their --frame-rate")
                saved = replace(saved, time=(saved.frame or 0) / rate)
            yield saved

    def _add(self, name: str, path: Path, frames: Iterable["SavedFrame"]) -> None:
        clip = self._clips.setdefault(name, _Clip(path))
        if clip.path != path:
            raise InputError(f"{clip.path} and {path} both hold {name}; give one at a time")
        rows = _rows(iter(frames))
        while chunk := list(islice(rows, CHUNK_FRAMES)):
            for frame, time, size, found in chunk:
                if time < clip.time:
                    raise InputError(f"{path}: the time of {name} runs back at frame {frame}")
                clip.time, clip.size = time, clip.size or size
                clip.is_tracked |= found.tracker_id is not None
                if not clip.size and len(found):
                    clip.extent = np.maximum(clip.extent, found.xyxy[:, 2:].max(axis=0))
            clip.chunks.append(self._spool.tell())
            pickle.dump(chunk, self._spool)

    def _frames(self, clip: _Clip) -> Iterator[_Row]:
        for offset in clip.chunks:
            self._spool.seek(offset)
            yield from pickle.load(self._spool)

    def _wanted(self, found: Detections, size: Size) -> Detections:
        job = self._job
        if not (job.min_height or job.max_height or job.ignore):
            return found
        heights = found.xyxy[:, 3] - found.xyxy[:, 1]
        is_in_range = ((job.min_height or 0) <= heights) & (heights <= (job.max_height or math.inf))
        return found[is_in_range & Scene(ignore=job.ignore).allows(found.xyxy, size)]


def _source_name(saved: "SavedFrame") -> str:
    return saved.source or ""


def _rows(frames: Iterator["SavedFrame"]) -> Iterator[_Row]:
    first = next(frames)
    rows = ((f.frame or 0, f.time or 0.0, f.size, f.found) for f in chain([first], frames))
    return rows if first.lists_empty_frames else _with_empty_frames(sorted(rows, key=itemgetter(1)))


def _with_empty_frames(rows: list[_Row]) -> Iterator[_Row]:
    """Put back the frames with nobody in them, which CSV, COCO and MOT leave out."""
    steps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(rows) if b[0] > a[0] and b[1] > a[1]]
    stride = statistics.median_low(frames for frames, _ in steps) if steps else 1
    period = statistics.median_low(seconds / frames for frames, seconds in steps) if steps else 1.0
    nobody = rows[0][3][:0]
    start = rows[0][1] - rows[0][0] * period if is_unix(rows[0][1]) else 0.0
    last_frame, last_time = -stride, start - stride * period
    for frame, time, size, found in rows:
        missing = round((frame - last_frame) / stride) - 1
        early = range(1, min(missing, math.ceil(LONGEST_EMPTY / (stride * period))))
        for step in [*early, missing] if missing > 0 else ():
            if (moment := last_time + step * stride * period) < time:
                yield last_frame + step * stride, moment, size, nobody
        yield frame, time, size, found
        last_frame, last_time = frame, time


def first_frame(name: str) -> Frame | None:
    """Return the first frame of a video, if it is a file here and can be read."""
    if Path(name).is_file() and not is_saved(name):  # so never a URL that results name
        with suppress(InputError), closing(iter(Decoder(name))) as frames:
            return next(frames, None)
    return None
