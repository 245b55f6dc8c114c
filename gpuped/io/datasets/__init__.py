"""Labelled datasets, in the layouts that labelling tools export."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from gpuped.errors import InputError
from gpuped.io.datasets.dataset import open_dataset, short_name
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.files import ending, walk
from gpuped.io.datasets.labels import picture
from gpuped.io.images import IMAGE_SUFFIXES

__all__ = ["Data", "Example", "Location", "read_dataset", "read_datasets", "read_negatives"]

Location = str | os.PathLike[str]
Data = Location | Iterable[Location | Example]


def read_dataset(
    path: Location,
    classes: Iterable[str] | None = None,
    split: str = "all",
    *,
    drawn_on: str | None = None,
) -> list[Example]:
    """Read and check a dataset's labels. Pixels are read later, on demand.

    What was understood and what was skipped goes to the logger "gpuped", at the level INFO.

    Parameters
    ----------
    path : path
        A folder of labels with their images or videos, or one label file or `data.yaml` in it.
    classes : list of str, optional
        The names or numbers of the classes that count as people, in any case. By default those
        named "person" or "pedestrian".
    split : {"all", "train", "val", "test"}
        Which part to read, of a dataset that has parts. "val" and "test" stand in for each other.
    drawn_on : {"stored", "upright"}, optional
        How the labelling tool showed EXIF-rotated photos, where their labels leave that open.
    """
    dataset = open_dataset(Path(path), classes, split, drawn_on)
    for line in dataset.describe():
        logging.getLogger("gpuped").info("%s", line)
    return dataset.examples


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
            name = short_name(Path(item))
            examples += [replace(picture(image), dataset=name) for image in images]
        else:
            raise InputError(f"{item}: it is not a folder of images")
    return examples


def _items(data: Data) -> Iterator[Location | Example]:
    return iter([data] if isinstance(data, str | os.PathLike) else data)
