"""Labels whose file states the size of a photo's stored pixels, which its EXIF tag turns upright.

A tool that is blind to the tag shows the photo sideways, and its labels have to be turned. Others
show it upright, and still state the sideways size.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from gpuped.errors import InputError
from gpuped.io.datasets.labels import ImageLabels, Label, fill
from gpuped.io.images import IMAGE_SUFFIXES

WAYS = ("stored", "upright")
SLACK = 0.02  # of the image's side: tools let a box slip this far past the edge
# By EXIF orientation: the steps across and down that make transposed pixels upright.
_QUARTER_TURNS = {5: (1, 1), 6: (-1, 1), 7: (-1, -1), 8: (1, -1)}


def upright(annotations: Sequence[ImageLabels], drawn_on: str | None) -> list[ImageLabels]:
    """Check each stated size, and turn the labels that were drawn on the "stored" pixels.

    Without `drawn_on`, a photo's labels are read the one way that they fit in it. If both fit, they
    are read as the other photos' are.
    """
    if drawn_on not in (None, *WAYS):
        raise InputError(f"--drawn-on must be {' or '.join(WAYS)}, not {drawn_on!r}")
    steps = {annotation: turn for annotation in annotations if (turn := _turn_of(annotation))}
    ways = {annotation: _only_way(annotation) for annotation in steps}
    shown = set(ways.values()) - {None}
    usual = shown.pop() if len(shown) == 1 else None
    for annotation in steps:
        way = "stored" if annotation.is_raster else drawn_on or ways[annotation] or usual
        ways[annotation] = way
        if not way and any(label.box for label in annotation.labels):
            raise InputError(
                f"{annotation.source}: it states the size of {annotation.picture.name} before its "
                "EXIF rotation, and its boxes fit either way; give --drawn-on stored if the "
                "labelling tool showed that photo sideways, or else --drawn-on upright"
            )
        if annotation.labels:
            annotation.notes[f"EXIF-rotated photos read as drawn on the {way} pixels"] += 1
    return [_turned(s, *steps[s]) if ways.get(s) == "stored" else s for s in annotations]


def _turn_of(annotation: ImageLabels) -> tuple[int, int] | None:
    """Return the EXIF turn that explains a stated size, or None if the size needs no excuse."""
    picture, stated = annotation.picture, annotation.stated_size
    if not (stated and all(stated)) or stated in (picture.size, picture.stored_size):
        return None
    is_sideways = stated == picture.size[::-1]
    if is_sideways and Path(picture.name).suffix.lower() in IMAGE_SUFFIXES:
        with Image.open(picture.name) as image:
            if steps := _QUARTER_TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1)):
                return steps
    if not annotation.labels or (
        is_sideways and not annotation.is_raster and _only_way(annotation) == "upright"
    ):
        return None  # a slip that misplaces nothing
    raise InputError(
        f"{annotation.source}: it is for a {stated[1]:g}×{stated[0]:g} image, "
        f"but {picture.name} is {picture.size[1]}×{picture.size[0]}"
    )


def _only_way(annotation: ImageLabels) -> str | None:
    ends = np.reshape([label.box[2:] for label in annotation.labels if label.box], (-1, 2))
    height, width = annotation.picture.size
    sides = {"stored": (height, width), "upright": (width, height)}
    fitting = [way for way in WAYS if (ends <= 1 + np.multiply(sides[way], 1 + SLACK)).all()]
    return fitting[0] if len(fitting) == 1 else None


def _turned(annotation: ImageLabels, across: int, down: int) -> ImageLabels:
    height, width = annotation.picture.size

    def turn(label: Label) -> Label:
        if not label.box:
            return label
        y0, x0, y1, x1 = label.box
        x0, x1 = (x0, x1) if across > 0 else (width - x1, width - x0)
        y0, y1 = (y0, y1) if down > 0 else (height - y1, height - y0)
        read = partial(fill, label.outlines, (width, height)) if label.outlines else label.read_mask
        turned = (lambda: read().T[::down, ::across]) if read else None
        return replace(label, box=(x0, y0, x1, y1), outlines=(), read_mask=turned)

    return replace(annotation, labels=list(map(turn, annotation.labels)))
