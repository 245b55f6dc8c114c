"""YOLO text: a file for each image, with a row for each object."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from gpuped.errors import InputError
from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import ImageLabels, Kind, Label, Size, attempt, picture
from gpuped.io.datasets.names import is_mask, subjects
from gpuped.io.datasets.text import is_number, naming, numbers, read_text, rows
from gpuped.io.datasets.yolo_rows import read_row

MANY_UNLABELLED = 20  # images; as many as this, and most of the set, have not been labelled yet
_NAME_LISTS = ("classes.txt", "_classes.txt", "labels.txt", "class_names.txt")

Rows = list[tuple[str, list[str]]]


class _Names(NamedTuple):
    source: Path
    names: dict[int, str]
    has_key_points: bool = False


def read(folder: Folder, sources: list[Path]) -> list[ImageLabels]:
    files = _label_files(folder, sources)
    if not files:
        return []
    fields = [row for _, table in files.values() for _, row in table]
    # FairMOT's and JDE's labels have an identity between the class and the box.
    has_ids = all(len(row) == 6 and re.fullmatch(r"-?\d+", row[1]) for row in fields)
    has_outlines = any(len(row) > 7 for row in fields)
    lone_class = {0: "person"} if all(_is_zero(row[0]) for row in fields) else {}
    names_for = cache(partial(_nearest, _name_tables(folder)))
    annotations = []
    for path, (image, table) in files.items():
        _, names, poses = names_for(path.parent) or _Names(path, {})
        annotation = ImageLabels(path, picture(image), classes=tuple(names.values()))
        for place, row in table:
            with naming(path, place):
                kind = _kind(row[0], names or lone_class)
            row = [row[0], *row[2:]] if has_ids else row
            annotation.labels.append(
                attempt(kind, place, _label, row, annotation.picture.size, has_outlines, poses)
            )
        if table and lone_class and not names:
            annotation.notes["labels of class 0, which has no name, taken as people"] += len(table)
        annotations.append(annotation)
    return annotations


def backgrounds(
    folder: Folder, annotations: Sequence[ImageLabels], unlabelled: Iterable[Path]
) -> list[ImageLabels]:
    """By YOLO's convention an image with no label file is empty, but a set may be half done."""
    images = [image for image in unlabelled if not is_mask(image)]
    is_half_done = len(images) >= max(MANY_UNLABELLED, len(annotations)) and not folder.manifests
    if is_half_done or folder.named.is_file():
        return []
    note = "images with no label file, taken as empty"
    return [ImageLabels(image, picture(image), notes=Counter([note])) for image in images]


def _label_files(folder: Folder, sources: list[Path]) -> dict[Path, tuple[Path, Rows]]:
    """Return each label file's image and rows. Other text may lie among them."""
    paths = [path for path in ending(sources, ".txt") if path.name.lower() not in _NAME_LISTS]
    tables = {path: list(rows(read_text(path))) for path in paths}
    numeric = [path for path in paths if any(map(_is_row, tables[path]))]
    homes = {path.parent for path in numeric if folder.images.knows(path.stem)}
    homes |= {path.parent for path in numeric if "labels" in path.parent.parts[-2:]}
    homes |= {path.parent for path in paths} - {path.parent for path in paths if tables[path]}
    by_image = defaultdict(list)
    for path in (path for path in paths if path.parent in homes):
        if image := folder.images.find(path, path.stem):
            by_image[image].append(path)
        elif tables[path] and _is_row(tables[path][0]):
            raise InputError(f"{path}: its image, {path.stem}, is missing")
    # A detector's results may have been saved inside the dataset. Its own folder wins.
    strays: set[Path] = set()
    for image, rivals in by_image.items():
        others = {path.parent for path in rivals if not _is_twin(path.parent, image.parent)}
        strays |= others if len(others) < len(rivals) else set()
    return {
        path: (image, tables[path])
        for image, rivals in by_image.items()
        for path in rivals
        if path.parent not in strays
    }


def _is_twin(labels: Path, images: Path) -> bool:
    return subjects(labels.parts) == subjects(images.parts)


def _is_row(row: tuple[str, list[str]]) -> bool:
    """Tell labels, even with a cell that is bad or missing, from prose and from other tables."""
    kind, *cells = row[1]
    has_class = is_number(kind) and float(kind).is_integer()
    return has_class and sum(map(is_number, cells)) >= max(3, len(cells) - 1)


def _is_zero(cell: str) -> bool:
    return is_number(cell) and float(cell) == 0


def _name_tables(folder: Folder) -> dict[Path, list[_Names]]:
    """Return the tables of class names in each folder. A `data.yaml` hides any list beside it."""
    tables = defaultdict(list)
    for each in folder.manifests:
        if each.names:
            home = folder.root if folder.chosen else each.path.parent
            tables[home].append(_Names(each.path, each.names, each.has_key_points))
    stated = set(tables)
    for path in () if folder.chosen and stated else [*folder.files, *folder.above]:
        is_list = path.name.lower() in _NAME_LISTS or path.suffix.lower() in (".names", ".labels")
        if is_list and path.parent not in stated and (lines := read_text(path).strip().split("\n")):
            pairs = [re.fullmatch(r"(\d{1,9})[\s:,]+(\D.*)", line.strip()) for line in lines]
            names = {int(pair[1]): pair[2] for pair in pairs if pair}
            names = names if all(pairs) else dict(enumerate(map(str.strip, lines)))
            if any(names.values()):
                tables[path.parent].append(_Names(path, names))
    return tables


def _nearest(tables: dict[Path, list[_Names]], labels: Path) -> _Names | None:
    """Return the names in or above a folder of labels, or else those that lie elsewhere."""
    above = next(filter(None, map(tables.get, (labels, *labels.parents))), None)
    if not tables:
        return None
    first, *others = above or [table for each in tables.values() for table in each]
    for other in others:
        if other.names != first.names:
            raise InputError(
                f"{labels}: its classes could be those of {first.source} or of {other.source}; "
                "name the data.yaml to use, or move the other file away"
            )
    return first


def _kind(cell: str, names: dict[int, str]) -> Kind:
    [number] = numbers([cell])
    if number < 0 or number % 1:
        raise ValueError("a row must hold a class number, then x, y, width and height")
    if names and number not in names:
        raise ValueError(f"class {number:g} is not among the {len(names)} that the dataset names")
    return (names[int(number)], f"{number:.0f}") if names else (f"{number:.0f}",)


def _label(
    kind: Kind, place: str, cells: list[str], size: Size, outlines: bool, poses: bool
) -> Label:
    row = read_row(numbers(cells), outlines=outlines, poses=poses)

    def in_pixels(values: Sequence[float]) -> tuple[float, ...]:
        return tuple(value * size[1 - at % 2] for at, value in enumerate(values))

    label = Label(kind, in_pixels(row.box), place)
    return replace(label, outlines=[in_pixels(row.outline)]) if row.outline else label
