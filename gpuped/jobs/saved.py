"""Saved results of `gpuped detect`, as sources to track or count without detecting again."""

import math
import pickle
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gpuped.detections import Detections
from gpuped.detectors.scene import Polygon, Scene
from gpuped.errors import InputError
from gpuped.io.formats import Record
from gpuped.io.frames import Frame, Size
from gpuped.io.probing import Facts, Prefixes
from gpuped.io.sources import Source
from gpuped.io.video import Decoder
from gpuped.jobs.camera import Options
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


@dataclass
class _Clip:
    """The results of one video, or of one run of a live job on one camera."""

    source: Source
    first: "SavedFrame"
    last: "SavedFrame"
    size: Size | None = None
    extent: np.ndarray = field(default_factory=lambda: np.ones(2))  # x and y, of all its boxes
    is_tracked: bool = False
    chunks: list[int] = field(default_factory=list)  # where its rows are in the spool
    rows: list[_Row] = field(default_factory=list)  # those after them


class SavedResults:
    """Reads and checks whole files at once, into a temporary file that keeps sources apart.

    Parameters
    ----------
    options, ignore
        The rates, the heights and the places to ignore apply to the saved boxes.
    least_size : (height, width)
        Results that state no size are taken to fill a frame of at least this.
    """

    def __init__(
        self,
        names: Sequence[str],
        options: Options,
        ignore: tuple[Polygon, ...] = (),
        least_size: Size = (1, 1),
    ) -> None:
        self.paths, self._options = [Path(name) for name in names], options
        self._scene = Scene(ignore=ignore)
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (until `close`)
        self._clips: dict[int, _Clip] = {}  # by the `id` of the source, as two may be equal
        for path in self.paths:
            self._add(path)
        for clip in self._clips.values():
            if not clip.size and (frame := first_frame(clip.source.name)):
                clip.size = frame.size
            if clip.size:
                self._scene.check_size(clip.size)
            width, height = np.ceil(np.maximum(clip.extent, least_size[::-1])).astype(int).tolist()
            clip.size = clip.size or (height, width)
        self.sources = [clip.source for clip in self._clips.values()]

    def close(self) -> None:
        self._spool.close()

    def size_of(self, source: Source) -> Size:
        return self._clips[id(source)].size or (1, 1)

    def start_of(self, source: Source) -> float:
        """Return the Unix time of a live job's first frame; 0 for a recording."""
        clip = self._clips[id(source)]
        return next(self._rows(clip))[1] if clip.first.is_live else 0.0

    def facts(self, source: Source, prefixes: Prefixes) -> Facts:
        clip, times = self._clips[id(source)], [0.0]
        name = Path(source.name).name.encode(errors="surrogatepass")

        def frames() -> Iterator[bytes]:
            for _, time, _, found in self._rows(clip):
                times[:] = times[-1], time
                yield b"%s %f %s" % (name, time, found.xyxy.tobytes())

        facts = Facts.of(frames(), prefixes)
        if clip.first.is_live:
            facts.clock = self.start_of(source)
        step = times[1] - times[0] if facts.frames > 1 else 0.001
        facts.length, facts.size = times[1] + step - (facts.clock or 0), self.size_of(source)
        return facts

    def read(self, source: Source) -> Iterator[Record]:
        """Yield a source's records. They have a `tracker_id` if it was tracked before."""
        clip, fps, slot = self._clips[id(source)], self._options.fps, None
        for frame, time, size, found in self._rows(clip):
            before, slot = slot, math.floor(time * fps + 1e-4) if fps else None
            if fps and slot == before:
                continue
            height, width = size or self.size_of(source)
            if clip.is_tracked and found.tracker_id is None:
                found = replace(found, tracker_id=np.full(len(found), -1))
            yield Record(width, height, self._wanted(found, (height, width)), frame, time)

    def _add(self, path: Path) -> None:
        latest: dict[str, _Clip] = {}
        for saved in self._timed(path):
            name, frame, time = saved.source or "", saved.frame or 0, saved.time or 0.0
            clip = latest.get(name)
            runs_back = clip and (time < (clip.last.time or 0) or frame < (clip.last.frame or 0))
            if runs_back and not saved.is_live:
                raise InputError(f"{path}: the time of {name} runs back at frame {frame}")
            if not clip or runs_back:  # a source stands for its file, and has changed if that has
                source = Source(name, True, None, path.stat().st_size, path.stat().st_mtime_ns)
                clip = latest[name] = self._clips[id(source)] = _Clip(source, saved, saved)
            clip.last, clip.size = saved, clip.size or saved.size
            clip.is_tracked |= saved.found.tracker_id is not None
            if not clip.size and len(saved.found):
                clip.extent = np.maximum(clip.extent, saved.found.xyxy[:, 2:].max(axis=0))
            clip.rows.append((frame, time, saved.size, saved.found))
            if len(clip.rows) == CHUNK_FRAMES:
                clip.chunks.append(self._spool.tell())
                pickle.dump(clip.rows, self._spool)
                clip.rows = []
        if not latest:
            raise InputError(f"{path}: it has no results")

    def _timed(self, path: Path) -> Iterator["SavedFrame"]:
        from gpuped.io.datasets.saved import read_saved

        rate, counts = self._options.frame_rate, defaultdict[str, int](int)
        for saved in read_saved(path):
            if saved.format == "yolo" and not len(saved.found):  # as an empty file is read
                continue
            if saved.format == "yolo" or saved.source is None:
                raise InputError(f"{path}: it does not say which video it is of; save as .jsonl")
            if saved.frame is None:
                if not saved.lists_empty_frames:
                    raise InputError(f"{path}: it is of images, and leaves out those with nobody")
                folder = str(Path(saved.source).parent)
                saved = saved._replace(source=folder, frame=counts[folder])
                counts[folder] += 1
            if saved.time is None:
                if not rate:
                    raise InputError(f"{path}: its frames have no times; give their --frame-rate")
                saved = saved._replace(time=(saved.frame or 0) / rate)
            yield saved

    def _rows(self, clip: _Clip) -> Iterator[_Row]:
        def listed() -> Iterator[_Row]:
            for offset in clip.chunks:
                self._spool.seek(offset)
                yield from pickle.load(self._spool)
            yield from clip.rows

        if clip.first.lists_empty_frames:
            return listed()
        return _with_empty_frames(list(listed()), clip.first.is_live)

    def _wanted(self, found: Detections, size: Size) -> Detections:
        shortest, tallest = self._options.min_height, self._options.max_height
        if not (shortest or tallest or self._scene.ignore):
            return found
        heights = found.xyxy[:, 3] - found.xyxy[:, 1]
        is_in_range = ((shortest or 0) <= heights) & (heights <= (tallest or math.inf))
        return found[is_in_range & self._scene.allows(found.xyxy, size)]


def _with_empty_frames(rows: list[_Row], is_live: bool) -> Iterator[_Row]:
    """Put back the frames with nobody in them, which CSV, COCO and MOT leave out."""
    steps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(rows) if b[0] > a[0] and b[1] > a[1]]
    stride = statistics.median_low(frames for frames, _ in steps) if steps else 1
    period = statistics.median_low(seconds / frames for frames, seconds in steps) if steps else 1.0
    nobody = rows[0][3][:0]
    start = rows[0][1] - rows[0][0] * period if is_live else 0.0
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
        with suppress(InputError), closing(iter(Decoder(name, threads=1))) as frames:
            return next(frames, None)
    return None
