"""COCO JSON. Boxes are x, y, width and height, from 0."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import (
    ImageLabels,
    Kind,
    Label,
    Outline,
    Size,
    attempt,
    bounds,
    picture,
)
from gpuped.io.datasets.text import is_set, naming, numbers, read_text

# COCO's own download, and CVAT's, label the images of instances_X.json again in these.
_COMPANION = re.compile(r"^(?:captions|person_keypoints|panoptic|stuff|labels|image_info)(?=_)")


def read(folder: Folder, sources: list[Path]) -> Iterator[ImageLabels]:
    paths = ending(sources, ".json")
    for path in paths:
        main = path.with_name(_COMPANION.sub("instances", path.name))
        if main != path and main in paths:
            continue
        text = read_text(path)
        if '"images"' in text and ('"annotations"' in text or '"file_name"' in text):
            with naming(path):
                content = json.loads(text)
                if _has_objects(content):
                    yield from _annotations(folder, path, content)


def _has_objects(content: Any) -> bool:
    if not isinstance(content, dict) or "annotations" not in content:
        return False
    return not any("caption" in entry for entry in content["annotations"][:1])


def _annotations(folder: Folder, path: Path, content: dict[str, Any]) -> list[ImageLabels]:
    names = {str(kind["id"]): str(kind["name"]) for kind in content["categories"]}
    # Roboflow adds a category that is only the parent of the others, named after the project.
    real = (kind for kind in content["categories"] if kind.get("supercategory") != "none")
    classes = tuple(str(kind["name"]) for kind in real)
    annotations = {}
    for entry in content["images"]:
        image = picture(folder.images.require(path, str(entry["file_name"])))
        size = tuple(numbers(entry.get(side) or 0 for side in ("height", "width")))
        if str(entry["id"]) in annotations:
            raise ValueError(f"two images have the id {entry['id']}")
        image = replace(image, image_id=entry["id"])
        annotations[str(entry["id"])] = ImageLabels(path, image, [], size, classes=classes)
    orphans, rasters = [], set()
    for number, entry in enumerate(content["annotations"], 1):
        place = f"annotation {entry.get('id', number)}"
        with naming(path, place):
            image_id, category = str(entry["image_id"]), str(entry["category_id"])
        if annotation := annotations.get(image_id):
            kind = names.get(category, f"unknown class {category}"), category
            annotation.labels.append(attempt(kind, place, _label, entry, annotation.picture.size))
            rasters.update([image_id] if annotation.labels[-1].read_mask else [])
        else:
            orphans.append(f"{place}: its image_id, {image_id}, is not listed")
    if 2 * len(orphans) > len(content["annotations"]):
        raise ValueError(orphans[0])
    if orphans:
        next(iter(annotations.values())).notes["labels of unlisted images, skipped"] += len(orphans)
    _check_not_corners(list(annotations.values()))
    return [
        replace(annotation, is_raster=image_id in rasters)
        for image_id, annotation in annotations.items()
    ]


def _label(kind: Kind, place: str, entry: dict[str, Any], size: Size) -> Label:
    shape, read_mask = entry.get("segmentation") or [], None
    outlines: list[Outline] = []
    if isinstance(shape, dict):
        read_mask = partial(_decode_runs, shape, size)
    elif shape:
        outlines = shape if isinstance(shape[0], list) else [shape]
        outlines = [points for points in outlines if len(points) >= 6]
    box: tuple[float, ...] | None = None
    if entry.get("bbox"):
        if len(entry["bbox"]) != 4:
            raise ValueError("its bbox must be [x, y, width, height]")
        x, y, width, height = numbers(entry["bbox"])
        box = x, y, x + width, y + height
    elif outlines:
        box = bounds(*outlines)
    elif read_mask:
        rows, columns = (np.flatnonzero(read_mask().any(axis)).tolist() for axis in (1, 0))
        box = (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1) if rows else None
    elif "bbox" not in entry and "keypoints" not in entry:
        raise KeyError("bbox")
    attributes = entry.get("attributes")  # CVAT's
    flags = entry | (attributes if isinstance(attributes, dict) else {})
    ignore = any(is_set(flags.get(flag)) for flag in ("iscrowd", "ignore", "difficult"))
    return Label(kind, box, place, ignore, outlines, read_mask)


def _decode_runs(runs: dict[str, Any], size: Size) -> np.ndarray:
    from pycocotools import mask

    if tuple(runs["size"]) not in (size, size[::-1]):
        raise ValueError("its mask is not the size of its image")
    if isinstance(runs["counts"], list):
        if sum(runs["counts"]) != size[0] * size[1] or min(runs["counts"]) < 0:
            raise ValueError("its mask does not cover its image")
        runs = mask.frPyObjects(runs, *runs["size"])
    return mask.decode(runs).astype(bool)


def _check_not_corners(annotations: list[ImageLabels]) -> None:
    """A second corner read as a size is larger than the first, and often overshoots the image."""
    boxes = [
        (label.box, annotation.picture.size)
        for annotation in annotations
        for label in annotation.labels
    ]
    table = np.reshape([(*box, *size[::-1]) for box, size in boxes if box], (-1, 3, 2))
    first, last, sides = table.transpose(1, 0, 2)
    could_be = (last > 2 * first).all() and (last - first <= sides + 1).all()
    if could_be and (last > 1.1 * sides).any(axis=1).sum() >= max(3, len(table) / 4):
        raise ValueError("its boxes look like two corners, but COCO's are x, y, width and height")
