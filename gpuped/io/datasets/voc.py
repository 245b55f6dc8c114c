"""Pascal VOC XML."""

from collections.abc import Iterator
from xml.etree import ElementTree

from gpuped.io.datasets.files import Folder
from gpuped.io.datasets.labels import Label, Picture, Sheet, one_based


def read(folder: Folder) -> Iterator[Sheet]:
    for path in folder.ending(".xml"):
        root = ElementTree.parse(path).getroot()
        if root.tag != "annotation":
            continue
        labels = []
        for number, thing in enumerate(root.findall("object"), 1):
            corners = (
                thing.findtext(f"bndbox/{name}", "") for name in ("xmin", "ymin", "xmax", "ymax")
            )
            difficult = thing.findtext("difficult", "").strip().lower() in ("1", "true")
            kind = thing.findtext("name", "").strip()
            labels.append(
                Label(kind, one_based(*map(float, corners)), f"object {number}", difficult)
            )
        image = folder.image_for(path, path.name, root.findtext("filename", "").strip())
        yield Sheet(path, Picture.of(image), labels)
