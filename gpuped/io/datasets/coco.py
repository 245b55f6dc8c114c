"""COCO JSON. Boxes are x, y, width and height, from 0."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import ImageLabels, Label, picture
from gpuped.io.datasets.text import is_set, naming, numbers, read_text

# CityPersons and CrowdHuman add these to a box that spans the hidden parts of a body too.
_AMODAL_KEYS = {"vis_ratio", "vis_bbox", "bbox_vis", "vbox"}


def read(folder: Folder) -> Iterator[ImageLabels]:
    paths = ending(folder.sources, ".json")
    # COCO's own download labels the same images again with captions and key points.
    for path in [path for path in paths if path.name.startswith("instances")] or paths:
        text = read_text(path)
        if '"images"' in text and '"annotations"' in text:
            with naming(path):
                yield from _sheets(folder, path, json.loads(text))


def fill_polygons(polygons: list[list[float]], size: tuple[float, ...]) -> np.ndarray:
    """Return the (H, W) mask of outlines given as x, y, x, y, ..."""
    from pycocotools import mask

    limit = 2 * max(size)  # pycocotools walks every pixel of an edge, however far out it goes
    polygons = [np.clip(numbers(points), -limit, limit).tolist() for points in polygons]
    return mask.decode(mask.merge(mask.frPyObjects(polygons, *map(int, size)))).astype(bool)


def _sheets(folder: Folder, path: Path, content: dict[str, Any]) -> list[ImageLabels]:
    names = {str(kind["id"]): str(kind["name"]) for kind in content["categories"]}
    sheets = {}
    for entry in content["images"]:
        image = picture(folder.image_for(path, str(entry["file_name"])))
        size = tuple(numbers(entry.get(side) or 0 for side in ("height", "width")))
        if str(entry["id"]) in sheets:
            raise ValueError(f"two images have the id {entry['id']}")
        sheets[str(entry["id"])] = ImageLabels(path, replace(image, image_id=entry["id"]), [], size)
    for number, entry in enumerate(content["annotations"], 1):
        place = f"annotation {entry.get('id', number)}"
        with naming(path, place):
            for field, known in (("image_id", sheets), ("category_id", names)):
                if str(entry[field]) not in known:
                    raise ValueError(f"its {field}, {entry[field]}, is not listed")
            sheet, kind = sheets[str(entry["image_id"])], str(entry["category_id"])
            size = sheet.stated_size if all(sheet.stated_size) else sheet.picture.size
            sheet.labels.append(_label(entry, (names[kind], kind), place, size))
    return list(sheets.values())


def _label(
    entry: dict[str, Any], kind: tuple[str, ...], place: str, size: tuple[float, ...]
) -> Label:
    shape, read_mask = entry.get("segmentation") or [], None
    if isinstance(shape, dict):
        read_mask = partial(_decode_runs, shape, size)
    elif shape:
        outlines = shape if isinstance(shape[0], list) else [shape]
        if outlines := [points for points in outlines if len(points) >= 6]:
            read_mask = partial(fill_polygons, outlines, size)
    if read_mask and not entry.get("bbox"):
        rows, columns = np.nonzero(read_mask())
        box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    elif len(entry["bbox"]) == 4:
        x, y, width, height = numbers(entry["bbox"])
        box = x, y, x + width, y + height
    else:
        raise ValueError("its bbox must be [x, y, width, height]")
    ignore = is_set(entry.get("iscrowd")) or is_set(entry.get("ignore"))
    return Label(kind, box, place, ignore, not _AMODAL_KEYS.isdisjoint(entry), read_mask)


def _decode_runs(runs: dict[str, Any], size: tuple[float, ...]) -> np.ndarray:
    from pycocotools import mask

    if tuple(runs["size"]) != size:
        raise ValueError("its mask is not the size of its image")
    if isinstance(runs["counts"], list):
        runs = mask.frPyObjects(runs, *runs["size"])
    return mask.decode(runs).astype(bool)
