"""Harder copies of labelled images: people cut off, leaning, or seen by night; and bare ground.

None shares code with training, so that a model cannot learn these very copies.
"""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from PIL import Image
from scipy import ndimage

from gpuped.defaults import DEFAULT_MIN_HEIGHT
from gpuped.io.datasets import Example

Degradation = Callable[[np.ndarray, np.random.Generator], np.ndarray]

CUT = 0.35  # of the nearest person's height, from the feet
LEAST_VISIBLE = 0.4  # of a cut person's height; one who shows less is ignored
LEAN = 15  # degrees
GROUND_SIZE = (360, 640)


def rows_of(example: Example, top: int, bottom: int) -> Example:
    """Keep a band of the image. A box shrinks to the part of its person that still shows."""

    def inside(boxes: np.ndarray) -> np.ndarray:
        moved = boxes.copy()
        moved[:, 1::2] = boxes[:, 1::2].clip(top, bottom) - top
        return moved

    boxes = inside(example.boxes)
    counts = _heights(boxes) >= LEAST_VISIBLE * _heights(example.boxes)
    ignore = np.concatenate([inside(example.ignore), boxes[~counts]])
    return replace(
        example,
        size=(bottom - top, example.size[1]),
        read_image=lambda: example.read_image()[top:bottom],
        boxes=boxes[counts],
        ignore=ignore[_heights(ignore) > 0],
        read_masks=None,
    )


def cropped(examples: Sequence[Example]) -> list[Example]:
    """End each image 35% of the way up the nearest person, whose feet are lowest."""
    copies = []
    for example in examples:
        _, head, _, feet = example.boxes[example.boxes[:, 3].argmax()]
        copies.append(rows_of(example, 0, round(feet - CUT * (feet - head))))
    return copies


def without_short(examples: Sequence[Example]) -> list[Example]:
    """Make ignore regions of the people who are shorter than a default search looks for."""
    copies = []
    for example in examples:
        is_short = _heights(example.boxes) < DEFAULT_MIN_HEIGHT
        ignore = np.concatenate([example.ignore, example.boxes[is_short]])
        copies.append(replace(example, boxes=example.boxes[~is_short], ignore=ignore))
    return copies


def leaning(examples: Sequence[Example]) -> list[Example]:
    """Turn the images by 15°, to the left and to the right in turn."""
    return [_turned(example, LEAN * (-1) ** index) for index, example in enumerate(examples)]


def degraded(degrade: Degradation, examples: Sequence[Example]) -> list[Example]:
    """Degrade each image with a seed of its own, so that every detector sees the same copies."""

    def read(seed: int) -> np.ndarray:
        return degrade(examples[seed].read_image(), np.random.default_rng(seed))

    return [replace(e, read_image=partial(read, seed)) for seed, e in enumerate(examples)]


def night(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A cheap camera after dark: grey and dim, smeared by a long exposure, grainy, compressed."""
    light = ndimage.uniform_filter(
        np.array(Image.fromarray(image).convert("L"), np.float32), (3, 9)
    )
    light = 10 + 110 * (light / 255) ** 1.3
    light += np.sqrt(light) * rng.standard_normal(light.shape, np.float32)  # photon noise
    return _compressed(light)


def saved_again(image: np.ndarray, quality: int = 95) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def bare_ground() -> list[Example]:
    """Made-up asphalt from edge to edge: dark to pale, smooth to rough, and fine to blotchy."""

    def read(seed: int, level: float, roughness: float, grain: float) -> np.ndarray:
        fine, coarse = np.random.default_rng(seed).standard_normal((2, *GROUND_SIZE), np.float32)
        coarse = ndimage.gaussian_filter(coarse, grain)
        return _compressed(level + roughness * (coarse / coarse.std() + fine / 2))

    kinds = product((50, 110, 170), (0, 1, 3, 10), (1, 3, 8))
    return [Example("", GROUND_SIZE, partial(read, seed, *kind)) for seed, kind in enumerate(kinds)]


def _compressed(grey: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(grey.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=50)
    return np.array(Image.open(file).convert("RGB"))


def _turned(example: Example, degrees: float) -> Example:
    """Turn an image anticlockwise, on a grey canvas that holds all of it."""

    def turn(picture: Image.Image) -> Image.Image:
        return picture.rotate(degrees, Image.Resampling.BILINEAR, expand=True, fillcolor="grey")

    height, width = example.size
    canvas = turn(Image.new("1", (width, height))).size
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    rotation = np.array([[cos, -sin], [sin, cos]])

    def moved(boxes: np.ndarray) -> np.ndarray:
        """A person is more like the ellipse within a box than the box, so bound that."""
        centres = (boxes[:, :2] + boxes[:, 2:] - (width, height)) / 2 @ rotation
        halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ rotation**2)
        centres += np.divide(canvas, 2)
        return np.hstack([centres - halves, centres + halves]).astype(np.float32)

    return replace(
        example,
        size=canvas[::-1],
        read_image=lambda: np.array(turn(Image.fromarray(example.read_image()))),
        boxes=moved(example.boxes),
        ignore=moved(example.ignore),
        read_masks=None,
    )


def _heights(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 3] - boxes[:, 1]
