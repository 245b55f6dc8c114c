"""Turn labels into examples. A stray bad box is skipped; many of them mean a misread dataset."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from gpuped.errors import InputError
from gpuped.io.datasets.classes import Role
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.labels import Box, ImageLabels, Kind, Label, fill
from gpuped.io.datasets.text import naming

THINNEST = 1  # pixels: a box no wider or taller than this is a slip of the mouse
LEAST_INSIDE = 0.5  # a person with less of their box in the picture is an ignore region

_FLAT = "boxes with no area, skipped"
_OUTSIDE = "boxes outside their image, skipped"
_REVERSED = "boxes with their corners swapped, put right"
_SHAPELESS = "labels that are not boxes or outlines, skipped"
# A flaw stops the run if at least this number of the people, and this share of them, have it.
_TOO_MANY = {_FLAT: (3, 0.5), _OUTSIDE: (3, 0.1), _REVERSED: (1, 0.1), _SHAPELESS: (1, 1)}


class Checker:
    """Makes a dataset's examples one by one, and counts what it meets."""

    def __init__(self, roles: Mapping[Kind, Role]) -> None:
        self.roles = roles
        self.classes: dict[Role, Counter[str]] = defaultdict(Counter)
        self.notes: Counter[str] = Counter()
        self._people = 0  # labels of people, good or bad
        self._flaws: dict[str, list[str]] = defaultdict(list)  # a message for each

    def example(self, annotation: ImageLabels) -> Example:
        """Return a picture with its people and ignore regions."""
        picture = annotation.picture
        is_as_displayed = annotation.stated_size == picture.size
        height, width = picture.size if is_as_displayed else picture.stored_size
        people: dict[Box, Label] = {}
        ignore: dict[Box, Label] = {}
        self.notes += annotation.notes
        for label in annotation.labels:
            role, name = (
                self.roles[label.kind],
                label.kind[0] if label.kind else "boxes with no class",
            )
            if role is Role.LEFT_OUT:
                self.classes[role][name] += 1
                continue
            if not (box := self._box(annotation, label, width, height)):
                continue
            if role is Role.PERSON and label.ignore:
                role, name = Role.IGNORED, f"{name} marked as hard or a crowd"
            elif role is Role.PERSON and _share_inside(box, width, height) < LEAST_INSIDE:
                role, name = Role.IGNORED, f"{name} mostly outside the image"
            kept = people if role is Role.PERSON else ignore
            if box in kept:
                self.notes["repeated boxes, counted once"] += 1
            else:
                self.classes[role][name] += 1
            kept[box] = label

        def placed(boxes: Mapping[Box, Label]) -> np.ndarray:
            clipped = np.clip(np.reshape(list(boxes), (-1, 4)), 0, (width, height) * 2)
            return (clipped * (1 if is_as_displayed else picture.stretch * 2)).astype(np.float32)

        has_masks = all(label.read_mask or label.outlines for label in people.values())
        has_masks &= (height, width) == picture.size or not people
        read_masks = partial(_paint, annotation, list(people.values())) if has_masks else None
        return replace(picture, boxes=placed(people), ignore=placed(ignore), read_masks=read_masks)

    def finish(self) -> None:
        """Raise `InputError` if a flaw is too common to be a slip."""
        for flaw, messages in self._flaws.items():
            (least, share), count = _TOO_MANY[flaw], len(messages)
            if count >= min(max(least, share * self._people), self._people):
                others = (
                    f"; so it is with {count:,} of {self._people:,} people" if count > 1 else ""
                )
                raise InputError(messages[0] + others)

    def _box(self, annotation: ImageLabels, label: Label, width: int, height: int) -> Box | None:
        """Return a label's box with its corners in order, or None if it is to be skipped."""
        where = f"{annotation.source}: {label.place}"
        if label.fault:
            raise InputError(f"{where}: {label.fault}")
        is_person = self.roles[label.kind] is Role.PERSON and not label.ignore
        self._people += is_person

        def note(flaw: str, message: str) -> None:
            self.notes[flaw] += 1
            if is_person:
                self._flaws[flaw].append(f"{where}: {message}")

        if not label.box:
            note(_SHAPELESS, "it is neither a box nor an outline")
            return None
        (x0, x1), (y0, y1) = sorted(label.box[::2]), sorted(label.box[1::2])
        if min(x1 - x0, y1 - y0) <= THINNEST:
            note(_FLAT, f"the box has no area: it is {x1 - x0:g}×{y1 - y0:g} pixels")
            return None
        if (box := (x0, y0, x1, y1)) != label.box:
            note(_REVERSED, "the box has no area, or its corners are the wrong way round")
        if _share_inside(box, width, height) == 0:
            span = f"x {x0:g} to {x1:g}, y {y0:g} to {y1:g}"
            message = f"the box ({span}) lies outside its image, which is {width}×{height}"
            # Someone who has walked out of view is near. A typing error hides someone in view.
            if is_person and (x0 > 2 * width or y0 > 2 * height or x1 < -width or y1 < -height):
                raise InputError(f"{where}: {message}")
            note(_OUTSIDE, message)
            return None
        return box


def _share_inside(box: Box, width: int, height: int) -> float:
    x0, y0, x1, y1 = box
    across, down = min(x1, width) - max(x0, 0), min(y1, height) - max(y0, 0)
    return max(across, 0) * max(down, 0) / ((x1 - x0) * (y1 - y0))


def _paint(annotation: ImageLabels, people: list[Label]) -> np.ndarray:
    painted = np.zeros(annotation.picture.size, np.int32)
    read = lru_cache(1)(lambda read_mask: read_mask())
    for number, label in enumerate(people, 1):
        with naming(annotation.source, label.place):
            if label.read_mask:
                mask = read(label.read_mask) == label.mask_value
            else:
                mask = fill(label.outlines, annotation.picture.size)
            if mask.shape != painted.shape:
                raise ValueError("its mask is not the size of its image")
            if not mask.any():
                raise ValueError("its mask is empty")
        painted[mask] = number
    return painted
