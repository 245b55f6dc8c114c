"""Turn the files, folders, globs and URLs that a user names into a list of images and videos.

A recorder's folder holds thousands of files, for which making a `Path` is most of the cost.
"""

import errno
import glob
import logging
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from gpuped.errors import InputError
from gpuped.io import fragments
from gpuped.io.containers import STDIN, VIDEO_SUFFIXES, is_stream, shown_name
from gpuped.io.images import IMAGE_SUFFIXES, image_size
from gpuped.io.signature import is_drawing
from gpuped.io.text import natural
from gpuped.io.urls import shown_mistake

_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True, slots=True)
class Source:
    """An image, a video or a stream; or a name that led to none, with its `problem`."""

    name: str = field(repr=False)  # a path or URL to open, which may hold a password
    is_video: bool = False
    root: str | None = None  # the folder that was searched for it
    size: int = 0  # bytes
    modified: int = 0  # nanoseconds
    problem: str | None = None
    is_stream: bool = False
    shown: str = ""  # its name in results and messages; no two streams of a job share one

    def __post_init__(self) -> None:
        object.__setattr__(self, "shown", self.shown or self.name)


def video_source(name: str) -> Source:
    """Return a video or a stream that is named from Python, whatever it turns out to be."""
    return Source(name, is_video=True, is_stream=is_stream(name), shown=shown_name(name))


def find_sources(arguments: Sequence[str], quietly: bool = False) -> list[Source]:
    """List the sources in the order named. Folders go in natural order, subfolders included.

    A search skips hidden files, gpuped's drawings and other suffixes, and says so unless `quietly`.
    A file that is named is always tried.
    """
    sources: list[Source] = []
    skipped: Counter[str] = Counter()
    streams: Counter[str] = Counter()
    if arguments.count(STDIN) > 1:
        raise InputError("stdin can be read only once")
    for argument in arguments:
        if is_stream(argument):
            streams[shown := shown_name(argument)] += 1
            shown += f" ({streams[shown]})" if streams[shown] > 1 else ""
            sources.append(Source(argument, is_video=True, is_stream=True, shown=shown))
        elif os.path.isdir(argument):  # noqa: PTH112 (Path reads "" as ".")
            sources += _search(argument, argument, [argument], skipped)
        elif os.path.lexists(argument):
            sources.append(_file(argument, None))
        elif "://" in argument:
            sources.append(_missing(argument, "it is not a kind of stream URL"))
        elif _WILDCARD.search(argument):
            pattern = os.path.expanduser(argument)  # noqa: PTH111 (Path raises for "~nobody*")
            root = Path(*takewhile(lambda part: not _WILDCARD.search(part), Path(pattern).parts))
            matches = glob.glob(pattern, recursive=True)  # noqa: PTH207 (it skips hidden files)
            sources += _search(argument, str(root), matches, skipped)
        else:
            sources.append(_missing(argument, os.strerror(errno.ENOENT)))
    if any(source.name.endswith(fragments.SUFFIX) for source in sources):  # as a shell's * gives
        joined = {piece for source in sources for piece in fragments.fragments_of(source.name)}
        sources = [source for source in sources if Path(source.name) not in joined]
    if skipped and not quietly:
        kinds = ", ".join(f"{count} {kind}" for kind, count in skipped.most_common(5))
        logging.getLogger("gpuped").warning(f"skipped files that are not footage: {kinds}")
    return sources


def _search(argument: str, root: str, matches: list[str], skipped: Counter[str]) -> list[Source]:
    found: dict[str, Source] = {}
    seen: set[str] = set()
    pieces: list[Path] = []
    for match in sorted(matches, key=natural):
        for name in _walk(match, seen):
            suffix = _suffix(name)
            if (
                suffix in IMAGE_SUFFIXES
                or suffix in VIDEO_SUFFIXES
                or Path(name).is_dir()
                or fragments.fragments_of(name)
            ):
                found[name] = _file(name, root)
            else:
                pieces += [Path(name)] * (suffix == fragments.SUFFIX)
                skipped[suffix or "with no suffix"] += 1
    if pieces:
        joined = {piece for name in found for piece in fragments.fragments_of(name)}
        skipped -= Counter({fragments.SUFFIX: len(joined.intersection(pieces))})
    footage = [source for source in found.values() if source.problem or not is_drawing(source.name)]
    if 0 < len(footage) < len(found):
        skipped["drawn by gpuped"] += len(found) - len(footage)
    # Where there is nothing but drawings, they are what was meant.
    return footage or list(found.values()) or [_missing(argument, "no images or videos were found")]


def _walk(name: str, seen: set[str]) -> Iterator[str]:
    """Yield the files under `name`, and the folders that cannot be read."""
    if not os.path.isdir(name):  # noqa: PTH112
        yield name
    elif (real := os.path.realpath(name)) not in seen:  # links may form a loop
        seen.add(real)
        try:
            entries = os.listdir(name)  # noqa: PTH208
        except OSError:
            yield name
            return
        folder = os.path.join(Path(name), "").removeprefix(f".{os.sep}")  # noqa: PTH118
        for entry in sorted(entries, key=natural):
            if not entry.startswith("."):
                yield from _walk(folder + entry, seen)


def _missing(argument: str, reason: str) -> Source:
    shown = argument if os.path.lexists(argument) else shown_mistake(argument)
    return Source(shown, problem=f"{shown}: {reason}")


def _file(name: str, root: str | None) -> Source:
    try:
        status = os.stat(name)  # noqa: PTH116
    except OSError as error:
        return Source(name, root=root, problem=f"{name}: {error.strerror}")
    if not stat.S_ISREG(status.st_mode):
        return Source(name, root=root, problem=f"{name}: it is not a readable file or folder")
    parts = [status, *(piece.stat() for piece in fragments.fragments_of(name))]
    size, modified = sum(one.st_size for one in parts), max(one.st_mtime_ns for one in parts)
    return Source(name, _is_video(name), root, size, modified)


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122


def _is_video(name: str) -> bool:
    suffix = _suffix(name)
    if suffix in IMAGE_SUFFIXES or suffix in VIDEO_SUFFIXES:
        return suffix in VIDEO_SUFFIXES
    try:
        image_size(name)
    except InputError:
        return True
    return False
