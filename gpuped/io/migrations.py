"""How the fields of a model file of each released format version become those of the next."""

from collections.abc import Callable
from typing import Any

Values = dict[str, Any]
"""A model's settings and arrays, by dotted name."""

# Version 1 had one window, and at most one judge. The first prefix that fits a name is replaced.
_ONE_WINDOW = {
    "windows.groups": "first.channels.groups",
    "windows.levels_per_octave": "first.levels_per_octave",
    "windows.": "first.proposers.0.window.",
    "trees.": "first.proposers.0.trees.",
    "boxes.": "first.proposers.0.boxes.",
    "overlap.": "first.overlap.",
}
_ONE_JUDGE = {f"first.{old}": new for old, new in _ONE_WINDOW.items()} | {
    "rescorer.windows.groups": "judges.0.channels.groups",
    "rescorer.windows.": "judges.0.window.",
    "rescorer.": "judges.0.scorer.",
    "blend.": "judges.0.blend.",
    "overlap.": "judges.0.overlap.",
}


def _to_two_stages(method: str, values: Values) -> Values:
    if method == "cascade":
        return _renamed(values, _ONE_WINDOW) | {"first.proposers": 1}
    if method not in ("hot-haar", "fused"):
        return values
    implied = {"first.proposers": 1, "judges": 1, "judges.0.blend.svm": 4096.0}
    provenance = values["provenance"] | {"built_on": [values["first.provenance"]]}
    return implied | _renamed(values, _ONE_JUDGE) | {"provenance": provenance}


def _renamed(values: Values, prefixes: dict[str, str]) -> Values:
    def rename(name: str) -> str:
        old = next(filter(name.startswith, prefixes), None)
        return name if old is None else prefixes[old] + name.removeprefix(old)

    return {rename(name): value for name, value in values.items()}


MIGRATIONS: dict[int, Callable[[str, Values], Values]] = {1: _to_two_stages}
"""By the version that each starts from. A migration is given the model's method too."""
