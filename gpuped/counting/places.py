"""The lines and zones at which people are counted, as users give them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuped.detectors.scene import same_shape
from gpuped.errors import InputError
from gpuped.io.shapes import Kind, Shapes, read_shapes
from gpuped.stages.batch import Size

WHOLE_FRAME = "frame"  # the name of the zone that is counted when no place is given
OVERSHOOT = 0.1  # of the frame: how far a place may stick out, as one drawn to the edge does
RIM = 0.025  # of the frame: feet are not seen on both sides of a line that stays so near its edge
MOST_PLACES = 256


@dataclass(frozen=True)
class Place:
    """A line or a zone, in pixels. If it knows the `size` that it was drawn on, it can scale."""

    name: str
    is_zone: bool
    points: tuple[tuple[float, float], ...]
    size: Size | None = None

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
        shares = points / corner
        if not self.is_zone and np.hstack([shares < RIM, shares > 1 - RIM]).all(axis=0).any():
            raise InputError(
                f"{self} is so near the edge of {frame} that feet cannot be seen to pass it; "
                "move it further in"
            )
        beyond = (abs(shares - 0.5) > 0.5 + OVERSHOOT).any(axis=1)
        if beyond.any():
            x, y = points[beyond][0]
            raise InputError(f"{self} has the point {x:g},{y:g}, which is outside {frame}")
        return replace(self, points=tuple(map(tuple, points.tolist())), size=size)


def read_places(lines: Shapes = None, zones: Shapes = None, file: Shapes = None) -> list[Place]:
    """Return users' places, with a name for each. `file` gives both lines and zones."""
    places = [*_places(lines, "line"), *_places(zones, "zone"), *_places(file, None)]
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


def _places(given: Shapes, kind: Kind | None) -> list[Place]:
    if isinstance(given, list | tuple) and all(isinstance(one, Place) for one in given):
        return list(given)
    return [
        Place(shape.name, shape.kind == "zone", shape.points, shape.size)
        for shape in read_shapes(given, kind)
        if shape.kind != "polygon"
    ]
