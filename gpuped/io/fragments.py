"""A recorder's `init.mp4` and the `.m4s` fragments beside it, read as one file."""

import io
import re
from bisect import bisect
from itertools import accumulate
from pathlib import Path
from typing import Any

from gpuped.io.text import natural

SUFFIX = ".m4s"
_INIT = re.compile(r"(.*?)init(?:ialization)?(.*)\.(?:mp4|m4s)", re.IGNORECASE)


def fragments_of(name: str) -> list[Path]:
    """Return the fragments that follow an initialisation file, in order; none for any other."""
    found = "init" in name.lower() and _INIT.fullmatch(Path(name).name)
    if not found or not (path := Path(name)).is_file():
        return []
    fragments = [one for one in path.parent.glob(f"[!.]*{SUFFIX}") if not _INIT.fullmatch(one.name)]
    # Where a folder holds several streams, as in DASH, the names say which belong together.
    words = [word for part in found.groups() if (word := part.strip("-_."))]
    own = [one for one in fragments if all(word in one.name for word in words)]
    is_alone = sum(bool(_INIT.fullmatch(one.name)) for one in path.parent.iterdir()) == 1
    return sorted(fragments if is_alone else own, key=lambda one: natural(one.name))


class Joined(io.RawIOBase):
    """Files end to end. Only one is open at a time, as there may be thousands."""

    def __init__(self, paths: list[Path]) -> None:
        self._paths, self._place = paths, 0
        self._starts = [*accumulate((path.stat().st_size for path in paths), initial=0)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._starts[-1])[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        index = bisect(self._starts, self._place) - 1
        if index == len(self._paths):
            return 0
        with self._paths[index].open("rb", buffering=0) as file:
            file.seek(self._place - self._starts[index])
            count = file.readinto(memoryview(buffer)[: self._starts[index + 1] - self._place]) or 0
        self._place += count
        return count
