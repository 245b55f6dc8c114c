"""MOT text, beside frames or a video. Frames and pixels count from 1."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuped.errors import InputError
from gpuped.io.containers import VIDEO_SUFFIXES
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.frames import Frames
from gpuped.io.datasets.labels import Box, ImageLabels, Label, picture
from gpuped.io.datasets.text import is_number, naming, numbers, read_text, rows

LEAST_VISIBLE = 0.25  # a person hidden more than this allows is an ignore region
LONGEST_PAUSE = 30  # frames without rows; a longer run may be one that nobody labelled
_CLASSES = (
    "pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non-motorised vehicle",
    "static person", "distractor", "occluder", "occluder on the ground", "full occluder",
    "reflection", "crowd",
)  # fmt: skip
_LIKE_PEOPLE = {"person on vehicle", "static person", "distractor", "reflection", "crowd"}


def read(folder: Folder) -> Iterator[ImageLabels]:
    videos = ending(folder.files, *VIDEO_SUFFIXES)
    stems = {video.stem for video in videos}
    for path in ending(folder.sources, ".txt", ".csv"):
        alone = folder.sources == [path] and (videos or path.parent.name.lower() == "gt")
        if path.stem.lower() == "gt" or path.stem in stems or alone:
            yield from _sheets(folder, path, videos)


class Row(NamedTuple):
    place: str
    frame: int  # from 0
    identity: float | None
    box: Box
    rest: list[float]  # the further columns


def read_rows(path: Path) -> Iterator[Row]:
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
        yield Row(place, int(frame) - 1, identity, box, rest)


def is_heading(fields: list[str]) -> bool:
    """Tell a title or a header from a row, even one with bad cells."""
    numeric = list(map(is_number, fields))
    return sum(numeric) < 4 and numeric[:2] != [True, True]


def _sheets(folder: Folder, path: Path, videos: list[Path]) -> Iterator[ImageLabels]:
    table = path.with_name("labels.txt")  # CVAT's own classes
    names = dict(
        enumerate(read_text(table).strip().splitlines() if table.is_file() else _CLASSES, 1)
    )
    pictures, labels = _pictures(folder, path, videos), defaultdict(list)
    for place, frame, _, box, rest in read_rows(path):
        if frame not in pictures:
            raise InputError(
                f"{path}: {place}: its image, frame {frame + 1}, is missing; "
                f"there are {len(pictures)} frames"
            )
        # MOT16 and later end a row with a flag, a class and a visibility; MOT15 with a position.
        classed = len(rest) in (2, 3) and rest[1] >= 1
        name = names.get(int(rest[1]), f"{rest[1]:g}") if classed else "pedestrian"
        hidden = classed and len(rest) == 3 and 0 <= rest[2] < LEAST_VISIBLE
        kind = (name, f"{rest[1]:g}") if classed else ()
        if name in _LIKE_PEOPLE:
            labels[frame].append(Label((), box, place, ignore=True))
        else:
            labels[frame].append(Label(kind, box, place, hidden or rest[:1] == [0], amodal=True))
    for frame in _labelled(sorted(labels), max(pictures) + 1):
        if frame in pictures:
            yield ImageLabels(
                path, replace(pictures[frame], video=str(path), frame=frame), labels[frame]
            )


def _labelled(frames: list[int], count: int) -> list[int]:
    """Add the frames that have no rows because they are empty, not because they were skipped."""
    if len(frames) > 2 and np.median(np.diff(frames)) > 1:
        return frames
    pauses = (range(a + 1, b) for a, b in zip([-1, *frames], [*frames, count], strict=True))
    return sorted(frames + [n for pause in pauses if len(pause) <= LONGEST_PAUSE for n in pause])


def _pictures(folder: Folder, path: Path, videos: list[Path]) -> dict[int, Example]:
    """Return the frames that a label file means, by their numbers from 0."""
    home = path.parent.parent if path.parent.name.lower() == "gt" else path.parent
    films = [video for video in videos if video.stem == path.stem]
    films = films or [video for video in videos if video.is_relative_to(home)]
    stills = defaultdict(list)
    for image in folder.images:
        if image.is_relative_to(home) and (digits := re.findall("[0-9]+", image.stem)):
            stills[image.parent].append((int(digits[-1]), image))
    choices = [home / "img1"] if home / "img1" in stills else films or list(stills)
    if len(choices) > 1:
        raise InputError(f"{path}: its frames could be {choices[0]} or {choices[1]}")
    if not choices:
        raise InputError(f"{path}: its video, or its folder of numbered frames, is missing")
    if choices[0] in stills:
        first = min(1, *(number for number, _ in stills[choices[0]]))
        return {number - first: picture(image) for number, image in stills[choices[0]]}
    video = Frames(choices[0])
    return {
        number: Example(str(choices[0]), video.size, partial(video.read, number))
        for number in range(video.count)
    }
