"""The one rule for what may be replaced: only what this job wrote, or what `--overwrite` covers,
and never an input. It is applied before the long work that makes a result.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gpuped.errors import InputError

IN_PROGRESS = -1  # the `last_change` of a file that the job has begun and not finished


@dataclass(frozen=True)
class Rights:
    """What one job may replace."""

    overwrite: bool
    inputs: Iterable[str | os.PathLike[str]] = ()
    own: Mapping[Path, int] = field(
        default_factory=dict
    )  # the `last_change` that it left each with
    advice: str = "name another file, or replace it with --overwrite"

    def check(self, path: Path) -> None:
        """Refuse to write a file, or a folder of files, where that would destroy something."""
        if not os.path.lexists(path):
            return
        if _identity(path) in self._inputs:
            raise InputError(f"{path} is an input, and is never replaced; write elsewhere")
        if self.overwrite or self.own.get(path) == IN_PROGRESS:
            return
        if path not in self.own:
            raise InputError(f"{path} exists; {self.advice}")
        if self.own[path] != last_change(path):
            raise InputError(f"{path} has been changed since this job wrote it; {self.advice}")

    @cached_property
    def _inputs(self) -> set[tuple[int, int] | None]:
        return set(map(_identity, self.inputs)) - {None}


def check_target(
    path: Path, overwrite: bool, inputs: Iterable[str | os.PathLike[str]] = ()
) -> None:
    """Apply the rule to a command's one result, and refuse a file that could not be made."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file; name the file to write")
    Rights(overwrite, inputs).check(path)
    home = next(folder for folder in path.absolute().parents if folder.exists())
    if not (home.is_dir() and os.access(home, os.W_OK | os.X_OK)):
        raise InputError(f"cannot write {path}: {home} is not a writable folder")


@contextmanager
def exclusive(output: Path | None) -> Iterator[None]:
    """Keep a second job from writing to an existing `output` at the same time."""
    if sys.platform == "win32" or not (output and (output.is_dir() or output.is_file())):
        yield  # Windows has no advisory locks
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


def last_change(path: Path) -> int | None:
    """Return when a file, or the newest in a folder, was written; None if there is none."""
    try:
        files = list(path.iterdir()) if path.is_dir() else [path]
        return max((file.lstat().st_mtime_ns for file in files), default=0)
    except OSError:
        return None


def _identity(name: str | os.PathLike[str]) -> tuple[int, int] | None:
    """What a file is, however it is spelled or linked."""
    try:
        status = Path(name).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
