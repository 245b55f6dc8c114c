"""Labelled datasets, in the layouts that labelling tools export."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from gpuped.errors import InputError
from gpuped.io.datasets import coco, masks, mot, pascal, voc, yolo
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.files import SPLITS, Folder, ending, walk
from gpuped.io.datasets.labels import ImageLabels, picture
from gpuped.io.datasets.names import key
from gpuped.io.images import IMAGE_SUFFIXES

__all__ = ["Data", "Example", "Location", "read_dataset", "read_datasets", "read_negatives"]

Location = str | os.PathLike[str]
Data = Location | Iterable[Location | Example]

PEOPLE = ("person", "pedestrian", "persons", "pedestrians", "people")
# The more telling a format's files, the earlier it comes: any text beside an image might be YOLO.
_FORMATS = {
    "COCO JSON": coco.read,
    "VOC XML": voc.read,
    "MOT": mot.read,
    "PASCAL 1.00": pascal.read,
    "YOLO": yolo.read,
    "masks": masks.read,
}
# The parts of a dataset to try for each `split`, until one has labels.
_CHOICES: dict[str, list[set[str | None]]] = {
    "all": [],
    "train": [{"train", None}],
    "val": [{"val"}, {"test"}],
    "test": [{"test"}, {"val"}],
}


def read_dataset(
    path: Location, classes: Iterable[str] | None = None, split: str = "all"
) -> list[Example]:
    """Read and check a dataset's labels. Pixels are read later, on demand.

    Parameters
    ----------
    path : path
        A folder of COCO, VOC, YOLO, MOT, PASCAL 1.00 or mask labels with their images, or one
        label file in such a folder.
    classes : list of str, optional
        The names or numbers of the classes that count as people, in any case. By default those
        named "person" or "pedestrian".
    split : {"all", "train", "val", "test"}
        Which part to read, of a dataset that has parts. "val" and "test" stand in for each other.
    """
    path = Path(path)
    if split not in _CHOICES:
        raise InputError(f"the split must be one of {', '.join(_CHOICES)}, not {split!r}")
    folder, name = Folder.around(path), _short_name(path)
    sheets: list[ImageLabels] = []
    for choice in _CHOICES[split]:
        if sheets := _recognise(folder.part(choice)):
            if set(map(folder.split_of, folder.sources)) - choice - {None}:
                name += f" ({folder.split_of(sheets[0].source) or split})"
            break
    sheets = sheets or _recognise(folder)
    if not sheets:
        raise InputError(f"{path}: found no labels in any of these forms: {', '.join(_FORMATS)}")
    _check_once_each(sheets)
    wanted = _pick_classes(path, sheets, [classes] if isinstance(classes, str) else classes)
    return [replace(sheet.example(wanted), dataset=name) for sheet in sheets]


def read_datasets(
    data: Data, classes: Iterable[str] | None = None, split: str = "all"
) -> list[Example]:
    """Read a dataset or several, passing on any examples that are read already."""
    examples = []
    for item in _items(data):
        examples += [item] if isinstance(item, Example) else read_dataset(item, classes, split)
    return examples


def read_negatives(data: Data) -> list[Example]:
    """Return every image under a folder, or several, as an example without people."""
    examples = []
    for item in _items(data):
        if isinstance(item, Example):
            examples.append(item)
        elif images := ending(walk(Path(item).absolute()), *IMAGE_SUFFIXES):
            name = _short_name(Path(item))
            examples += [replace(picture(image), dataset=name) for image in images]
        else:
            raise InputError(f"{item}: it is not a folder of images")
    return examples


def _items(data: Data) -> Iterator[Location | Example]:
    return iter([data] if isinstance(data, str | os.PathLike) else data)


def _recognise(folder: Folder) -> list[ImageLabels]:
    """Read the first format that is there, unless another one labels some other folder."""
    sheets: list[ImageLabels] = []
    for read in _FORMATS.values():
        found = list(read(folder))
        if sheets and found:
            raise InputError(
                f"{sheets[0].source} and {found[0].source} are in different formats; "
                "name each dataset's own folder"
            )
        if found:
            sheets = found
            paths = (path for sheet in sheets for path in (sheet.source, sheet.picture.name))
            folder = folder.outside(Path(os.path.commonpath([Path(path).parent for path in paths])))
    return sheets


def _check_once_each(sheets: list[ImageLabels]) -> None:
    seen: dict[tuple[str, int | None], ImageLabels] = {}
    for sheet in sheets:
        other = seen.setdefault((sheet.picture.name, sheet.picture.frame), sheet)
        if other is not sheet:
            raise InputError(
                f"{other.source} and {sheet.source} both label {sheet.picture.name}; "
                "name one label file, or add the image that is missing"
            )


def _pick_classes(path: Path, sheets: list[ImageLabels], classes: Iterable[str] | None) -> set[str]:
    kinds = {label.kind for sheet in sheets for label in sheet.labels}
    present = {key(name) for kind in kinds for name in kind}
    wanted = [key(str(name)) for name in classes or PEOPLE]
    absent = [name for name in wanted if name not in present]
    if present and len(absent) == len(wanted) and (classes or () not in kinds):
        names = sorted({kind[0] for kind in kinds if kind})
        raise InputError(
            f"{path}: no label is of the class {' or '.join(wanted if classes else wanted[:2])}; "
            f"pick from {', '.join(names[:20])}{', ...' * (len(names) > 20)} with --classes"
        )
    if classes and present and absent:
        logging.getLogger("gpuped").warning("%s: no label is of the class %s", path, absent[0])
    return set(wanted)


def _short_name(path: Path) -> str:
    """Name a dataset without giving away where it is kept."""
    parts = path.resolve().parts
    return "/".join(
        parts[-2:] if path.is_file() or key(parts[-1]).split("-")[0] in SPLITS else parts[-1:]
    )
