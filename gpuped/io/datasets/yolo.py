"""YOLO text: a class, then a centre and a size or else an outline, as fractions of the image."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from gpuped.errors import InputError
from gpuped.io.datasets.coco import fill_polygons
from gpuped.io.datasets.files import SPLITS, Folder, ending
from gpuped.io.datasets.labels import ImageLabels, Label, picture
from gpuped.io.datasets.text import naming, numbers, read_text, rows

_NAME_LISTS = ("classes.txt", "_classes.txt", "labels.txt")


def read(folder: Folder) -> list[ImageLabels]:
    paths = [
        path
        for path in ending(folder.sources, ".txt")
        if path.name.lower() not in _NAME_LISTS and path.stem.lower() not in SPLITS
    ]
    # A labelled folder holds no other text, but for a readme; a label with no image is an error.
    labelled = {path.parent for path in paths if folder.find_image(path, path.stem)}
    labelled |= {path.parent for path in paths if "labels" in path.parent.parts[-2:]}
    tables = ending(folder.files, ".yaml", ".yml", ".names", ".labels")
    tables += [path for path in folder.files if path.name.lower() in _NAME_LISTS]
    names_for = cache(partial(_names, tables))
    sheets = []
    for path in paths:
        if path.parent in labelled and not path.name.lower().startswith(("readme", "licen")):
            image = folder.image_for(path, path.stem)
            twin = Path(*("images" if part == "labels" else part for part in path.parent.parts))
            if twin != path.parent and twin.is_dir() and not image.is_relative_to(twin):
                raise InputError(f"{path}: its image is missing from {twin}")
            sheets.append(sheet := ImageLabels(path, picture(image)))
            for place, fields in rows(read_text(path)):
                with naming(path, place):
                    sheet.labels.append(_label(fields, place, sheet, *names_for(path.parent)))
    # By YOLO's convention an image with no label file, among those that have one, is background.
    done = {Path(sheet.picture.name): sheet.source.parent for sheet in sheets}
    homes = {image.parent: home for image, home in done.items()}
    for image in folder.images:
        if image.parent in homes and image not in done:
            source = homes[image.parent] / f"{image.stem}.txt"
            if folder.accepts(source):
                sheets.append(ImageLabels(source, picture(image)))
    order = {str(image): index for index, image in enumerate(folder.images)}
    return sorted(sheets, key=lambda sheet: order[sheet.picture.name])


def _names(tables: list[Path], labels: Path) -> tuple[dict[int, str], bool]:
    """Return the class names nearest to a folder of labels, and whether rows hold key points."""
    import yaml

    for path in sorted(
        tables, key=lambda path: -len(set(path.parents) & {labels, *labels.parents})
    ):
        if path.suffix.lower() not in (".yaml", ".yml"):
            return dict(enumerate(read_text(path).strip().splitlines())), False
        with naming(path):
            try:
                content = yaml.safe_load(read_text(path))
            except yaml.YAMLError as error:
                raise ValueError(" ".join(str(error).split())) from None
            if isinstance(content, dict) and (names := content.get("names")):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in pairs}, "kpt_shape" in content
    return {}, False


def _label(
    fields: list[str], place: str, sheet: ImageLabels, names: dict[int, str], has_key_points: bool
) -> Label:
    kind, *values = numbers(fields)
    if len(values) < 4 or kind < 0 or kind % 1:
        raise ValueError("a row must hold a class number, then x, y, width and height")
    if names and kind not in names:
        raise ValueError(f"class {kind:g} is not among the {len(names)} that the dataset names")
    name = names.get(int(kind), "person" if kind == 0 else f"{kind:g}")
    sides, read_mask = np.array(sheet.picture.size[::-1]), None
    if len(values) < 6 or len(values) % 2 or has_key_points:
        centre, size = np.reshape(values[:4], (2, 2)) * sides
        first, last = centre - size / 2, centre + size / 2
    else:
        points = np.reshape(values, (-1, 2)) * sides
        first, last = points.min(axis=0), points.max(axis=0)
        read_mask = partial(fill_polygons, [points.ravel().tolist()], sheet.picture.size)
    box = first[0], first[1], last[0], last[1]
    return Label((name, f"{kind:g}"), box, place, read_mask=read_mask)
