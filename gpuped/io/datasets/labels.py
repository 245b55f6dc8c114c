"""What every format's reader yields."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from gpuped.io.datasets.example import Example
from gpuped.io.datasets.text import MALFORMED, cause, numbers
from gpuped.io.images import as_rgb, image_size

Box = tuple[float, ...]  # x0, y0, x1, y1
Kind = tuple[str, ...]  # a class's name, then any number; empty if all objects are people
Size = tuple[int, int]  # height, width
Outline = Sequence[float]  # x, y, x, y, ...


@dataclass(frozen=True, slots=True)
class Label:
    """One labelled object."""

    kind: Kind
    box: Box | None  # from 0; None for a point, a line or a tag
    place: str  # where its file has it, such as "line 3"
    ignore: bool = False
    outlines: Sequence[Outline] = ()
    read_mask: Callable[[], np.ndarray] | None = None  # (H, W); labels may share one
    mask_value: int = 1  # what that holds on this object
    group: str | None = None  # outlines that share this are pieces of one object
    fault: str | None = None  # why it cannot be read, which matters only if its class is used


@dataclass(frozen=True, eq=False)
class ImageLabels:
    """One picture's labels, as its format gives them."""

    source: Path  # the label file
    picture: Example  # as yet without labels
    labels: list[Label] = field(default_factory=list)
    stated_size: tuple[float, ...] = ()  # height and width, if the label file gives them
    is_raster: bool = False  # its labels are pixels of that size, so the size cannot be a slip
    classes: tuple[str, ...] = ()  # all that the dataset declares
    split: str | None = None  # if the label file gives one
    notes: Counter[str] = field(default_factory=Counter)  # what was skipped or assumed, by number


def picture(path: Path) -> Example:
    """Return an image file as an example with no labels. Only its header is read."""
    return Example(str(path), image_size(path), partial(as_rgb, path))


def attempt(kind: Kind, place: str, read: Callable[..., Label], *arguments: object) -> Label:
    """Return `read(kind, place, *arguments)`, or a label that holds what went wrong."""
    try:
        return read(kind, place, *arguments)
    except MALFORMED as error:
        return Label(kind, None, place, fault=cause(error))


def one_based(x0: float, y0: float, x1: float, y1: float) -> Box:
    """Convert a box that names its first and last pixels, counting from 1."""
    return x0 - 1, y0 - 1, x1, y1


def bounds(*outlines: Outline) -> Box:
    """Return the box round some outlines."""
    xs = numbers(x for outline in outlines for x in outline[::2])
    ys = numbers(y for outline in outlines for y in outline[1::2])
    return min(xs), min(ys), max(xs), max(ys)


def join_pieces(labels: Sequence[Label]) -> list[Label]:
    """Make one label of the outlines in a group, as tools draw someone whom a post cuts in two."""
    groups = defaultdict(list)
    for number, label in enumerate(labels):
        groups[(label.kind, label.group) if label.group and label.box else number].append(label)
    joined = []
    for group in groups.values():
        boxed = [label for label in group if not label.outlines]
        outlines = [outline for label in group for outline in label.outlines]
        if len(group) == 1 or len(boxed) > 1:
            joined += group
        elif boxed:
            joined.append(replace(boxed[0], outlines=outlines))
        else:
            joined.append(replace(group[0], box=bounds(*outlines), outlines=outlines))
    return joined


def fill(outlines: Sequence[Outline], size: Size) -> np.ndarray:
    """Return the (H, W) mask of some outlines."""
    from pycocotools import mask

    limit = 2 * max(size)  # pycocotools walks every pixel of an edge, however far out it goes
    polygons = [np.clip(numbers(points), -limit, limit).tolist() for points in outlines]
    return mask.decode(mask.merge(mask.frPyObjects(polygons, *size))).astype(bool)
