"""The `data.yaml` in which a YOLO dataset states its class names and its splits."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from gpuped.io.datasets.names import SPLITS, key, subject
from gpuped.io.datasets.text import naming, read_text

SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Manifest:
    path: Path
    names: dict[int, str]
    has_key_points: bool
    parts: dict[str, list[Path]]  # each split's folders and lists of images, as far as they exist

    @property
    def is_standard(self) -> bool:
        """Whether it has one of the names that exports give it."""
        return self.path.stem.lower() in ("data", "dataset")

    def speaks_of(self, folder: Path) -> bool:
        """Whether a folder below this file is part of its dataset."""
        if self.is_standard and (not self.parts or folder.parent == self.path.parent):
            return True
        places = (place for places in self.parts.values() for place in places)
        return any(place.is_relative_to(folder) or folder.is_relative_to(place) for place in places)


def read_manifest(path: Path) -> Manifest | None:
    """Return None for a YAML file that is about something else."""
    import yaml

    text = read_text(path)
    if not re.search(r"""(?m)(?:^|[{,] ?)["']?(?:names|train)["']? ?:""", text):
        return None
    with naming(path):
        try:
            content = yaml.load(text, yaml.BaseLoader)  # only strings: a class may be called "no"
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from None
        if not isinstance(content, dict):
            return None
        names, parts = _names(content.get("names") or []), _parts(path.parent, content)
    return Manifest(path, names, "kpt_shape" in content, parts) if names or parts else None


def _names(names: Any) -> dict[int, str]:
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if isinstance(names, str) or not all(isinstance(name, str) for _, name in pairs):
        raise ValueError("its names must be a list, or a number and a name on each line")
    return {int(number): name for number, name in pairs}


def _parts(home: Path, content: dict[str, Any]) -> dict[str, list[Path]]:
    base = content["path"] if isinstance(content.get("path"), str) else ""
    parts: dict[str, list[Path]] = {}
    for name, entries in content.items():
        for entry in entries if isinstance(entries, list) else [entries]:
            is_part = key(name) in SPLITS and entry and isinstance(entry, str)
            if is_part and (place := _locate(home, base, entry)):
                parts.setdefault(SPLITS[key(name)], []).append(place)
    return parts


def _locate(home: Path, base: str, entry: str) -> Path | None:
    """Find a path that may be another machine's, or start with Roboflow's stray `../`."""
    whole = PureWindowsPath(base, entry)
    steps = [step for step in whole.parts[bool(whole.anchor) :] if step != ".."][-16:]
    # Its end may be here, but `test/images` must not shrink to another split's `images`.
    own = max(len(steps) - len(PureWindowsPath(entry).parts), 0)
    splits = [at for at, step in enumerate(steps) if at >= own and subject(step) in SPLITS]
    last = splits[-1] if splits else max(len(steps) - 1, 0)
    places = [home.joinpath(*steps[start:]) for start in range(last + 1)]
    places.append(Path(os.path.normpath(home / whole.as_posix())))
    return next(filter(os.path.exists, places), None)
