"""What every format's reader yields, and the checks that turn it into an `Example`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from gpuped.errors import InputError
from gpuped.io.datasets.example import Example
from gpuped.io.images import as_rgb

Box = tuple[float, float, float, float]
SLACK = 0.02  # of the image's side: tools let a box slip this far past the edge


@dataclass(frozen=True)
class Label:
    """One labelled object."""

    kind: str | None  # its class; None in a format without classes, where all are people
    box: Box  # 0-based xyxy
    place: str  # where its file has it, such as "line 3"
    ignore: bool = False
    amodal: bool = False  # the box spans the whole body, even past the image's edge
    read_mask: Callable[[], np.ndarray] | None = None  # (H, W) bool


@dataclass(frozen=True)
class Picture:
    """An image file or a video frame."""

    name: str
    size: tuple[int, int]  # height, width, when upright
    read: Callable[[], np.ndarray]

    @classmethod
    def of(cls, path: Path) -> "Picture":
        try:
            with Image.open(path) as image:
                turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) > 4
                size = image.size if turned else image.size[::-1]
        except OSError as error:
            raise InputError(f"cannot read {path}: {error}") from None
        return cls(str(path), size, partial(as_rgb, path))


@dataclass(frozen=True)
class Sheet:
    """One picture's labels, as its format gives them."""

    source: Path  # the label file
    picture: Picture
    labels: list[Label] = field(default_factory=list)
    stated_size: tuple[float, float] | None = None  # height, width, by the label file

    def example(self, classes: Collection[str]) -> Example:
        """Check the labels of `classes` (case-folded), and keep those."""
        height, width = self.picture.size
        people, boxes, ignore = [], [], []
        for label in self.labels:
            if label.kind is not None and label.kind.casefold() not in classes:
                continue
            box = np.clip(label.box, 0, (width, height) * 2)
            if label.ignore or self._share_inside(label, box) < 0.5:
                ignore.append(box)
            else:
                people.append(label)
                boxes.append(box)
        masks = [label.read_mask for label in people if label.read_mask]
        return Example(
            self.picture.name,
            self.picture.size,
            self.picture.read,
            np.array(boxes, np.float32).reshape(-1, 4),
            np.array(ignore, np.float32).reshape(-1, 4),
            partial(self._paint, masks) if len(masks) == len(people) else None,
        )

    def _share_inside(self, label: Label, clipped: np.ndarray) -> float:
        box, (height, width) = np.array(label.box), self.picture.size
        corners = ", ".join(f"{value:g}" for value in box)
        what = f"{self.source}: {label.place}: the box ({corners})"
        if not (np.isfinite(box).all() and (box[2:] > box[:2]).all()):
            raise InputError(f"{what} has no area")
        share = np.prod((clipped[2:] - clipped[:2]) / (box[2:] - box[:2]))
        slipped = (np.abs(box - clipped) > 1 + SLACK * np.array((width, height) * 2)).any()
        if share == 0 or (slipped and not label.amodal):
            raise InputError(f"{what} lies outside its image, which is {width}×{height}")
        return share

    def _paint(self, masks: list[Callable[[], np.ndarray]]) -> np.ndarray:
        painted = np.zeros(self.picture.size, np.int32)
        for number, read_mask in enumerate(masks, 1):
            painted[read_mask()] = number
        return painted


def one_based(x0: float, y0: float, x1: float, y1: float) -> Box:
    """Convert a box that names its first and last pixels, counting from 1."""
    return x0 - 1, y0 - 1, x1, y1
