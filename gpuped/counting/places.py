"""The lines and zones at which people are counted, as users give them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuped.detectors.scene import same_shape
from gpuped.errors import InputError
from gpuped.stages.batch import Size

WHOLE_FRAME = "frame"  # the name of the zone that is counted when no place is given
OVERSHOOT = 0.1  # of the frame: how far a place may stick out, as one drawn to the edge does
MOST_PLACES, MOST_POINTS = 256, 1024

Shapes = Mapping[str, Any] | Iterable[Any] | str | os.PathLike[str] | None


@dataclass(frozen=True)
class Place:
    """A line or a zone, in pixels. If it knows the `size` that it was drawn on, it can scale."""

    name: str
    is_zone: bool
    points: tuple[tuple[float, float], ...]
    size: Size | None = None

    def __post_init__(self) -> None:
        points = np.array(self.points, float).reshape(-1, 2)
        least = 3 if self.is_zone else 2
        if not np.isfinite(points).all():
            raise InputError(f"{self} has a point that is not a number")
        if len(points) < least:
            raise InputError(
                f"{self} needs {least} or more different points, and has {len(points)}"
            )
        if len(points) > MOST_POINTS:
            raise InputError(f"{self} has {len(points):,} points; the most is {MOST_POINTS:,}")
        if abs(points).max() <= 1:
            raise InputError(f"give {self} in pixels, not in fractions of the frame")
        if self.is_zone and _crosses_itself(points):
            raise InputError(f"{self} crosses itself; give its corners in order round the outline")
        if self.is_zone and not area(points):
            raise InputError(f"{self} has no area: its points lie on one line")

    def __str__(self) -> str:
        return f"the {'zone' if self.is_zone else 'line'} {self.name!r}"

    def on(self, size: Size) -> "Place":
        """Return the place on a frame of `size`, or refuse one that it cannot be meant for."""
        points, frame = np.array(self.points), f"the {size[1]}×{size[0]} frame"
        if self.size and not same_shape(self.size, size):
            drawn = f"{self.size[1]}×{self.size[0]}"
            raise InputError(f"{self} was drawn on {drawn}, and {frame} has another shape")
        corner = np.array(size[::-1])
        points = points * corner / (self.size or size)[::-1]
        if (points <= 0).all(axis=0).any() or (points >= corner).all(axis=0).any():
            raise InputError(f"{self} lies outside {frame}, or along its edge")
        beyond = (abs(points / corner - 0.5) > 0.5 + OVERSHOOT).any(axis=1)
        if beyond.any():
            x, y = points[beyond][0]
            raise InputError(f"{self} has the point {x:g},{y:g}, which is outside {frame}")
        return replace(self, points=_as_points(points), size=size)


def read_places(lines: Shapes = None, zones: Shapes = None, file: Shapes = None) -> list[Place]:
    """Return users' places, with a name for each.

    Each argument holds coordinates by name, or a list of any of: coordinates, text such as
    "door=384,0,384,576", and LabelMe files. `file` gives both lines and zones.
    """
    places = [*_read(lines, False), *_read(zones, True), *_read(file, None)]
    if len(places) > MOST_PLACES:
        raise InputError(f"give at most {MOST_PLACES} lines and zones, not {len(places)}")
    places = list(dict.fromkeys(places))
    names = [place.name for place in places]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"two places are named {name!r}; give each a name of its own")
    return places


def fit_places(places: Sequence[Place], size: Size) -> list[Place]:
    """Return the places on a frame of `size`; if there are none, the whole frame as a zone."""
    if places:
        return [place.on(size) for place in places]
    height, width = size
    return [Place(WHOLE_FRAME, True, ((0, 0), (width, 0), (width, height), (0, height)), size)]


def kinds_of(places: Sequence[Place]) -> dict[str, bool]:
    """Return whether each place is a zone, by name; as `fit_places` will have them."""
    return {place.name: place.is_zone for place in places} or {WHOLE_FRAME: True}


def extent(places: Sequence[Place]) -> Size:
    """Return the size of the smallest frame that holds the places."""
    corners: list[Any] = [place.size[::-1] for place in places if place.size]
    corners += [point for place in places if not place.size for point in place.points]
    width, height = np.ceil(np.max([(1, 1), *corners], axis=0)).astype(int).tolist()
    return height, width


def area(points: np.ndarray) -> float:
    x, y = points.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def _read(shapes: Shapes, is_zone: bool | None) -> list[Place]:
    if isinstance(shapes, Mapping):
        return [_place(str(name), bool(is_zone), points) for name, points in shapes.items()]
    listed = [shapes] if isinstance(shapes, str | os.PathLike) else [] if shapes is None else shapes
    places: list[Place] = []
    for shape in listed:
        unnamed = f"{'zone' if is_zone else 'line'}{len(places) + 1}"
        if isinstance(shape, Place):
            places.append(shape)
        elif is_zone is None or isinstance(shape, os.PathLike) or _names_file(shape):
            places += _from_labelme(shape, is_zone)
        elif isinstance(shape, str):
            name, _, numbers = shape.rpartition("=")
            cells = numbers.translate(str.maketrans(",;()[]", " " * 6)).split()
            places.append(_place(name.strip() or unnamed, is_zone, cells))
        else:
            places.append(_place(unnamed, is_zone, shape))
    return places


def _names_file(shape: Any) -> bool:
    return isinstance(shape, str) and shape.lower().endswith(".json")


def _place(name: str, is_zone: bool, numbers: Any, size: Size | None = None) -> Place:
    try:
        points = np.array(numbers, float).reshape(-1, 2)
    except (ValueError, TypeError):
        kind, form = ("zone", "X,Y,X,Y,X,Y,...") if is_zone else ("line", "X,Y,X,Y")
        raise InputError(f"the {kind} {name!r} needs pairs of numbers: {form}") from None
    # A double click repeats a point, and an outline may end on its first corner.
    is_new = (points != np.roll(points, 1, axis=0)).any(axis=1)
    is_new[:1] |= not (is_zone and is_new.any())
    return Place(name, is_zone, _as_points(points[is_new]), size)


def _from_labelme(path: Any, is_zone: bool | None) -> list[Place]:
    from gpuped.io.datasets.labelme import read_shapes

    shapes, size = read_shapes(path)
    places = [
        _place(shape.label or f"shape{number}", shape.is_area, shape.points, size)
        for number, shape in enumerate(shapes, 1)
        if (shape.is_area or shape.is_line) and is_zone in (None, shape.is_area)
    ]
    if not places:
        wanted = {None: "line or polygon", True: "polygon or rectangle", False: "line"}[is_zone]
        raise InputError(f"{path}: it has no {wanted}")
    return places


def _as_points(points: np.ndarray) -> tuple[tuple[float, float], ...]:
    return tuple((x, y) for x, y in points.tolist())


def _crosses_itself(corners: np.ndarray) -> bool:
    """Return whether any edge has its ends on opposite sides of another, and that one of it."""
    steps = np.roll(corners, -1, axis=0) - corners
    offsets = corners[None] - corners[:, None]  # [edge, corner]
    sides = steps[:, None, 0] * offsets[..., 1] - steps[:, None, 1] * offsets[..., 0]
    straddled = sides * np.roll(sides, -1, axis=1) < -1e-6
    return bool((straddled & straddled.T).any())
