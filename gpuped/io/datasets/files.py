"""The files under a dataset's folder, and which image a label means."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePath, PureWindowsPath

from gpuped.errors import InputError

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")


class Folder:
    """One listing of a folder and all below it, without hidden files."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[Path] = []
        seen = set()
        for folder, folders, names in os.walk(root, followlinks=True):
            seen.add(Path(folder).resolve())
            folders[:] = sorted(
                name
                for name in folders
                if not name.startswith((".", "__MACOSX"))
                and Path(folder, name).resolve() not in seen
            )
            self.files += [Path(folder, name) for name in names if not name.startswith(".")]
        self.files.sort(key=natural_order)

    def ending(self, *suffixes: str) -> list[Path]:
        """Return the files with one of these lower-case suffixes, in any case."""
        return [path for path in self.files if path.suffix.lower() in suffixes]

    @cached_property
    def images(self) -> list[Path]:
        return self.ending(*IMAGE_SUFFIXES)

    def image_for(self, label_file: Path, *names: str) -> Path:
        """Find the image that a label file means, trying each name in turn.

        Tools record paths from other machines, and images get converted, so only the stem must
        match. Among namesakes the one that shares the most folders with the label wins.
        """
        for name in filter(None, names):
            wanted = PureWindowsPath(name)  # reads both kinds of slash
            found = self._by_stem.get(wanted.stem.casefold()) or self._by_stem.get(
                wanted.name.casefold()
            )
            if not found:
                continue
            ranks = [_kinship(path, wanted, label_file) for path in found]
            best = [path for path, rank in zip(found, ranks, strict=True) if rank == max(ranks)]
            if len(best) > 1:
                raise InputError(f"{label_file}: {name} could be {best[0]} or {best[1]}")
            return best[0]
        missing = next(filter(None, names), "")
        raise InputError(f"{label_file}: its image, {missing}, is missing from {self.root}")

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        by_stem = defaultdict(list)
        for path in self.images:
            by_stem[path.stem.casefold()].append(path)
        return by_stem


def natural_order(path: PurePath) -> list[int | str]:
    """A sort key that puts frame9 before frame10."""
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def read_text(path: Path) -> str:
    """Return a label file's text. Only names can hold other than ASCII, so bad bytes pass."""
    return path.read_text("utf-8-sig", errors="replace")


def _kinship(image: Path, wanted: PurePath, label_file: Path) -> tuple[int, ...]:
    folders = set(image.parent.parts)
    hinted = {*label_file.parent.parts, *re.split(r"[_.-]", label_file.stem)}
    return (
        len(folders & set(wanted.parent.parts)),
        len(folders & hinted),
        not any(word in image.parent.name.lower() for word in ("mask", "segmentation")),
        image.suffix.lower() == wanted.suffix.lower(),
    )
