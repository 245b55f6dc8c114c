"""The files of a dataset: which may hold labels, and which image a label means."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath, PureWindowsPath

from gpuped.errors import InputError
from gpuped.io.containers import VIDEO_SUFFIXES
from gpuped.io.datasets.names import key
from gpuped.io.datasets.text import read_text
from gpuped.io.images import IMAGE_SUFFIXES

SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
# Folders that keep labels apart from their images, which are then found from one level up.
_LABEL_FOLDERS = ("annotation", "annotations", "gt", "labels")


@dataclass(frozen=True)
class Folder:
    """One listing of a dataset's folder and all below it, without hidden files."""

    root: Path
    files: list[Path]
    accepts: Callable[[Path], bool]  # which of them to search for labels

    @classmethod
    def around(cls, path: Path) -> "Folder":
        """List the dataset that `path` names: a folder, a label file, or a part of either side."""
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        path = Path(os.path.normpath(path.absolute()))
        if path.suffix.lower() in VIDEO_SUFFIXES and path.with_suffix(".txt").is_file():
            path = path.with_suffix(".txt")
        elif path.suffix.lower() in (".yaml", ".yml", *VIDEO_SUFFIXES):
            path = path.parent
        root = path if path.is_dir() else path.parent
        for side in (root, root.parent):
            twin = side.parent / "labels" / path.relative_to(side)
            if side.name == "images" and twin.is_dir():
                return cls.around(twin)
            if side.name.lower() in _LABEL_FOLDERS and not ending(walk(root), *IMAGE_SUFFIXES):
                root = side.parent
                break
        return cls(root, walk(root), lambda file: file.is_relative_to(path))

    def _where(self, wanted: Callable[[Path], bool]) -> "Folder":
        return replace(self, accepts=lambda file: self.accepts(file) and wanted(file))

    @cached_property
    def sources(self) -> list[Path]:
        return list(filter(self.accepts, self.files))

    def part(self, splits: set[str | None]) -> "Folder":
        """Narrow the sources to those of these splits."""
        return self._where(lambda source: self.split_of(source) in splits)

    def outside(self, folder: Path) -> "Folder":
        """Narrow the sources to those that are not under `folder`."""
        return self._where(lambda source: not source.is_relative_to(folder))

    def split_of(self, source: Path) -> str | None:
        """Return "train", "val" or "test" if a label file's path or a list of names says so."""
        relative = source.relative_to(self.root)
        named = relative if source.suffix.lower() == ".json" else relative.parent
        for word in re.findall("[a-z]+", str(named).lower()):
            if word in SPLITS:
                return SPLITS[word]
        return self._listed.get(key(source.stem))

    @cached_property
    def images(self) -> list[Path]:
        return ending(self.files, *IMAGE_SUFFIXES)

    def find_image(self, source: Path, name: str) -> Path | None:
        """Find the image that a label file means by `name`, with or without a suffix.

        Tools record paths from other machines, and images get converted, so only the stem must
        match. Among namesakes the one that shares the most folders with the label wins.
        """
        wanted = PureWindowsPath(name)  # reads both kinds of slash
        found = self._by_stem.get(key(wanted.name)) or self._by_stem.get(key(wanted.stem), [])
        if len(found) < 2:
            return next(iter(found), None)
        ranked = sorted(((_kinship(path, wanted, source), path) for path in found), reverse=True)
        if ranked[0][0] == ranked[1][0]:
            raise InputError(f"{source}: {name} could be {ranked[1][1]} or {ranked[0][1]}")
        return ranked[0][1]

    def image_for(self, source: Path, *names: str) -> Path:
        """Find the first of `names` that is there, or raise `InputError`."""
        for name in names:
            if image := self.find_image(source, name):
                return image
        raise InputError(f"{source}: its image, {names[-1] or names[0]}, is missing")

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        by_stem = defaultdict(list)
        for path in self.images:
            by_stem[key(path.stem)].append(path)
        return by_stem

    @cached_property
    def _listed(self) -> dict[str, str]:
        """The splits that VOC's `ImageSets` and Darknet's `train.txt` give, by stem."""
        return {
            key(name.stem if name.suffix.lower() in IMAGE_SUFFIXES else name.name): split
            for path in ending(self.files, ".txt")
            if (split := SPLITS.get(path.stem.lower()))
            and path.parent.name not in ("Action", "Layout", "Segmentation")
            for name in map(PureWindowsPath, map(str.strip, read_text(path).splitlines()))
        }


def walk(root: Path) -> list[Path]:
    """List the regular files under `root` in natural order, following each link once."""
    files, seen = [], set()
    for folder, folders, names in os.walk(root, followlinks=True):
        if Path(folder).resolve() in seen:
            folders.clear()
            continue
        seen.add(Path(folder).resolve())
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(filter(Path.is_file, files), key=_natural_order)


def ending(paths: Iterable[Path], *suffixes: str) -> list[Path]:
    """Return the paths with one of these lower-case suffixes, in any case."""
    return [path for path in paths if path.suffix.lower() in suffixes]


def is_mask(image: Path) -> bool:
    folder = image.parent.name.lower(), image.parent.parent.name.lower()
    return (
        image.stem.lower().endswith(("_mask", "-mask"))
        or folder[0].endswith(("masks", "mask", "segmentationobject", "segmentationclass"))
        or (folder[1] == "masks" and folder[0] in SPLITS)
    )


def _natural_order(path: PurePath) -> list[int | str]:
    pieces = re.split("([0-9]+)", path.as_posix())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _kinship(image: Path, wanted: PurePath, source: Path) -> tuple[int, ...]:
    folders = set(image.parent.parts)
    return (
        not is_mask(image),
        len(folders & {*wanted.parent.parts, *source.parent.parts, *source.stem.split("_")}),
        image.name == wanted.name,
        image.suffix.lower() == wanted.suffix.lower(),
        -len(image.parts),
    )
