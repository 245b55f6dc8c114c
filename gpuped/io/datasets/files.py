"""The files of a dataset: where it begins, and which of them may hold labels."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from gpuped.errors import InputError
from gpuped.io.containers import VIDEO_SUFFIXES
from gpuped.io.datasets import manifest
from gpuped.io.datasets.finder import Finder
from gpuped.io.datasets.manifest import Manifest, read_manifest
from gpuped.io.datasets.names import SPLITS, subject
from gpuped.io.images import IMAGE_SUFFIXES

# Folders that keep labels apart from their images, which are then found from one level up.
_LABEL_FOLDER = re.compile(r"(?i)annotations?|gt|jsons?|xmls?|labels?(?:_\d+|_with_ids)?")
_RUNS = re.compile(
    r"/runs/(?:detect|segment|pose|obb|track|train|val)/(?:exp|predict|track|train|val)"
)
LEVELS_ABOVE = 3  # how far up a part of a dataset looks for the rest


@dataclass(frozen=True, eq=False)
class Folder:
    """One listing of a dataset's folder and all below it, without hidden files."""

    root: Path
    files: list[Path]
    named: Path  # the file or folder, `root` or below, in which to search for labels
    chosen: Manifest | None = None  # the one that the user named, if any

    @classmethod
    def around(cls, path: Path) -> "Folder":
        """List the dataset that `path` names: a folder, a label file, or a part of either side."""
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        path = Path(os.path.normpath(path.absolute()))
        if path.is_file() and path.suffix.lower() in manifest.SUFFIXES:
            chosen = read_manifest(path)
            root = _home_of(chosen) if chosen else path.parent
            return cls(root, _listing(root), root, chosen)
        if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES:
            beside = (path.with_suffix(suffix) for suffix in (".txt", ".xml", ".csv"))
            path = next(filter(Path.is_file, beside), path.parent)
        root = path if path.is_dir() else path.parent
        files = _listing(root)
        for side in (root, *root.parents)[:LEVELS_ABOVE]:
            twin = side.parent / "labels" / path.relative_to(side)
            if side.name == "images" and twin.is_dir():
                return cls(side.parent, _listing(side.parent), twin)
            if _LABEL_FOLDER.fullmatch(side.name) and not _has_pictures(files):
                return cls(side.parent, _listing(side.parent), path)
        return cls(root, files, path)

    @cached_property
    def sources(self) -> list[Path]:
        """The files to search for labels."""
        return self.files if self.named == self.root else under(self.files, self.named)

    @cached_property
    def images(self) -> Finder:
        return Finder(self.root, ending(self.files, *IMAGE_SUFFIXES))

    @cached_property
    def videos(self) -> Finder:
        return Finder(self.root, ending(self.files, *VIDEO_SUFFIXES))

    @cached_property
    def albums(self) -> dict[Path, list[Path]]:
        """The images of each folder that has any, in natural order."""
        albums = defaultdict(list)
        for image in ending(self.files, *IMAGE_SUFFIXES):
            albums[image.parent].append(image)
        return dict(albums)

    @cached_property
    def footage(self) -> dict[Path, list[Path]]:
        """The videos, and the folders of images, in or below each folder."""
        footage = defaultdict(list)
        for item in [*ending(self.files, *VIDEO_SUFFIXES), *self.albums]:
            for folder in (item, *item.parents):
                footage[folder].append(item)
        return dict(footage)

    @cached_property
    def above(self) -> list[Path]:
        """The files of the folders that `root` is a standard part of, as `train` is of its set."""
        files: list[Path] = []
        for part in (self.root, *self.root.parents)[:LEVELS_ABOVE]:
            if subject(part.name) and subject(part.name) not in SPLITS:
                break
            files += _files_in(part.parent)
        return files

    @cached_property
    def manifests(self) -> list[Manifest]:
        """The `data.yaml` files that speak of this folder, from inside it or from above."""
        if self.chosen:
            return [self.chosen]
        paths = ending([*self.files, *self.above], *manifest.SUFFIXES)
        found = list(filter(None, map(_manifest_or_none, paths)))
        for parent in () if found else self.root.parents[:LEVELS_ABOVE]:
            nearby = map(_manifest_or_none, ending(_files_in(parent), *manifest.SUFFIXES))
            found += [each for each in nearby if each and each.speaks_of(self.root)]
        standard = {each.path.parent for each in found if each.is_standard}
        return [each for each in found if each.is_standard or each.path.parent not in standard]


def _manifest_or_none(path: Path) -> Manifest | None:
    """A damaged YAML file matters only if it looks like a dataset's."""
    try:
        return read_manifest(path)
    except InputError:
        if path.stem.lower().startswith("data") or (path.parent / "labels").is_dir():
            raise
        return None


def _home_of(chosen: Manifest) -> Path:
    """Return the folder that holds a manifest's splits, which is usually its own."""
    places = [place for places in chosen.parts.values() for place in places]
    if all(place.is_relative_to(chosen.path.parent) for place in places):
        return chosen.path.parent
    home = Path(os.path.commonpath([place.parent for place in places]))
    return home.parent if home.name == "images" else home


def _listing(root: Path) -> list[Path]:
    """List a dataset without what Ultralytics saves inside it, which looks like more labels."""
    start = len(str(root))
    return [path for path in walk(root) if not _RUNS.search(path.as_posix(), start)]


def _has_pictures(files: list[Path]) -> bool:
    return bool(ending(files, *IMAGE_SUFFIXES, *VIDEO_SUFFIXES))


def _files_in(folder: Path) -> list[Path]:
    names = next(os.walk(folder), ("", [], []))[2]
    paths = (folder / name for name in sorted(names) if not name.startswith("."))
    return list(filter(os.path.isfile, paths))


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
    return sorted(filter(os.path.isfile, files), key=natural_order)


def ending(paths: Iterable[Path], *suffixes: str) -> list[Path]:
    """Return the paths with one of these lower-case suffixes, in any case."""
    return [path for path in paths if path.suffix.lower() in suffixes]


def under(paths: Iterable[Path], place: Path) -> list[Path]:
    """Return the paths that are `place` or lie below it."""
    return [path for path in paths if path.parts[: len(place.parts)] == place.parts]


def natural_order(path: PurePath | str) -> list[int | str]:
    """A key under which frame2 comes before frame10."""
    pieces = re.split("([0-9]{1,99})", str(path).replace(os.sep, "/"))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
