"""Images with masks: a value or colour for each person, or for each class."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from gpuped.errors import InputError
from gpuped.io.datasets.figures import MAX_PIECES, split_figures
from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import ImageLabels, Label, picture
from gpuped.io.datasets.names import is_mask
from gpuped.io.datasets.text import naming, read_text
from gpuped.io.images import IMAGE_SUFFIXES, image_size


def read(folder: Folder, sources: list[Path]) -> Iterator[ImageLabels]:
    paths = list(filter(is_mask, ending(sources, *IMAGE_SUFFIXES)))
    paths = [path for path in paths if path.parent.name == "SegmentationClass"] or paths
    colours, values = _class_names(folder) if paths else ({}, {})
    for path in paths:
        image = folder.images.require(path, re.sub("(?i)[_-]mask$", "", path.stem))
        if is_mask(image):
            raise InputError(f"{path}: its image is missing")
        yield _annotation(path, image, colours or values, bool(colours))


def _annotation(path: Path, image: Path, names: dict[int, str], by_colour: bool) -> ImageLabels:
    from scipy import ndimage

    def read_mask() -> np.ndarray:
        return _people(path, names, by_colour)[0]

    people, kinds = _people(path, names, by_colour)
    labels = []
    for number, (down, across) in enumerate(ndimage.find_objects(people), 1):
        box, place = (across.start, down.start, across.stop, down.stop), f"figure {number}"
        labels.append(Label(kinds[number - 1], box, place, read_mask=read_mask, mask_value=number))
    return ImageLabels(path, picture(image), labels, people.shape, is_raster=True)


def _class_names(folder: Folder) -> tuple[dict[int, str], dict[int, str]]:
    """Return names by colour from CVAT's `labelmap.txt`, and by value from Roboflow's table."""
    colours, values = {}, {}
    for path in [*folder.above, *folder.files]:
        if path.name == "labelmap.txt":
            for name, *rgb in re.findall(
                r"(?m)^(.+?):(\d{1,3}),(\d{1,3}),(\d{1,3})", read_text(path)
            ):
                colours[int(_pack(np.array(rgb, int)))] = name
        elif path.name == "_classes.csv":
            for value, name in re.findall(r"(?m)^(\d{1,9})\s*[,;](.+)", read_text(path)):
                values[int(value)] = name.strip()
    return colours, values


def _people(
    path: Path, names: dict[int, str], by_colour: bool
) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Number a mask's figures from 1, and give each one's class."""
    values = read_values(path, by_colour)
    present = np.unique(values[values != 0])
    if len(present) > MAX_PIECES:
        raise InputError(f"{path}: it has {len(present)} colours, and so is not a mask")
    if len(present) > 1 and not names:
        return np.where(values, np.searchsorted(present, values) + 1, 0), [()] * len(present)
    people, kinds = np.zeros(values.shape, np.int32), list[tuple[str, ...]]()
    twin = path.parent.with_name("SegmentationObject") / path.name
    objects = read_values(twin) if twin != path and twin.is_file() else None
    for value in present.tolist():
        with naming(path):
            if objects is None:
                figures = split_figures(values == value)
            else:  # VOC and CVAT also say which object each pixel is of
                figures = np.where(values == value, objects, 0)
                figures = np.searchsorted(np.union1d(0, figures), figures)
        people[figures > 0] = figures[figures > 0] + len(kinds)
        kinds += [(names.get(value, str(value)), str(value)) if names else ()] * figures.max()
    return people, kinds


def read_values(path: Path, by_colour: bool = False) -> np.ndarray:
    """Return a mask file as (H, W) ints, with 0 for the background."""
    image_size(path)  # refuses what is not an image, or is too large
    try:
        with Image.open(path) as image:
            if by_colour or len(image.getbands()) > 1:
                rgba = np.array(image.convert("RGBA"), np.int32)
                values = np.where(rgba[..., 3] > 127, _pack(rgba), 0)
                if not by_colour and (rgba[..., :3] == rgba[..., :1]).all():
                    values &= 255
            else:
                values = np.array(image).astype(np.int32)
    except OSError as error:
        raise InputError(f"{path}: {error}") from None
    if image.mode == "P" and not by_colour and values[values < 255].any():
        values[values == 255] = 0  # VOC's outline round each object
    # JPEG noise or soft edges give a white mask many faint values.
    white, grey = (values >= 224).sum(), ((values >= 32) & (values < 224)).sum()
    soft = values.max() == 255 and white > grey and len(np.unique(values)) > 8
    return (values > 127).astype(np.int32) if soft else values


def _pack(rgb: np.ndarray) -> np.ndarray:
    return rgb[..., 0] << 16 | rgb[..., 1] << 8 | rgb[..., 2]
