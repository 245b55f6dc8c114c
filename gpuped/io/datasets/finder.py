"""Find the image or video that a label means, among files that may share its name.

Tools record paths from other machines, and images get converted, so only the stem has to match.
The folders' names then decide: a label for `cam1` means the picture in `cam1`, even if it is gone.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from gpuped.errors import InputError
from gpuped.io.datasets.names import SPLITS, is_mask, key, subject, subjects

FEW = 16  # a subject that more folders share than this does not narrow the search
_DERIVED = re.compile(r"(?:masks?|segmentation\w*|previews?|thumb\w*|visuali[sz]\w*|_vis|^vis)$")


class _Clues(NamedTuple):
    """What a label says of its picture's folder."""

    about: tuple[str, ...]  # the subjects of its own folders, then of those that it records
    recorded: tuple[str, ...]  # the last part of `about`
    hints: frozenset[str]  # from the name of a file that labels many pictures
    beside: Path | None  # the folder of a file that labels one


class _Fit(NamedTuple):
    """How well a folder suits some clues. The greater is the better."""

    is_original: bool  # it holds neither masks nor previews
    shared: int
    hinted: int
    unasked: int  # minus the number of its subjects that the clues lack
    in_order: bool
    standard: int  # how well known its name or place is
    height: int


class Finder:
    """Each search takes about the same time, however many files there are."""

    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self._files = set(files)
        self._holders: dict[str, dict[Path, list[Path]]] = defaultdict(lambda: defaultdict(list))
        self._stems: dict[Path, set[str]] = defaultdict(set)
        for path in sorted(self._files, key=str):
            self._holders[key(path.stem)][path.parent].append(path)
            self._stems[path.parent].add(key(path.stem))
        self._about = cache(lambda folder: subjects(Path(os.path.relpath(folder, root)).parts))
        self._by_subject: dict[str, list[Path]] = defaultdict(list)
        for folder in self._stems:
            for word in set(self._about(folder)) or {""}:
                self._by_subject[word].append(folder)
        self._best, self._overlap = cache(self._best_folders), cache(self._share_names)

    def __bool__(self) -> bool:
        return bool(self._files)

    def knows(self, stem: str) -> bool:
        """Return whether any file has this stem, wherever it is."""
        return key(stem) in self._holders

    def namesakes(self, stem: str) -> list[Path]:
        return [path for paths in self._holders.get(key(stem), {}).values() for path in paths]

    def find(self, source: Path, name: str) -> Path | None:
        """Find the file that the label file `source` means by `name`, with or without a suffix."""
        name = name.rpartition("?d=")[2]  # Label Studio records URLs
        return self._find(source, name) or self._find(source, unquote(name))

    def require(self, source: Path, *names: str) -> Path:
        """Find the first of `names` that is there, or raise `InputError`."""
        for name in names:
            if path := self.find(source, name):
                return path
        raise InputError(f"{source}: its image, {names[-1] or names[0]}, is missing")

    def _find(self, source: Path, name: str) -> Path | None:
        wanted = PureWindowsPath(name.strip())  # reads both kinds of slash
        stem = key(wanted.name)
        if stem not in self._holders and re.fullmatch(r"(?i)\.[a-z][a-z0-9]{1,3}", wanted.suffix):
            stem = key(wanted.stem)
        if not (holders := self._holders.get(stem)):
            return None
        if len(wanted.parts) > 1:
            exact = Path(os.path.normpath(source.parent / wanted.as_posix()))
            if exact in self._files:
                return exact
        folders = self._folders(self._clues(source, wanted, stem), holders)
        ranked = sorted(
            (_exactness(path, wanted), path) for folder in folders for path in holders[folder]
        )
        if len(ranked) > 1 and ranked[-1][0] == ranked[-2][0]:
            raise InputError(f"{source}: {name} could be {ranked[-2][1]} or {ranked[-1][1]}")
        return ranked[-1][1] if ranked else None

    def _clues(self, source: Path, wanted: PureWindowsPath, stem: str) -> _Clues:
        recorded = subjects(wanted.parts[:-1])
        about = (*self._about(source.parent), *recorded)
        if key(source.stem) == stem:
            return _Clues(about, recorded, frozenset(), source.parent)
        hint = subject(source.stem)
        return _Clues(about, recorded, frozenset({hint, *hint.split("_")}), None)

    def _folders(self, clues: _Clues, holders: dict[Path, list[Path]]) -> list[Path]:
        """Return those of the folders that hold the stem which the clues may mean."""
        best = self._best(clues)
        folders = [folder for folder in best[:FEW] if folder in holders]
        if not folders:
            folders = self._fittest(holders, clues)
            if any(self._outranks(home, folders[0], clues) for home in best[:FEW]):
                return []
        return [folder for folder in folders if not self._is_another(folder, clues)]

    def _best_folders(self, clues: _Clues) -> list[Path]:
        """Return the folders that suit the clues best, whatever files they hold."""
        words = {"", *clues.about, *clues.hints}
        groups = sorted(filter(None, map(self._by_subject.get, words)), key=len)
        rarest = [self._by_subject[word] for word in clues.about if word in self._by_subject]
        groups = [*(group for group in groups if len(group) <= FEW), *sorted(rarest, key=len)[:1]]
        return self._fittest({folder for group in groups for folder in group}, clues)

    def _fittest(self, folders: Iterable[Path], clues: _Clues) -> list[Path]:
        fits = {folder: self._fit(folder, clues) for folder in folders}
        top = max(fits.values(), default=None)
        return sorted(folder for folder, fit in fits.items() if fit == top)

    def _fit(self, folder: Path, clues: _Clues) -> _Fit:
        about, name = set(self._about(folder)), folder.name.lower()
        return _Fit(
            not any(map(_DERIVED.search, about - {*clues.recorded})),
            len(about & {*clues.about}),
            len(about & clues.hints),
            -len(about - {*clues.about} - clues.hints),
            self._about(folder) == clues.about,
            3 if name == "jpegimages" else 2 if folder == clues.beside else int(name == "images"),
            -len(folder.parts),
        )

    def _outranks(self, home: Path, other: Path, clues: _Clues) -> bool:
        """Whether the picture belongs in `home`, so that the file in `other` is only a namesake."""
        ours, theirs = self._fit(home, clues), self._fit(other, clues)
        is_named = ours.shared > theirs.shared and not ours.unasked
        return ours > theirs and (is_named or self._overlap(home, other))

    def _share_names(self, home: Path, other: Path) -> bool:
        ours, theirs = self._stems[home], self._stems[other]
        return 2 * len(ours) >= len(theirs) and not ours.isdisjoint(theirs)

    def _is_another(self, folder: Path, clues: _Clues) -> bool:
        """Whether this is `cam2` where the label says `cam1`, or `val` where it says `train`."""
        about = set(self._about(folder))
        theirs, ours = about - {*clues.about} - clues.hints, {*clues.about} - about
        return not set(map(_family, theirs)).isdisjoint(map(_family, ours))


def _family(word: str) -> str:
    """Words are of one family if both are splits, or differ in a number that is not a version."""
    return "split" if word in SPLITS else re.sub(r"(?<![v\d])\d+", "0", word)


def _exactness(path: Path, wanted: PureWindowsPath) -> tuple[bool, ...]:
    return not is_mask(path), path.name == wanted.name, key(path.suffix) == key(wanted.suffix)
