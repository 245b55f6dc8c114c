"""What `gpuped track` and `gpuped count` are given: videos, or saved results in their place."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from gpuped.errors import InputError
from gpuped.io.frames import Size
from gpuped.io.sources import Source, find_sources
from gpuped.io.text import counted
from gpuped.jobs import Job, Saved
from gpuped.tracking.saved import SavedResults, is_saved


@dataclass
class Footage:
    job: Job
    sources: list[Source]
    saved: SavedResults | None

    @property
    def replay(self) -> Saved | None:
        """What the job is to take in place of detection."""
        return Saved(self.saved.paths, self.saved.read) if self.saved else None


@contextmanager
def open_footage(job: Job, names: Sequence[str], least_size: Size = (1, 1)) -> Iterator[Footage]:
    """`least_size` is for saved results that state no size."""
    if not any(map(is_saved, names)):
        yield Footage(job, _without_snapshots(find_sources(names)), None)
        return
    if not all(map(is_saved, names)):
        raise InputError("give footage or saved results, not both")
    with closing(SavedResults(names, job, least_size)) as saved:
        yield Footage(job, saved.sources, saved)


def _without_snapshots(sources: list[Source]) -> list[Source]:
    """Recorders keep pictures beside their videos, and a search of the folder finds both."""
    kept = [source for source in sources if source.is_video or source.problem or not source.root]
    if len(kept) == len(sources) or not any(source.is_video for source in kept):
        return sources
    skipped = counted(len(sources) - len(kept), "image")
    logging.getLogger("gpuped").warning(f"skipped {skipped} among the videos")
    return kept
