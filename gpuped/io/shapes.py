"""Read lines and polygons as users type or draw them: those to count at, and those to ignore."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gpuped.errors import InputError
from gpuped.io.urls import shown_mistake

Kind = Literal["line", "zone", "polygon"]  # a polygon is one to ignore

Shapes = Mapping[str, Any] | Iterable[Any] | str | os.PathLike[str] | None
"""One shape, a list of them, or a dict of them by name.

A shape is its coordinates, flat or in pairs; or text such as "door=384,0,384,576". The path of a
LabelMe file stands for the shapes in it.
"""

MOST_POINTS = 1024

_SEPARATOR = re.compile(r"[\s;()[\]]+|(?<!\d),|,(?!\d)")  # but not a comma between digits
_BRACKETED_PAIR = re.compile(r"[([]\s*-?\d+,\d+\s*[)\]]")
_SHORT_DECIMAL = re.compile(r"-?\d+,\d\d?")


@dataclass(frozen=True)
class Shape:
    """A line or an outline, in pixels. With the `size` that it was drawn on, it can scale."""

    name: str
    kind: Kind
    points: tuple[tuple[float, float], ...]
    size: tuple[int, int] | None = None  # height, width


def read_shapes(given: Shapes, kind: Kind | None) -> list[Shape]:
    """Return users' shapes of one kind, checked and named. With no kind, `given` lists files.

    A file's areas are zones, except those whose labels start with "ignore". Where polygons are
    asked for and no label does so, all its areas are taken.
    """
    shapes: list[Shape] = []
    for name, item in _named(given):
        if kind is None or _is_file(item):
            shapes += _drawn(item, kind)
            continue
        if isinstance(item, str) and not name and shown_mistake(item) == item:  # or it is a secret
            name, _, item = item.rpartition("=")
        name = name.strip() or f"{kind}{len(shapes) + 1}"
        numbers = _typed_numbers(item, name, kind) if isinstance(item, str) else item
        shapes.append(_checked(name, kind, numbers))
    return shapes


def _named(given: Any) -> Iterator[tuple[str, Any]]:
    """Yield each shape or file, with its name if a dict gives one."""
    if isinstance(given, Mapping):
        yield from ((str(name), item) for name, item in given.items())
    elif isinstance(given, Iterable) and not isinstance(given, str):
        items = list(given)
        if items and all(map(_is_coordinate_or_point, items)):
            yield "", items
        else:
            for item in items:
                yield from [("", item)] if item is None else _named(item)
    elif given is not None:
        yield "", given


def _is_coordinate_or_point(item: Any) -> bool:
    is_pair = isinstance(item, tuple | list | np.ndarray) and len(item) == 2
    return all(isinstance(part, Real) for part in (item if is_pair else [item]))


def _is_file(item: Any) -> bool:
    if isinstance(item, str):
        return item.lower().endswith(".json") or os.path.isfile(item)  # noqa: PTH113 (never raises)
    return isinstance(item, os.PathLike)


def _typed_numbers(text: str, name: str, kind: Kind) -> list[str]:
    """Split text into numbers. A comma between digits may part two, or be a decimal mark."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip(" '\"“”‘’")
    groups = [group for group in _SEPARATOR.split(text) if group]
    parted = [number for group in groups for number in group.split(",")]
    commas = {group.count(",") for group in groups}
    if "." in text or max(commas, default=0) != 1 or _BRACKETED_PAIR.search(text):
        return parted
    decimals = [group.replace(",", ".") for group in groups]
    is_mixed = 0 in commas
    if is_mixed and (";" in text or len(parted) % 2):
        return decimals
    could_be_decimals = is_mixed or all(map(_SHORT_DECIMAL.fullmatch, groups))
    if could_be_decimals and len(decimals) % 2 == 0 and len(decimals) >= 2 * _fewest_points(kind):
        raise InputError(
            f"the commas in the {kind} {name!r} can be read two ways; "
            f"write either {','.join(decimals)} or {','.join(parted)}"
        )
    return parted


def _drawn(path: Any, kind: Kind | None) -> list[Shape]:
    from gpuped.io.datasets.labelme import read_drawing

    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a LabelMe file, not {type(path).__name__}")
    drawing, size = read_drawing(Path(path))
    ignores_all = kind == "polygon" and not any(
        drawn.is_area and _says_ignore(drawn.label) for drawn in drawing
    )
    shapes = []
    for number, drawn in enumerate(drawing, 1):
        is_ignored = ignores_all or _says_ignore(drawn.label)
        own_kind: Kind = "line" if drawn.is_line else "polygon" if is_ignored else "zone"
        is_usable = drawn.is_area or (drawn.is_line and not is_ignored)
        if is_usable and kind in (None, own_kind):
            name = drawn.label or f"shape{number}"
            try:
                shapes.append(_checked(name, own_kind, drawn.points, size))
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
    if not shapes:
        wanted = {None: "line or polygon", "line": "line"}.get(kind, "polygon, rectangle or circle")
        raise InputError(f"{path}: it has no {wanted}{' to count in' * (kind == 'zone')}")
    return shapes


def _says_ignore(label: str) -> bool:
    return label.lower().startswith("ignore")


def _fewest_points(kind: Kind) -> int:
    return 2 if kind == "line" else 3


def _checked(name: str, kind: Kind, numbers: Any, size: tuple[int, int] | None = None) -> Shape:
    shown, fewest = f"the {kind} {name!r}", _fewest_points(kind)
    try:
        points = np.array(numbers, float).reshape(-1, 2)
    except (ValueError, TypeError, OverflowError):
        form = "X,Y,X,Y" if kind == "line" else "X,Y,X,Y,X,Y,..."
        raise InputError(f"{shown} needs pairs of numbers, {form}, or a LabelMe file") from None
    if not (abs(points) < 1e9).all():
        raise InputError(f"{shown} has a point that is not a number of pixels")
    # A double click repeats a point, and an outline may end on its first corner.
    is_new = (points != np.roll(points, 1, axis=0)).any(axis=1)
    is_new[:1] |= kind == "line" or not is_new.any()
    points = points[is_new]
    if len(points) < fewest:
        raise InputError(f"{shown} needs {fewest} or more different points, and has {len(points)}")
    if len(points) > MOST_POINTS:
        raise InputError(f"{shown} has {len(points):,} points; the most is {MOST_POINTS:,}")
    if abs(points).max() <= 1:
        raise InputError(f"give {shown} in pixels, not in fractions of the frame")
    # Whoever drew a loop in an outline to ignore has seen what it leaves out.
    if (kind == "zone" or (kind == "polygon" and not size)) and _crosses_itself(points):
        raise InputError(f"{shown} crosses itself; give its corners in order round the outline")
    if kind != "line" and np.linalg.matrix_rank(points - points[0]) < 2:
        raise InputError(f"{shown} has no area: its points lie on one line")
    return Shape(name, kind, tuple(map(tuple, points.tolist())), size)


def _crosses_itself(corners: np.ndarray) -> bool:
    """Return whether any edge has its ends on opposite sides of another, and that one of it."""
    steps = np.roll(corners, -1, axis=0) - corners
    offsets = corners[None] - corners[:, None]  # [edge, corner]
    sides = steps[:, None, 0] * offsets[..., 1] - steps[:, None, 1] * offsets[..., 0]
    straddled = sides * np.roll(sides, -1, axis=1) < -1e-6
    return bool((straddled & straddled.T).any())
