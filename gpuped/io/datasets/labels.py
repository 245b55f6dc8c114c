"""What every format's reader yields, and the checks that turn it into an `Example`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from gpuped.errors import InputError
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.files import key
from gpuped.io.datasets.text import naming
from gpuped.io.images import as_rgb, image_size

Box = tuple[float, float, float, float]


SLACK = 0.02  # of the image's side: tools let a box slip this far past the edge
# By EXIF orientation: the steps across and down that make transposed pixels upright.
_QUARTER_TURNS = {5: (1, 1), 6: (-1, 1), 7: (-1, -1), 8: (1, -1)}


@dataclass(frozen=True)
class Label:
    """One labelled object."""

    kind: tuple[str, ...]  # its class's name, then its number; empty if all objects are people
    box: Box  # 0-based xyxy
    place: str  # where its file has it, such as "line 3"
    ignore: bool = False
    amodal: bool = False  # the box spans the whole body, even past the image's edge
    read_mask: Callable[[], np.ndarray] | None = None  # (H, W); labels may share one
    mask_value: int = 1  # what that holds on this object


@dataclass(frozen=True)
class ImageLabels:
    """One picture's labels, as its format gives them."""

    source: Path  # the label file
    picture: Example  # as yet without labels
    labels: list[Label] = field(default_factory=list)
    stated_size: tuple[float, ...] = ()  # height and width, if the label file gives them

    def example(self, classes: Collection[str]) -> Example:
        """Check the labels of `classes` (as `key` spells them), and keep those."""
        labels = [
            label
            for label in self.labels
            if not label.kind or any(key(name) in classes for name in label.kind)
        ]
        if self.stated_size and all(self.stated_size) and self.stated_size != self.picture.size:
            labels = self._upright(labels)
        people, boxes, ignore = [], [], []
        for label in {label.box: label for label in labels}.values():  # a repeat is one person
            box = np.clip(label.box, 0, self.picture.size[::-1] * 2)
            if label.ignore or self._share_inside(label, box) < 0.5:
                ignore.append(box)
            else:
                people.append(label)
                boxes.append(box)
        masked = all(label.read_mask for label in people)
        return replace(
            self.picture,
            boxes=np.array(boxes, np.float32).reshape(-1, 4),
            ignore=np.array(ignore, np.float32).reshape(-1, 4),
            read_masks=partial(self._paint, people) if masked else None,
        )

    def _upright(self, labels: list[Label]) -> list[Label]:
        """Turn labels that a tool blind to EXIF drew on a photo's stored, sideways pixels."""
        height, width = self.picture.size
        with Image.open(self.picture.name) as image:
            steps = _QUARTER_TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
        if not steps or self.stated_size != (width, height):
            stated = "×".join(f"{side:g}" for side in self.stated_size[::-1])
            raise InputError(
                f"{self.source}: it is for a {stated} image, "
                f"but {self.picture.name} is {width}×{height}"
            )
        across, down = steps

        def turn(label: Label) -> Label:
            y0, x0, y1, x1 = label.box
            x0, x1 = (x0, x1) if across > 0 else (width - x1, width - x0)
            y0, y1 = (y0, y1) if down > 0 else (height - y1, height - y0)
            read = label.read_mask
            turned = (lambda: read().T[::down, ::across]) if read else None
            return replace(label, box=(x0, y0, x1, y1), read_mask=turned)

        return [turn(label) for label in labels]

    def _share_inside(self, label: Label, clipped: np.ndarray) -> float:
        box, (height, width) = np.array(label.box), self.picture.size
        what = f"{self.source}: {label.place}: the box"
        if not (box[2:] > box[:2]).all():
            raise InputError(f"{what} has no area, or its corners are the wrong way round")
        share = np.prod((clipped[2:] - clipped[:2]) / (box[2:] - box[:2]))
        slipped = (np.abs(box - clipped) > 1 + SLACK * np.array((width, height) * 2)).any()
        if share == 0 or (slipped and not label.amodal):
            span = "x {0:g} to {2:g}, y {1:g} to {3:g}".format(*box)
            raise InputError(f"{what} ({span}) lies outside its image, which is {width}×{height}")
        return share

    def _paint(self, people: list[Label]) -> np.ndarray:
        painted = np.zeros(self.picture.size, np.int32)
        read = lru_cache(1)(lambda read_mask: read_mask())
        for number, label in enumerate(people, 1):
            with naming(self.source, label.place):
                mask = read(label.read_mask) == label.mask_value
                if mask.shape != painted.shape:
                    raise ValueError("its mask is not the size of its image")
                if not mask.any():
                    raise ValueError("its mask is empty")
            painted[mask] = number
        return painted


def picture(path: Path) -> Example:
    """Return an image file as an example with no labels. Only its header is read."""
    return Example(str(path), image_size(path), partial(as_rgb, path))


def one_based(x0: float, y0: float, x1: float, y1: float) -> Box:
    """Convert a box that names its first and last pixels, counting from 1."""
    return x0 - 1, y0 - 1, x1, y1
