"""How far a job has come, saved beside its output so that `--resume` can go on from there."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from gpuped.atomic import atomic_path
from gpuped.errors import InputError
from gpuped.io.containers import is_url
from gpuped.jobs.outputs import Outputs, parts_folder
from gpuped.jobs.results import Mark


@dataclass(frozen=True)
class Position:
    """Everything before this place is written. It is replaced whole, so Ctrl-C cannot tear it."""

    source: int = 0
    segment: int = 0  # of that source
    first_frame: int = 0  # the number of that segment's first frame
    written: int = 0  # records of that segment
    mark: Mark = Mark()  # noqa: RUF009 (it is frozen)
    records: int = 0  # this and the rest count the whole job
    people: int = 0
    problems: tuple[tuple[int, str], ...] = ()  # a source's index, and what was wrong with it


class Checkpoint:
    """A hidden file. It outlasts the job, so that resuming a finished job changes nothing."""

    def __init__(self, output: Path, layout: Outputs, model_digest: str) -> None:
        self._output, self._layout = output, layout
        job, name = layout.job, ".gpuped-resume"
        self.path = output / name if layout.in_folder else output.parent / f".{output.name}{name}"
        self._options = job.search | {
            "model": model_digest,
            "ignore": [repr(polygon) for polygon in job.ignore],
            "no_scene": not job.scene,
            "fps": job.fps,
            "format": layout.format_name,
            "draw": job.draw and os.path.relpath(job.draw, self.path.parent),
        }
        self._digest, self._digested = hashlib.sha256(), 0

    def exists(self) -> bool:
        return self.path.exists() and self._output.exists()

    def save(self, position: Position) -> None:
        """Record `position`, once the results up to it are on the disk."""
        mark = position.mark
        if mark.file:
            with Path(mark.file).open("rb+") as file:
                os.fsync(file.fileno())
            mark = replace(mark, file=os.path.relpath(mark.file, self._output))
        state = {
            "options": self._options,
            "sources": self._sources_digest(position),
            "position": asdict(replace(position, mark=mark)),
        }
        with atomic_path(self.path) as draft:
            draft.write_text(json.dumps(state))

    def load(self) -> Position:
        """Return the saved position, if going on from it would give the same results."""
        try:
            state = json.loads(self.path.read_bytes())
            saved = state["position"]
            mark = Mark(**saved["mark"])
            mark = replace(mark, file=mark.file and str(self._output / mark.file))
            problems = tuple(map(tuple, saved["problems"]))
            position = Position(**saved | {"mark": mark, "problems": problems})
            obstacle = self._obstacle(state, position)
        except (ValueError, LookupError, TypeError):
            obstacle = f"{self.path} is damaged"
        if obstacle:
            raise InputError(f"cannot resume {self._output}: {obstacle}")
        return position

    def _obstacle(self, state: dict, position: Position) -> str | None:
        for name, value in self._options.items():
            if (before := state["options"][name]) != value:
                was = (
                    ""
                    if name == "model"
                    else f" (it was {'not given' if before is None else before})"
                )
                return f"--{name.replace('_', '-')} has changed{was}"
        if state["sources"] != self._sources_digest(position):
            return "the sources that were done have changed, or others now come before them"
        if not position.mark.is_intact():
            return "its results have been changed"
        if position.written and is_url(self._layout.sources[position.source].name):
            return "a stream cannot be read twice; its results are intact, so use a new --output"
        drawn = position.segment and self._layout.drawn_path(position.source)
        if drawn and not parts_folder(drawn).is_dir():
            return f"the finished parts of {drawn} are gone"
        return None

    def _sources_digest(self, position: Position) -> str:
        """Digest the sources begun so far. Later ones may change: a camera's folder grows."""
        layout = self._layout
        begun = position.source + bool(position.segment or position.written)
        for index in range(self._digested, min(begun, len(layout.sources))):
            source = layout.sources[index]
            facts = (
                source.shown,
                source.size,
                source.modified,
                layout.stems[index],
                layout.ids[index],
            )
            self._digest.update(json.dumps(facts).encode())
            self._digested = index + 1
        return self._digest.hexdigest()


@contextmanager
def exclusive(output: Path) -> Iterator[None]:
    """Keep a second job from writing to an existing `output` at the same time."""
    if sys.platform == "win32":  # it has no advisory locks
        yield
        return
    import fcntl

    handle = os.open(output, os.O_RDONLY if output.is_dir() else os.O_RDWR)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another job is writing {output}") from None
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(handle)
