"""Turn the files, folders, globs and URLs that a user names into a list of images and videos."""

import glob
import logging
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from gpuped.errors import InputError
from gpuped.io.containers import VIDEO_SUFFIXES, is_url, shown_name
from gpuped.io.images import IMAGE_SUFFIXES, image_size

DRAWN_MARKER = ".gpuped-drawn"  # a folder that holds this file is output, and is not searched
_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True, slots=True)
class Source:
    """An image, a video or a stream; or a name that led to none, with its `problem`."""

    name: str  # a path or URL to open
    is_video: bool = False
    root: str | None = None  # the folder that was searched for it
    size: int = 0  # bytes
    modified: int = 0  # seconds
    problem: str | None = None

    @property
    def shown(self) -> str:
        return shown_name(self.name)


def find_sources(arguments: Sequence[str]) -> list[Source]:
    """List the sources in the order named. Folders go in natural order, subfolders included.

    A search skips hidden files and other suffixes, but a file that is named is always tried.
    """
    sources: list[Source] = []
    skipped: Counter[str] = Counter()
    for argument in arguments:
        if is_url(argument):
            sources.append(Source(argument, is_video=True))
        elif "://" in argument:
            scheme = argument.partition(":")[0]
            sources.append(Source(scheme, problem=f"{scheme}:// is not a kind of stream URL"))
        elif os.path.isdir(argument):  # noqa: PTH112 (Path reads "" as ".")
            sources += _search(argument, argument, [argument], skipped)
        elif _WILDCARD.search(argument) and not os.path.lexists(argument):
            pattern = os.path.expanduser(argument)  # noqa: PTH111 (Path raises for "~nobody*")
            root = Path(*takewhile(lambda part: not _WILDCARD.search(part), Path(pattern).parts))
            matches = glob.glob(pattern, recursive=True)  # noqa: PTH207 (it skips hidden files)
            sources += _search(argument, str(root), matches, skipped)
        else:
            sources.append(_file(argument, None))
    if skipped:
        kinds = ", ".join(f"{count} {suffix}" for suffix, count in skipped.most_common(5))
        logging.getLogger("gpuped").warning(f"skipped files that are not images or video: {kinds}")
    return sources


def _search(argument: str, root: str, matches: list[str], skipped: Counter[str]) -> list[Source]:
    found: dict[str, Source] = {}
    seen: set[str] = set()
    for match in sorted(matches, key=_natural):
        folders = Path(match).relative_to(root).parents[:-1]
        if any(Path(root, folder, DRAWN_MARKER).exists() for folder in folders):
            continue
        for name in _walk(match, root, seen):
            suffix = Path(name).suffix.lower()
            if suffix in IMAGE_SUFFIXES or suffix in VIDEO_SUFFIXES or Path(name).is_dir():
                found[name] = _file(name, root)
            else:
                skipped[suffix or "with no suffix"] += 1
    nothing = Source(argument, problem=f"{argument}: no images or videos were found")
    return list(found.values()) or [nothing]


def _walk(name: str, root: str, seen: set[str]) -> Iterator[str]:
    """Yield the files under `name`, and the folders that cannot be read."""
    path = Path(name)
    if not path.is_dir():
        yield name
    elif (real := os.path.realpath(path)) not in seen:  # links may form a loop
        seen.add(real)
        try:
            entries = [entry.name for entry in path.iterdir()]
        except OSError:
            yield name
            return
        if DRAWN_MARKER not in entries or path == Path(root):
            for entry in sorted(entries, key=_natural):
                if not entry.startswith("."):
                    yield from _walk(str(path / entry), root, seen)


def _file(name: str, root: str | None) -> Source:
    try:
        status = os.stat(name)  # noqa: PTH116 (Path reads "" as ".")
    except OSError as error:
        return Source(name, root=root, problem=f"{name}: {error.strerror}")
    if not stat.S_ISREG(status.st_mode):
        return Source(name, root=root, problem=f"{name}: it is not a readable file or folder")
    return Source(name, _is_video(name), root, status.st_size, int(status.st_mtime))


def _is_video(name: str) -> bool:
    suffix = Path(name).suffix.lower()
    if suffix in IMAGE_SUFFIXES or suffix in VIDEO_SUFFIXES:
        return suffix in VIDEO_SUFFIXES
    try:
        image_size(name)
    except InputError:
        return True
    return False


def _natural(name: str) -> tuple[list[str | int], str]:
    """A key under which frame2 comes before frame10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
