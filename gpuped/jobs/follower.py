"""The place in a job for work that needs each source's frames in order, such as tracking."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuped.detections import Detections
from gpuped.io.drawing import draw
from gpuped.io.formats import Record
from gpuped.io.frames import Frame
from gpuped.io.sources import Source


class Follower:
    """Stands between detection, which runs anywhere in any order, and the job's results.

    Its methods are called from one thread. Files come one after another, and streams mixed. An
    image is a source with one record, which has no time. In a live job, times are Unix seconds.
    This base class passes everything on as it is.

    Attributes
    ----------
    options : mapping
        JSON values by the name of their option. A change among them stops `--resume`.
    files : tuple of str
        What it writes itself, in the folder `job.output`. The job then writes no records.
    inputs : sequence of Path
        Files that it has read, and that must not be replaced.
    gives_ids : bool
        Whether its records have a `tracker_id`.
    issued : int
        How many things, such as identities, it has given out that must never be given twice.
        A live job saves whenever this grows, before anything is written.
    describe : function or None
        Is given each frame and its people where the pixels are, in any thread or on a cluster,
        and returns a row for each person, which becomes the record's `appearance`.
    wants_picture : bool
        Whether `see` is to be called.
    """

    options: Mapping[str, Any] = {}
    files: tuple[str, ...] = ()
    inputs: Sequence[Path] = ()
    gives_ids = False
    issued = 0
    describe: Callable[[Frame, Detections], np.ndarray] | None = None
    wants_picture = False

    def begin(self, source: Source) -> None:
        """Start a source. Forget any earlier results of a file, as it has changed since."""

    def see(self, source: Source, pixels: np.ndarray) -> None:
        """Take a source's first picture, or a stream's first after a change of size, in RGB."""

    def take(self, source: Source, records: list[Record]) -> list[Record]:
        """Return the records to write, in order. Some may be held back for a later call."""
        return records

    def pause(self, source: Source) -> list[Record]:
        """A live camera is not watched from its last record until its next. Return those held."""
        return []

    def end(self, source: Source, until: float) -> list[Record]:
        """A source has ended at the time `until`. Return the records still held."""
        return []

    def paint(self, source: Source, pixels: np.ndarray, record: Record) -> np.ndarray:
        """Draw a record that it returned. They come in order."""
        return draw(pixels, record.found)

    def flush(self) -> None:
        """Write what has become known. This follows each step."""

    def save(self) -> Any:
        """Return its state as a JSON value, and make its files agree with that."""

    def restore(self, state: Any) -> None:
        """Go on from what `save` returned: to resume a job, or to add to a live one."""

    def close(self) -> None:
        """The job has ended or was stopped. This comes after the last `save`."""


class Saved(NamedTuple):
    """Results that stand in for detection."""

    paths: Sequence[Path]  # the files that hold them
    read: Callable[[Source], Iterable[Record]]
