"""KITTI text: a class name, three measures of the view, a box's corners from 0, then its 3-D pose.

The object benchmark has a file for each image. The tracking benchmark has one for each sequence,
whose rows start with a frame from 0 and an identity.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import ImageLabels, Kind, Label, attempt, picture
from gpuped.io.datasets.sequences import find_footage, frame_at, frames_of
from gpuped.io.datasets.text import is_number, numbers, opening, read_text, rows

COLUMNS = (8, 15, 16)  # without the pose; with it; and with a score


def read(folder: Folder, sources: list[Path]) -> Iterator[ImageLabels]:
    paths = ending(sources, ".txt")
    starts = {path: next(rows(opening(path)), ("", []))[1] for path in paths}
    homes = {path.parent for path in paths if _is_object(starts[path])}
    for path in paths:
        start = starts[path]
        if _is_object(start[2:]) and all(map(is_number, start[:2])):
            yield from _sequence(folder, path)
        elif _is_object(start) or (path.parent in homes and folder.images.knows(path.stem)):
            image = folder.images.require(path, path.stem)
            labels = [_object(place, fields) for place, fields in rows(read_text(path))]
            yield ImageLabels(path, picture(image), labels)


def _is_object(fields: list[str]) -> bool:
    name, values = _name_and_values(fields)
    is_calibration = name.endswith(":") or name.startswith(("R_rect", "Tr_"))
    return (
        bool(name)
        and not is_calibration
        and 1 + len(values) in COLUMNS
        and all(map(is_number, values))
    )


def _name_and_values(fields: list[str]) -> tuple[str, list[str]]:
    """Some exporters leave the spaces in a name such as `traffic light`."""
    words = next((at for at, field in enumerate(fields) if is_number(field)), len(fields))
    return " ".join(fields[:words]), fields[words:]


def _object(place: str, fields: list[str]) -> Label:
    name, values = _name_and_values(fields)
    if not name:
        return Label((), None, place, fault="a KITTI row must start with its class's name")
    return attempt((name,), place, _label, values)


def _label(kind: Kind, place: str, values: list[str]) -> Label:
    if 1 + len(values) not in COLUMNS:
        raise ValueError(f"a KITTI row has 15 columns, and this one has {1 + len(values)}")
    return Label(kind, tuple(numbers(values[3:7])), place)


def _sequence(folder: Folder, path: Path) -> Iterator[ImageLabels]:
    named = [
        album for album in folder.footage.get(path.parent.parent, ()) if album.name == path.stem
    ]
    # `image_02` is the left camera, which is the one that was labelled, and sorts first.
    frames = frames_of(folder, named[0] if named else find_footage(folder, path), first=0)
    labels = defaultdict(list)
    for place, fields in rows(read_text(path)):
        number = int(fields[0]) if fields[0].isdecimal() and len(fields[0]) < 12 else -1
        frame_at(frames, number, f"{path}: {place}", first=0)
        labels[number].append(_object(place, fields[2:]))
    for number, frame in frames.items():
        yield ImageLabels(path, frame, labels[number])
