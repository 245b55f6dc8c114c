"""The cameras and files that a store knows, with those that a run adds to them."""

import os
import sqlite3
from bisect import bisect, insort
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from gpuped.counting.store import insert, storable
from gpuped.io.frames import Size
from gpuped.io.sources import find_sources
from gpuped.jobs.footage import Recording

WAITING, DONE = "waiting", "done"
OWED = "owed"  # its counts are to be made again, so every run takes it up


@dataclass(eq=False)
class File:
    """A recording's place on its camera's timeline. Times are in seconds."""

    path: str  # from the store's folder
    size: int
    modified: int
    key: str  # files with different keys are of different cameras
    family: str  # those with the same key and family are of one, and for others the view decides
    stated: float | None  # its start, as a name, a user or the container gave it
    precision: float  # of that
    start: float
    length: float
    end_stamp: float = 0.0  # this and the next three are those of `Facts`
    head: int = 0
    frames: int = 0  # 0 if it has no fingerprint
    digest: int = 0
    status: str = WAITING
    problem: str | None = None
    id: int | None = None
    recording: Recording | None = None  # if this run has it
    stored: tuple[Any, ...] = ()  # its columns as they were read

    @property
    def end(self) -> float:
        return self.start + self.length


_COLUMNS = [column.name for column in fields(File)][:-2]


class StoredStretch(NamedTuple):
    id: int
    start: float
    end: float
    options: str | None
    has_state: bool


@dataclass(eq=False)
class CameraFiles:
    """A camera as the store has it. With no `zone`, its times are seconds of one recording."""

    name: str
    zone: str | None
    given: str | None = None  # its places
    size: Size | None = None
    picture: bytes | None = None
    id: int | None = None
    files: list[File] = field(default_factory=list)  # by start
    stretches: list[StoredStretch] = field(default_factory=list)
    families: set[tuple[str, str]] = field(default_factory=set)  # each with its key

    def add(self, file: File) -> None:
        insort(self.files, file, key=_start)
        self.families.add((file.key, file.family))

    def overlapping(self, start: float, length: float) -> File | None:
        """Return a file that shares over half of this time, or half of its own, and over 1 s."""
        after = bisect(self.files, start, key=_start)
        for file in self.files[max(after - 3, 0) : after + 2]:
            shared = min(file.end, start + length) - max(file.start, start)
            is_same_start = file.stated == start
            if is_same_start or shared > max(min(file.length, length) / 2, 1):
                return file
        return None


class Catalogue:
    def __init__(self, folder: Path, db: sqlite3.Connection | None = None) -> None:
        self._folder = str(folder.absolute())
        self._relative = cache(partial(os.path.relpath, start=self._folder))
        self.cameras: list[CameraFiles] = list(_stored(db)) if db else []

    def files(self, only: str | None = None) -> Iterator[tuple[CameraFiles, File]]:
        """Yield every camera's files, or `only` those of the one with that name."""
        cameras = (camera for camera in self.cameras if only in (None, camera.name))
        return ((camera, file) for camera in cameras for file in camera.files)

    def path_of(self, name: str) -> str:
        """Spell a path as the store does, so that it does not depend on where a job is run."""
        folder, file = os.path.split(name)
        return storable(os.path.normpath(os.path.join(self._relative(folder or "."), file)))  # noqa: PTH118

    def is_there(self, file: File) -> bool:
        return Path(self._folder, file.path).exists()

    def find(self, file: File) -> Recording | None:
        """Return a file's recording: as this run has it, or else if it is where it was."""
        if file.recording or not self.is_there(file):
            return file.recording
        path = os.path.relpath(os.path.normpath(Path(self._folder, file.path)))
        recording = Recording(path, find_sources([path], quietly=True))
        is_same = (recording.size, recording.modified) == (file.size, file.modified)
        return recording if is_same else None

    def free_name(self, name: str) -> str:
        taken, name = {camera.name for camera in self.cameras}, storable(name)
        names = (f"{name} ({count})" if count > 1 else name for count in range(1, len(taken) + 2))
        return next(one for one in names if one not in taken)

    def save(self, db: sqlite3.Connection) -> None:
        """Write the cameras and files that this run has."""
        for camera in self.cameras:
            if camera.id is None:
                camera.id = insert(db, "cameras", name=camera.name)
            query = "UPDATE cameras SET name = ?, zone = ? WHERE id = ?"
            db.execute(query, (camera.name, camera.zone, camera.id))
            for file in camera.files:
                is_stream = file.recording and file.recording.sources[0].is_stream
                if (file.recording or file.id is None) and not is_stream:
                    values = {column: getattr(file, column) for column in _COLUMNS}
                    if tuple(values.values()) != file.stored:
                        file.id = insert(db, "files", camera=camera.id, **values)


def _stored(db: sqlite3.Connection) -> Iterator[CameraFiles]:
    query = "SELECT name, zone, given, height, width, picture, id FROM cameras ORDER BY id"
    files: dict[int, list[File]] = {}
    for camera, *values in db.execute(
        f"SELECT camera, {', '.join(_COLUMNS)} FROM files ORDER BY start"
    ):
        files.setdefault(camera, []).append(File(*values))
        files[camera][-1].stored = tuple(values)
    for name, zone, given, height, width, picture, row in db.execute(query).fetchall():
        stretches = db.execute(
            "SELECT id, start / 1000.0, end / 1000.0, options, state NOT NULL FROM stretches "
            "WHERE camera = ? ORDER BY start",
            (row,),
        )
        own = files.get(row, [])
        families = {(file.key, file.family) for file in own}
        size = height and (height, width)
        yield CameraFiles(
            name,
            zone,
            given,
            size,
            picture,
            row,
            own,
            list(map(StoredStretch._make, stretches)),
            families,
        )


def _start(file: File) -> float:
    return file.start
