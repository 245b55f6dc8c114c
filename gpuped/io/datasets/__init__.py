"""Labelled datasets, in the layouts that labelling tools export."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from gpuped.errors import InputError
from gpuped.io.datasets import masks, mot, pascal, voc
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.files import Folder
from gpuped.io.datasets.labels import Picture, Sheet

__all__ = ["Example", "read_dataset", "read_negatives"]

PEOPLE = ("person", "pedestrian")


def read_dataset(path: str | PathLike[str], classes: Iterable[str] | None = None) -> list[Example]:
    """Read and check the labels under a folder."""
    folder = Folder(Path(path))
    wanted = {name.casefold() for name in classes or PEOPLE}
    for reader in (voc, pascal, mot, masks):
        if sheets := list(reader.read(folder)):
            return [sheet.example(wanted) for sheet in sheets]
    raise InputError(f"{path} holds no labels")


def read_negatives(folder: str | PathLike[str]) -> list[Example]:
    """Return every image under a folder as an example without people."""
    return [Sheet(path, Picture.of(path)).example(()) for path in Folder(Path(folder)).images]
