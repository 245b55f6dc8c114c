"""MOT text, beside frames or a video. Frames and pixels count from 1."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuped.errors import InputError
from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import Box, ImageLabels, Label
from gpuped.io.datasets.sequences import find_footage, frame_at, frames_of
from gpuped.io.datasets.text import is_number, naming, numbers, opening, read_text, rows

LEAST_VISIBLE = 0.25  # a person hidden more than this allows is an ignore region
LONGEST_PAUSE = 30  # frames without rows; a longer run may be one that nobody labelled
_CLASSES = (
    "pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non-motorised vehicle",
    "static person", "distractor", "occluder", "occluder on the ground", "full occluder",
    "reflection", "crowd",
)  # fmt: skip


def read(folder: Folder, sources: list[Path]) -> Iterator[ImageLabels]:
    paths = ending(sources, ".txt", ".csv")
    truths = {path for path in paths if path.stem.lower() == "gt"}
    homes = {path.parent for path in truths}
    for path in paths:
        is_named = path == folder.named and (folder.videos or path.parent.name.lower() == "gt")
        is_paired = folder.videos.knows(path.stem) and not folder.images.knows(path.stem)
        if path in truths or is_named or (is_paired and _has_labels(path, path.parent in homes)):
            yield from _annotations(folder, path)


def _has_labels(path: Path, is_beside_truth: bool) -> bool:
    """A file named after a video may also be notes on it, or a detector's results."""
    table = [fields for _, fields in rows(opening(path))]
    first = next((fields for fields in table if not is_heading(fields)), None)
    if not first:
        return not table
    return table[0][0] != "source" and not (is_beside_truth and first[1] == "-1")


class MotRow(NamedTuple):
    place: str
    frame: int  # from 0
    identity: float | None
    box: Box
    rest: list[float]  # the further columns


def read_rows(path: Path) -> Iterator[MotRow]:
    started = False
    for place, fields in rows(read_text(path)):
        if not started and is_heading(fields):
            if {"x2", "xmax", "x_max", "right"} & set(map(str.lower, fields)):
                raise InputError(f"{path}: {place}: MOT gives a width and a height, not corners")
            continue
        started = True
        with naming(path, place):
            if len(fields) < 6:
                raise ValueError("a row must hold a frame, an id, x, y, width and height")
            frame, x, y, width, height, *rest = numbers(fields[:1] + fields[2:])
            if frame < 1 or frame % 1:
                raise ValueError(f"MOT numbers its frames from 1, and this one is {frame:g}")
        box = x - 1, y - 1, x - 1 + width, y - 1 + height
        identity = float(fields[1]) if is_number(fields[1]) else None
        yield MotRow(place, int(frame) - 1, identity, box, rest)


def is_heading(fields: list[str]) -> bool:
    """Tell a title or a header from a row, even one with bad cells."""
    numeric = list(map(is_number, fields))
    return sum(numeric) < 4 and numeric[:2] != [True, True]


def _annotations(folder: Folder, path: Path) -> list[ImageLabels]:
    table = path.with_name("labels.txt")  # CVAT's own classes
    classes = tuple(read_text(table).strip().splitlines()) if table.is_file() else _CLASSES
    names = dict(enumerate(map(str.strip, classes), 1))
    footage = find_footage(folder, path)
    frames, labels = frames_of(folder, footage, first=1), defaultdict(list)
    for place, frame, _, box, rest in read_rows(path):
        frame_at(frames, frame, f"{path}: {place}", first=1)
        # MOT16 and later end a row with a flag, a class and a visibility; MOT15 with a position.
        classed = len(rest) in (2, 3) and rest[1] >= 1
        kind = (names.get(int(rest[1]), f"{rest[1]:g}"), f"{rest[1]:g}") if classed else ()
        hidden = classed and len(rest) == 3 and 0 <= rest[2] < LEAST_VISIBLE
        labels[frame].append(Label(kind, box, place, hidden or rest[:1] == [0]))
    annotations = [
        ImageLabels(path, replace(frames[number], video=str(path)), labels[number], classes=classes)
        for number in _labelled(sorted(labels), sorted(frames))
    ]
    # Images are counted with those of other formats.
    if annotations and footage not in folder.albums:
        annotations[0].notes["frames that seem unlabelled, left out"] += len(frames) - len(
            annotations
        )
    return annotations


def _labelled(with_rows: list[int], frames: list[int]) -> list[int]:
    """Add the frames that have no rows because they are empty, not because they were skipped."""
    places = np.searchsorted(frames, with_rows).tolist()
    if len(places) > 2 and np.median(np.diff(places)) > 1:
        return with_rows
    pauses = (frames[a + 1 : b] for a, b in zip([-1, *places], [*places, len(frames)], strict=True))
    return sorted(with_rows + [n for pause in pauses if len(pause) <= LONGEST_PAUSE for n in pause])
