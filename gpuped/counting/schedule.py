"""Work out which parts of a camera's files have yet to be counted, and what each goes on from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpuped.counting.catalogue import (
    DONE,
    OWED,
    CameraFiles,
    Catalogue,
    File,
    StoredStretch,
)
from gpuped.io.start_times import LONGEST_BREAK, snapped

LONGEST_RECOUNT = 3600  # seconds of footage that are counted again, to join it to what came late
SLIVER = 0.002  # seconds: rounding, and not footage


@dataclass
class Piece:
    """A file's footage from `since` and before `until`."""

    file: File
    since: float
    until: float


@dataclass
class PlannedStretch:
    """A stretch to count. With `stored`, it goes on from that one."""

    pieces: list[Piece]
    stored: StoredStretch | None = None
    replaces: list[int] = field(default_factory=list)
    is_first: bool = False  # of its camera's in this run

    @property
    def origin(self) -> float:
        return self.stored.start if self.stored else round(self.pieces[0].since, 3)


def schedule(camera: CameraFiles, catalogue: Catalogue, options: str) -> list[PlannedStretch]:
    """Return the stretches to count, in order of time. `options` say how they will be searched.

    People are followed forwards only. So where new footage leads up to a stretch that has been
    counted, or fills a hole in it, that stretch is counted again, if its files are all still there.
    """
    for file in camera.files:
        if file.status == OWED:
            file.recording = catalogue.find(file)
    _abut(camera)
    stored, replaced = [], []
    waiting = _waiting(camera)
    for stretch in camera.stretches:
        is_wanted = stretch.options == options and _is_reopened(stretch, waiting, camera)
        # What 0.2.0 left half done cannot be gone on from.
        is_wanted |= not stretch.options and any(
            file.id and abs(file.start - stretch.start) < SLIVER for file in waiting
        )
        if is_wanted and _take_up(stretch, camera, catalogue):
            replaced.append(stretch.id)
        else:
            stored.append(stretch)
    if replaced:
        _abut(camera)
    plans = list(_plans(_pieces(_waiting(camera), stored), stored, options))
    if plans:
        plans[0].replaces, plans[0].is_first = replaced, True
    return plans


def _waiting(camera: CameraFiles) -> list[File]:
    return [file for file in camera.files if file.recording and file.status != DONE]


def _abut(camera: CameraFiles) -> None:
    """Move each file whose stated start is rounded to the very end of the file before it."""
    files = sorted(
        camera.files, key=lambda file: file.start if file.stated is None else file.stated
    )
    for place, file in enumerate(files):
        if file.status == DONE or file.stated is None:
            continue
        before = files[max(place - 4, 0) : place][::-1]
        copies = (other.start for other in before if other.stated == file.stated)
        ends = (
            other.end
            for other in before
            if snapped(file.stated, file.precision, other.end) == other.end
        )
        file.start = next(copies, next(ends, file.stated))
    camera.files.sort(key=lambda file: file.start)


def _is_reopened(stretch: StoredStretch, waiting: Sequence[File], camera: CameraFiles) -> bool:
    if stretch.end - stretch.start > LONGEST_RECOUNT:
        return False
    for file in waiting:
        is_near = file.start < stretch.end - SLIVER and file.end >= stretch.start - LONGEST_BREAK
        goes_on = file.start >= stretch.start - SLIVER and file.end >= stretch.end - SLIVER
        if is_near and not goes_on:
            done = sorted(_surely_held(other) for other in camera.files if other.status == DONE)
            new = sum(end - start for start, end in _outside(file.start, file.end, done))
            if new > min(file.length / 2, 1):
                return True
    return False


def _surely_held(file: File) -> tuple[float, float]:
    """One that was moved back to abut another may in truth follow a short file that was missing."""
    if file.stated is not None and file.start < file.stated - SLIVER:
        return min(file.stated + file.precision, file.end), file.end
    return file.start, file.end


def _take_up(stretch: StoredStretch, camera: CameraFiles, catalogue: Catalogue) -> bool:
    """Make a stretch's files wait again, if those that can be found hold all of it."""
    files = [
        one
        for one in camera.files
        if stretch.start <= one.start + one.length / 2 and one.start < stretch.end
    ]
    found = {file: recording for file in files if (recording := catalogue.find(file))}
    there = [(file.start - SLIVER, file.end + SLIVER) for file in found]
    if not found or any(next(_outside(file.start, file.end, there), None) for file in files):
        return False
    for file, recording in found.items():
        file.recording, file.status = recording, OWED
    return True


def _pieces(files: Sequence[File], stored: Sequence[StoredStretch]) -> Iterator[Piece]:
    covered, reached = [(stretch.start, stretch.end) for stretch in stored], -math.inf
    for file in files:
        new = list(_outside(file.start, file.end, covered))
        if not new:
            file.status = DONE
        is_stream = math.isinf(file.length)  # which can be read only once
        for since, until in new[: 1 if is_stream else None]:
            if until - reached > SLIVER:
                yield Piece(file, max(since, reached), until)
                reached = until


def _plans(
    pieces: Iterator[Piece], stored: Sequence[StoredStretch], options: str
) -> Iterator[PlannedStretch]:
    plan = None
    for piece in pieces:
        # Of all that ends shortly before, the latest is what it goes on from.
        near = [one for one in stored if -SLIVER <= piece.since - one.end <= LONGEST_BREAK]
        end = plan.pieces[-1].until if plan else -math.inf
        if plan and piece.since - end <= LONGEST_BREAK and not (near and near[-1].end > end):
            plan.pieces.append(piece)
            continue
        if plan:
            yield plan
        can_go_on = near and near[-1].has_state and near[-1].options == options
        plan = PlannedStretch([piece], near[-1] if can_go_on else None)
    if plan:
        yield plan


def _outside(
    start: float, end: float, covered: Sequence[tuple[float, float]]
) -> Iterator[tuple[float, float]]:
    """Yield the parts of a time that none of these covers. They are in order of their starts."""
    for since, until in covered:
        if until > start and since < end:
            if since - start > SLIVER:
                yield start, since
            start = until
    if end - start > SLIVER:
        yield start, end
