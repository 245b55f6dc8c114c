"""LabelMe JSON: named shapes on one image, in pixels from 0."""

import base64
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image

from gpuped.errors import InputError
from gpuped.io.datasets.classes import unnumbered
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import (
    ImageLabels,
    Kind,
    Label,
    attempt,
    bounds,
    join_pieces,
    picture,
)
from gpuped.io.datasets.text import is_set, naming, numbers, read_text
from gpuped.io.images import as_rgb

_AREAS = {"polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral", "circle"}
_LINES = {"line", "linestrip"}
CIRCLE_CORNERS = 32


@dataclass(frozen=True)
class DrawnShape:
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


def read_drawing(path: Path) -> tuple[list[DrawnShape], tuple[int, int] | None]:
    """Return one file's shapes, and the height and width of its image if it gives them."""
    with naming(path):
        content = json.loads(read_text(path))
        if not isinstance(content, dict) or "shapes" not in content:
            raise ValueError("it is not a LabelMe file, which has a list of shapes")
        shapes = []
        for number, entry in enumerate(content["shapes"], 1):
            with naming(path, f"shape {number}"):
                shapes.append(_shape(entry))
        return shapes, _size(content)


def read(folder: Folder, sources: list[Path]) -> Iterator[ImageLabels]:
    for path in ending(sources, ".json"):
        text = read_text(path)
        if '"shapes"' in text:
            with naming(path):
                content = json.loads(text)
                if isinstance(content, dict) and "shapes" in content:
                    yield _annotation(folder, path, content)


def _annotation(folder: Folder, path: Path, content: dict[str, Any]) -> ImageLabels:
    labels = [
        attempt((_name(entry),), f"shape {number}", _label, entry)
        for number, entry in enumerate(content["shapes"], 1)
    ]
    recorded = str(content.get("imagePath") or "")
    # Files get renamed in pairs, which leaves the name inside stale.
    is_renamed = PureWindowsPath(recorded).stem != path.stem
    names = (path.stem, recorded) if is_renamed else (recorded, path.stem)
    if content.get("imageData") and not any(folder.images.find(path, name) for name in names):
        shown = Example(str(path), _embedded(path).shape[:2], partial(_embedded, path))
    else:
        shown = picture(folder.images.require(path, *names))
    return ImageLabels(path, shown, join_pieces(labels), _size(content) or ())


def _embedded(path: Path) -> np.ndarray:
    """Decode the copy of its image that LabelMe keeps in a file."""
    data = io.BytesIO(base64.b64decode(json.loads(read_text(path))["imageData"]))
    try:
        return as_rgb(Image.open(data, formats=("JPEG", "PNG")))
    except (OSError, InputError, Image.DecompressionBombError):
        raise InputError(f"{path}: its image is missing, and the copy inside is damaged") from None


def _label(kind: Kind, place: str, entry: dict[str, Any]) -> Label:
    shape = _shape(entry)
    outline = shape.points.ravel().tolist()
    if not outline or not (shape.is_area or shape.kind == "mask"):
        return Label(kind, None, place)
    box = bounds(outline)
    if shape.kind == "mask":  # its two points are its first and last pixels
        box = *box[:2], box[2] + 1, box[3] + 1
    outlines = [outline] if shape.kind == "polygon" and len(outline) >= 6 else []
    # Before LabelMe had groups, the pieces of one person shared a label such as person-1.
    is_piece = outlines and unnumbered(shape.label) != shape.label
    group = shape.group or (shape.label if is_piece else None)
    return Label(kind, box, place, shape.ignore, outlines, group=group)


def _name(entry: dict[str, Any]) -> str:
    return "" if entry["label"] is None else str(entry["label"]).replace("\0", "").strip()


def _size(content: dict[str, Any]) -> tuple[int, int] | None:
    height, width = numbers(content.get(side) or 0 for side in ("imageHeight", "imageWidth"))
    return (int(height), int(width)) if min(height, width) >= 1 else None


def _shape(entry: dict[str, Any]) -> DrawnShape:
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
    return DrawnShape(_name(entry), kind, points, group, ignore)
