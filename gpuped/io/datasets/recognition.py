"""Tell which format a dataset's labels are in, and read one split of them."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from gpuped.errors import InputError
from gpuped.io.datasets import coco, cvat, kitti, labelme, masks, mot, pascal, voc, yolo
from gpuped.io.datasets.files import Folder, natural_order, under
from gpuped.io.datasets.labels import ImageLabels
from gpuped.io.datasets.names import is_mask, key
from gpuped.io.datasets.splits import Splits


class LabelFormat(NamedTuple):
    name: str
    read: Callable[[Folder, list[Path]], Iterable[ImageLabels]]
    mixes: bool = False  # it has a file for each image, and people switch among these midway


# The more telling a format's files, the earlier it comes: any text beside an image might be YOLO,
# and a LabelMe file may only mark where to count.
FORMATS = (
    LabelFormat("COCO JSON", coco.read),
    LabelFormat("CVAT XML", cvat.read),
    LabelFormat("VOC XML", voc.read, mixes=True),
    LabelFormat("KITTI", kitti.read, mixes=True),
    LabelFormat("MOT", mot.read),
    LabelFormat("PASCAL 1.00", pascal.read),
    LabelFormat("YOLO", yolo.read, mixes=True),
    LabelFormat("LabelMe JSON", labelme.read, mixes=True),
    LabelFormat("masks", masks.read),
)


@dataclass(frozen=True)
class Reading:
    formats: list[LabelFormat]
    annotations: list[ImageLabels]


class Recogniser:
    """Reads each file once, however many splits are tried."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.splits = folder, Splits(folder)
        self._splits_of = cache(self.splits.of_source)
        self._read = cache(lambda form, sources: list(form.read(folder, list(sources))))

    def read(self, wanted: set[str] | None) -> Reading | None:
        """Return the labels of these splits, or with None of all, in the first format there is."""
        sources = self.folder.sources
        if wanted:
            sources = [path for path in sources if (self._splits_of(path) or wanted) & wanted]
        formats: list[LabelFormat] = []
        annotations: list[ImageLabels] = []
        unlabelled: list[Path] = []
        for form in FORMATS:
            read = self._read(form, tuple(sources))
            found = [
                annotation
                for annotation in read
                if not wanted or self.splits.of(annotation) & wanted
            ]
            if found and annotations:
                raise InputError(
                    f"{annotations[0].source} and {found[0].source} are in different formats; "
                    "name each dataset's own folder"
                )
            if read:
                # Files among these are not labels as well, unless of a split that these lack.
                inside = set(under(sources, _home(read)))
                inside = inside if found else set(filterfalse(self._splits_of, inside))
                sources = [path for path in sources if path not in inside]
            elif unlabelled and form.mixes and formats[0].mixes:
                found = self._beside(form, annotations, unlabelled)
            if found:
                formats.append(form)
                annotations += found
                unlabelled = self._unlabelled(annotations)
        if not annotations:
            return None
        _check_once_each(annotations)
        if formats[0].read is yolo.read:
            empty = yolo.backgrounds(self.folder, annotations, unlabelled)
            annotations, unlabelled = annotations + empty, [] if empty else unlabelled
        if formats[0].mixes:
            annotations.sort(key=lambda annotation: natural_order(annotation.picture.name))
        if not (formats[0].mixes and self.folder.named.is_file()):
            annotations[0].notes["images with no labels, left out"] += len(unlabelled)
        return Reading(formats, annotations)

    def _beside(
        self, form: LabelFormat, annotations: list[ImageLabels], images: list[Path]
    ) -> list[ImageLabels]:
        """Return a format's labels for these images, from the folders of the `annotations`."""
        homes = {annotation.source.parent for annotation in annotations}
        stems, names = {key(image.stem) for image in images}, set(map(str, images))
        paths = (path for path in self.folder.sources if path.parent in homes)
        named = tuple(path for path in paths if key(path.stem) in stems)
        return [
            annotation for annotation in self._read(form, named) if annotation.picture.name in names
        ]

    def _unlabelled(self, annotations: list[ImageLabels]) -> list[Path]:
        """Return the images that have no labels, of the same folders and splits as these."""
        labelled = {Path(annotation.picture.name) for annotation in annotations}
        splits = set().union(*map(self.splits.of, annotations))
        albums = {image.parent for image in labelled}
        images = {image for album in albums for image in self.folder.albums.get(album, ())}
        if self.folder.named == self.folder.root:
            images |= self.splits.listed(splits)
        return [
            image
            for image in sorted(images - labelled, key=natural_order)
            if self.splits.of_image(image) & splits and not is_mask(image)
        ]


def _home(annotations: list[ImageLabels]) -> Path:
    """Return the folder that holds these labels and their pictures."""
    paths = (
        path
        for annotation in annotations
        for path in (annotation.source, Path(annotation.picture.name))
    )
    return Path(os.path.commonpath({path.parent for path in paths}))


def _check_once_each(annotations: list[ImageLabels]) -> None:
    seen: dict[tuple[str, int | None], ImageLabels] = {}
    for annotation in annotations:
        other = seen.setdefault((annotation.picture.name, annotation.picture.frame), annotation)
        if other is not annotation:
            raise InputError(
                f"{other.source} and {annotation.source} both label {annotation.picture.name}; "
                "name one label file, or add the image that is missing"
            )
