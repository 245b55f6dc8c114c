"""Pascal VOC XML. Boxes name their first and last pixels, counting from 1."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import ImageLabels, Label, one_based, picture
from gpuped.io.datasets.masks import read_values
from gpuped.io.datasets.text import is_set, naming, numbers, read_text


def read(folder: Folder) -> Iterator[ImageLabels]:
    for path in ending(folder.sources, ".xml"):
        with naming(path):
            root = ElementTree.fromstring(read_text(path).lstrip())
            if root.tag.rpartition("}")[2] == "annotation":
                yield _sheet(folder, path, root)


def _sheet(folder: Folder, path: Path, root: ElementTree.Element) -> ImageLabels:
    mask = path.parent.parent / "SegmentationObject" / f"{path.stem}.png"
    read_mask = partial(read_values, mask) if mask.is_file() else None
    labels = []
    for number, thing in enumerate(root.findall("{*}object"), 1):
        place = f"object {number}"
        with naming(path, place):
            corners = [_text(thing, "bndbox", name) for name in ("xmin", "ymin", "xmax", "ymax")]
            if not (all(corners) and _text(thing, "name")):
                raise ValueError("it needs a name, and a bndbox with xmin, ymin, xmax and ymax")
            box = one_based(*numbers(corners))
        difficult = is_set(_text(thing, "difficult"))
        kind = (_text(thing, "name"),)
        labels.append(Label(kind, box, place, difficult, read_mask=read_mask, mask_value=number))
    size = numbers(_text(root, "size", side) or 0 for side in ("height", "width"))
    # Files get renamed in pairs, which leaves the name inside stale.
    image = folder.image_for(path, path.stem, _text(root, "filename"))
    return ImageLabels(path, picture(image), labels, tuple(size))


def _text(element: ElementTree.Element, *tags: str) -> str:
    return element.findtext("/".join(f"{{*}}{tag}" for tag in tags), "").strip()
