"""Pascal VOC XML. Boxes name their first and last pixels, counting from 1."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import ImageLabels, Kind, Label, attempt, bounds, one_based, picture
from gpuped.io.datasets.masks import read_values
from gpuped.io.datasets.text import is_set, naming, numbers, read_xml


def read(folder: Folder, sources: list[Path]) -> Iterator[ImageLabels]:
    for path in ending(sources, ".xml"):
        with naming(path):
            if (root := read_xml(path, "annotation")) is not None:
                yield _annotation(folder, path, root)


def _annotation(folder: Folder, path: Path, root: Element) -> ImageLabels:
    mask = path.parent.parent / "SegmentationObject" / f"{path.stem}.png"
    read_mask = partial(read_values, mask) if mask.is_file() else None
    labels = []
    for number, thing in enumerate(root.findall("{*}object"), 1):
        if is_set(_text(thing, "deleted")):
            continue
        if not (name := _text(thing, "name")):
            raise ValueError(f"object {number}: it needs a name")
        label = attempt((name,), f"object {number}", _label, thing)
        labels.append(replace(label, read_mask=read_mask, mask_value=number))
    size = numbers(_text(root, "size", side) or 0 for side in ("height", "width"))
    # Files get renamed in pairs, which leaves the name inside stale.
    image = folder.images.require(path, path.stem, _text(root, "filename"))
    return ImageLabels(path, picture(image), labels, tuple(size))


def _label(kind: Kind, place: str, thing: Element) -> Label:
    ignore = any(is_set(_text(thing, flag)) for flag in ("difficult", "ignore", "iscrowd"))
    corners = [_text(thing, "bndbox", name) for name in ("xmin", "ymin", "xmax", "ymax")]
    if all(corners):
        return Label(kind, one_based(*numbers(corners)), place, ignore)
    # MIT's LabelMe, which CVAT also exports, has the same layout with outlines from 0.
    if points := thing.findall("{*}polygon/{*}pt"):
        outline = numbers(_text(point, axis) for point in points for axis in "xy")
        return Label(kind, bounds(outline), place, ignore)
    raise ValueError("it needs a bndbox with xmin, ymin, xmax and ymax")


def _text(element: Element, *tags: str) -> str:
    return element.findtext("/".join(f"{{*}}{tag}" for tag in tags), "").strip()
