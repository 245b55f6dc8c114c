"""LabelMe JSON: named shapes on one image, in pixels from 0."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.io.datasets.text import is_set, naming, numbers, read_text

_AREAS = {"polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral", "circle"}
_LINES = {"line", "linestrip"}
CIRCLE_CORNERS = 32


@dataclass(frozen=True)
class Shape:
    """One drawn shape. A rectangle or a circle comes as the corners of its outline."""

    label: str
    kind: str  # LabelMe's `shape_type`, such as "line", "polygon" or "rectangle"
    points: np.ndarray  # (N, 2) x and y
    group: str | None = None  # shapes that share this and a label are one object
    ignore: bool = False

    @property
    def is_area(self) -> bool:
        return self.kind in _AREAS

    @property
    def is_line(self) -> bool:
        return self.kind in _LINES


def read_shapes(path: str | os.PathLike[str]) -> tuple[list[Shape], tuple[int, int] | None]:
    """Return one file's shapes, and the height and width of its image if it gives them."""
    with naming(path):
        content = json.loads(read_text(Path(path)))
        if not isinstance(content, dict) or "shapes" not in content:
            raise ValueError("it is not a LabelMe file, which has a list of shapes")
        return _shapes(Path(path), content), _size(content)


def _shapes(path: Path, content: dict[str, Any]) -> list[Shape]:
    shapes = []
    for number, entry in enumerate(content["shapes"], 1):
        with naming(path, f"shape {number}"):
            shapes.append(_shape(entry))
    return shapes


def _size(content: dict[str, Any]) -> tuple[int, int] | None:
    height, width = numbers(content.get(side) or 0 for side in ("imageHeight", "imageWidth"))
    return (int(height), int(width)) if min(height, width) >= 1 else None


def _shape(entry: dict[str, Any]) -> Shape:
    kind = str(entry.get("shape_type") or "polygon")
    if any(len(point) != 2 for point in entry["points"]):
        raise ValueError("each of its points must be [x, y]")
    points = np.array([numbers(point) for point in entry["points"]]).reshape(-1, 2)
    if kind == "rectangle" and len(points) == 2:  # dragged from any corner
        (x0, y0), (x1, y1) = np.sort(points, axis=0)
        points = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    elif kind == "circle" and len(points) == 2:  # its centre, and a point on it
        angles = np.linspace(0, 2 * np.pi, CIRCLE_CORNERS, endpoint=False)
        radius = np.hypot(*(points[1] - points[0]))
        points = points[0] + radius * np.column_stack([np.cos(angles), np.sin(angles)])
    flags = entry | (entry.get("flags") or {})
    ignore = any(is_set(flags.get(flag)) for flag in ("ignore", "difficult", "iscrowd"))
    group = None if entry.get("group_id") is None else str(entry["group_id"])
    return Shape(str(entry["label"]).strip(), kind, points, group, ignore)
