"""Which split each image is in: as the dataset states, or else as its files are named."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpuped.errors import InputError
from gpuped.io.datasets.files import Folder, ending, under
from gpuped.io.datasets.labels import ImageLabels
from gpuped.io.datasets.names import SPLITS, subject, subjects
from gpuped.io.datasets.text import read_text

UNSPLIT = "unsplit"  # the dataset has no splits, or says nothing of this image
UNLISTED = "unlisted"  # the dataset lists its splits in full, and this image is in none


class Statement(NamedTuple):
    """The images that a `data.yaml`, or one folder's lists, put in each split."""

    source: Path
    home: Path  # it speaks of the images in and below this folder
    images: dict[str, set[Path]]


class Splits:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        lists, manifests = {each.home: each for each in _from_lists(folder)}, {}
        for stated in _from_manifests(folder):
            for home in under(lists, stated.home):  # a data.yaml overrules the lists below it
                del lists[home]
            manifests[stated.home] = stated
        self._statements, self._manifests = lists | manifests, list(manifests.values())
        self._named = _named_splits(folder)
        stated_splits = (split for each in self._statements.values() for split in each.images)
        self.present = {*self._named.values(), *stated_splits}
        self._statement_for, self._by_path = cache(self._nearest), cache(self._outermost)

    def of(self, annotation: ImageLabels) -> set[str]:
        """Return a picture's splits. Some datasets name the same images for two."""
        return self.of_image(Path(annotation.picture.name), annotation.source, annotation.split)

    def of_image(self, image: Path, source: Path | None = None, own: str | None = None) -> set[str]:
        named = own or (source and self._by_path(source)) or self._by_path(image.parent) or UNSPLIT
        if not (statement := self._statement_for(image.parent)):
            return {named}
        if stated := {split for split, images in statement.images.items() if image in images}:
            return stated
        has_training = "train" in statement.images
        is_whole = has_training and len(statement.images) > 1
        is_taken = named in statement.images or (named == UNSPLIT and has_training)
        return {UNLISTED if is_whole or is_taken else named}

    def of_source(self, source: Path) -> set[str] | None:
        """Return the splits of what a file labels, or None if only reading it would tell."""
        named = self._by_path(source)
        if self._statements:
            with suppress(InputError):  # its reader will say what is wrong, if it holds labels
                if image := self._folder.images.find(source, source.stem):
                    return self.of_image(image, source)
            if source.suffix.lower() != ".txt":
                return None
        return {named} if named else None

    def stated_by(self, annotation: ImageLabels) -> str:
        """Say what decided a picture's split."""
        if not (statement := self._statement_for(Path(annotation.picture.name).parent)):
            return annotation.source.name if annotation.split else "its name"
        is_list = statement.source.suffix.lower() == ".txt"
        return "its lists of images" if is_list else statement.source.name

    def listed(self, splits: set[str]) -> set[Path]:
        """Return the images that a `data.yaml` puts in these splits."""
        statements = self._manifests
        return set().union(*(each.images.get(split, ()) for each in statements for split in splits))

    def _nearest(self, folder: Path) -> Statement | None:
        return next(filter(None, map(self._statements.get, (folder, *folder.parents))), None)

    def _outermost(self, path: Path) -> str | None:
        if len(path.parts) <= len(self._folder.root.parts):
            return None
        return self._by_path(path.parent) or self._named.get(path)


def _from_manifests(folder: Folder) -> Iterator[Statement]:
    seen: dict[Path, Statement] = {}
    for manifest in folder.manifests:
        images = {
            split: found
            for split, places in manifest.parts.items()
            if (found := {image for place in set(places) for image in _images_at(folder, place)})
        }
        if images:
            home = folder.root if folder.chosen else manifest.path.parent
            other = seen.setdefault(home, Statement(manifest.path, home, images))
            if other.images != images:
                raise InputError(
                    f"{other.source} and {manifest.path} give different splits; name the one to use"
                )
    yield from seen.values()


def _from_lists(folder: Folder) -> Iterator[Statement]:
    """VOC's and KITTI's `ImageSets`, and Darknet's `train.txt`."""
    statements: dict[Path, Statement] = {}
    for path in ending(folder.files, ".txt"):
        split, rest = _split_in(path.stem)
        if not split or rest or path.parent.name in ("Action", "Layout", "Segmentation"):
            continue
        if path.stem.lower() == "trainval" and path.with_stem("train").exists():
            continue
        if images := set(_images_at(folder, path)):
            homes = (parent for parent in path.parents if parent in folder.footage)
            home = next(homes, folder.root)
            statement = statements.setdefault(home, Statement(path, home, {}))
            statement.images.setdefault(split, set()).update(images)
    for statement in statements.values():
        # KITTI's test ids are those of `testing/`, and its `training/` has the same ids.
        train, val, test = (statement.images.get(name, set()) for name in ("train", "val", "test"))
        test -= {image for image in test & (train | val) if "train" in subjects(image.parts[-3:-1])}
        yield statement


def _images_at(folder: Folder, place: Path) -> Iterator[Path]:
    """Yield the images in and below a folder, or those that a file lists."""
    if place.is_dir():
        for album in folder.footage.get(place, ()):
            yield from folder.albums.get(album, ())
    elif place.suffix.lower() == ".txt":
        names = filter(str.strip, read_text(place).splitlines())
        for name in names:
            try:
                yield from filter(None, [folder.images.find(place, name)])
            except InputError:
                if not (namesakes := folder.images.namesakes(name)):
                    raise
                yield from namesakes  # a bare id, such as KITTI's, stands for every view of it


def _named_splits(folder: Folder) -> dict[Path, str]:
    """Return the folders, and the files that label many images, whose names make them splits."""
    names: dict[Path, dict[Path, str]] = defaultdict(dict)  # by parent
    for album in {path.parent for path in folder.files}:
        for path in (album, *album.parents)[: len(album.parts) - len(folder.root.parts)]:
            names[path.parent][path] = path.name
    for path in ending(folder.files, ".json", ".xml"):
        if not (folder.images.knows(path.stem) or folder.videos.knows(path.stem)):
            names[path.parent][path] = path.stem
    return dict(pair for siblings in names.values() for pair in _among(siblings.items()))


def _among(siblings: Iterable[tuple[Path, str]]) -> Iterator[tuple[Path, str]]:
    """`test` is a split. `crowd_test` or `test_half` is one only beside another split like it."""
    found = [(path, split, rest) for path, name in siblings for split, rest in [_split_in(name)]]
    by_pattern = defaultdict(set)
    for _, split, rest in found:
        if split:
            by_pattern[_pattern(rest)].add(split)
    for path, split, rest in found:
        if split and (not rest or len(by_pattern[_pattern(rest)]) > 1):
            yield path, split


def _split_in(name: str) -> tuple[str | None, str]:
    """Return the split that a name has a word for, and its other words with a `*` for that one."""
    words = re.findall(r"[^\W\d_]+|\d+", subject(name))
    words = [word for word in words if not re.fullmatch(r"(19|20)\d\d|set|dev", word)]
    splits = [word for word in words if word in SPLITS]
    if len({SPLITS[word] for word in splits}) != 1:
        return None, ""
    rest = " ".join("*" if word in splits else word for word in words)
    return SPLITS[splits[0]], "" if rest == "*" else rest


def _pattern(rest: str) -> str:
    """Names that end in their split are all alike, and like a bare `train`."""
    rest = re.sub(r" \d+", "", rest)
    return "" if rest.endswith("*") else rest
