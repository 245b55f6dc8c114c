"""The places that users ask a detector to ignore."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.detectors.model import Model
from gpuped.detectors.scene import Polygon, Scene
from gpuped.errors import InputError

Places = str | os.PathLike[str] | Polygon | Iterable[Any]
"""A polygon or several: each "X,Y,X,Y,X,Y", a list of (x, y) corners, or a LabelMe file."""

_TYPED = re.compile(r"[-+.\d\s,;()[\]]*")


def limited(model: Model, ignore: Places = (), scene: bool = True) -> Model:
    """Return the model with more places to ignore, and without its own scene unless `scene`."""
    own = model.scene if scene else None
    polygons = read_polygons(ignore)
    return replace(model, scene=(own or Scene()).ignoring(polygons) if polygons else own)


def read_polygons(places: Places) -> tuple[Polygon, ...]:
    """Check polygons as users give them."""
    return tuple(_polygons(places))


def _polygons(places: Any) -> Iterator[Polygon]:
    if isinstance(places, Polygon):
        yield places
    elif isinstance(places, str) and _TYPED.fullmatch(places):
        yield _from_numbers(re.findall(r"[-+.\d]+", places), places)
    elif isinstance(places, str | os.PathLike):
        yield from _from_file(places)
    elif not isinstance(places, Iterable):
        raise InputError(f"a place to ignore must be a polygon or a LabelMe file, not {places!r}")
    elif (items := list(places)) and all(map(_is_coordinate_or_corner, items)):
        yield _from_numbers(items, str(items))
    else:
        for item in items:
            yield from _polygons(item)


def _is_coordinate_or_corner(item: Any) -> bool:
    parts = item if isinstance(item, tuple | list | np.ndarray) and len(item) == 2 else [item]
    return all(isinstance(part, int | float | np.number) for part in parts)


def _from_numbers(numbers: list[Any], shown: str) -> Polygon:
    try:
        polygon = Polygon(tuple(np.array(numbers, np.float64).ravel().tolist()))
    except ValueError:
        raise InputError(
            f"cannot ignore {shown}: give X,Y for each of 3 or more corners, as in 0,0,200,0,0,90"
        ) from None
    if max(polygon.points) <= 1:
        raise InputError(f"cannot ignore {shown}: give its corners in pixels, not in fractions")
    corners = np.reshape(polygon.points, (-1, 2))
    if np.linalg.matrix_rank(corners - corners[0]) < 2:
        raise InputError(f"cannot ignore {shown}: its corners lie on one line")
    return polygon


def _from_file(path: str | os.PathLike[str]) -> Iterator[Polygon]:
    from gpuped.io.datasets.labelme import read_shapes

    if not Path(path).is_file():
        raise InputError(f"cannot ignore {path}: it is neither X,Y,X,Y,X,Y nor a LabelMe file")
    shapes, size = read_shapes(path)
    areas = [shape for shape in shapes if shape.is_area]
    if not areas:
        raise InputError(f"{path} has no polygon, rectangle or circle to ignore")
    # One file may also hold the zones that `count` reads.
    named = [shape for shape in areas if shape.label.lower().startswith("ignore")]
    for shape in named or areas:
        polygon = _from_numbers(shape.points.tolist(), f"{shape.label!r} in {path}")
        yield replace(polygon, size=size)
