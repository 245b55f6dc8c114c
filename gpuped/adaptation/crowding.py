"""Make harder frames whose labels are known, by pasting the camera's people among each other.

A model labels only the people whom it already finds: those who are alone, against a plain part of
the view. Cut out along what has moved, they can be put beside and behind others, and anywhere else.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice

import numpy as np
from PIL import Image
from scipy import ndimage

from gpuped.adaptation.background import Foreground
from gpuped.adaptation.footage import evenly
from gpuped.adaptation.perspective import Perspective, is_cut_off
from gpuped.detectors.scene import feet
from gpuped.evaluation.matching import share_inside
from gpuped.io.datasets import Example

SOURCE_FRAMES = 100  # from which people are cut out
LEAST_FILL = 0.3  # the share of a box that has moved, if the outline is to be trusted
ALONE = 0.1  # the most of a person's box that another may cover, for them to be cut out
PASTED = 4  # people in each frame
BESIDE = 0.7  # of those go next to someone, and the rest anywhere
MOST_HIDDEN = 0.7  # of anyone's box, by another
GARMENTS, RECLOTHED = ((0.15, 0.53), (0.53, 0.94)), 0.4  # shares of the height; and how often
MOST_ZOOM = 1.6  # of a cutout, either way


@dataclass(frozen=True)
class Cutout:
    picture: Image.Image  # RGBA, of a person's box
    usual: float  # the usual height where they stood


def crowded(
    examples: Sequence[Example],
    foregrounds: Sequence[Foreground],
    perspective: Perspective,
    count: int,
    seed: int,
) -> list[Example]:
    """Return `count` frames with more people in them; or none, if nobody can be cut out."""
    pairs, rng = list(zip(examples, foregrounds, strict=True)), np.random.default_rng(seed)
    cutouts = [one for pair in evenly(pairs, SOURCE_FRAMES) for one in _cutouts(*pair, perspective)]
    if not cutouts:
        return []
    chosen = islice(cycle(evenly(pairs, count)), count)
    return [_with_more(*pair, cutouts, perspective, rng) for pair in chosen]


def _cutouts(example: Example, foreground: Foreground, perspective: Perspective) -> list[Cutout]:
    boxes, fill = example.boxes, foreground.moved_share(example.boxes)
    covered = share_inside(boxes[:, None], boxes).sum(axis=1) - 1
    is_clear = (covered <= ALONE) & (fill >= LEAST_FILL)
    boxes = boxes[is_clear & ~is_cut_off(boxes, example.size)]
    frame = Image.fromarray(example.read_image())
    return [
        Cutout(_cut(frame, foreground, box), usual)
        for box, usual in zip(boxes, np.mean(perspective.usual(feet(boxes)), axis=0), strict=True)
        if usual > 1
    ]


def _cut(frame: Image.Image, foreground: Foreground, box: np.ndarray) -> Image.Image:
    picture = frame.crop(tuple(box.round().astype(int)))
    x0, y0, x1, y1 = (box * foreground.scale).round().astype(int)
    moved = np.pad(foreground.moved[y0:y1, x0:x1], 2)
    outline = ndimage.binary_fill_holes(ndimage.binary_closing(moved, iterations=2))[2:-2, 2:-2]
    mask = Image.fromarray(outline * np.uint8(255))
    picture.putalpha(mask.resize(picture.size, Image.Resampling.BILINEAR))
    return picture


def _with_more(
    example: Example,
    foreground: Foreground,
    cutouts: Sequence[Cutout],
    perspective: Perspective,
    rng: np.random.Generator,
) -> Example:
    boxes, pasted, far = example.boxes, [], example.size[::-1] * 2
    for _ in range(4 * PASTED):
        cutout = cutouts[int(rng.integers(len(cutouts)))]
        if len(boxes) and rng.random() < BESIDE:
            x0, y0, x1, y1 = rng.choice(boxes)
            x = (x0 + x1) / 2 + rng.choice([-1, 1]) * rng.uniform(0.3, 1) * (x1 - x0)
            y = y1 + rng.normal(0, 0.15) * (y1 - y0)
        else:
            x, y = rng.random(2) * far[:2]
        zoom = np.mean(perspective.usual(np.array([x, y]))) / cutout.usual
        width, height = np.multiply(cutout.picture.size, zoom * np.exp(rng.normal(0, 0.06)))
        box = np.rint([x - width / 2, y - height, x + width / 2, y], dtype=np.float32)
        hidden = np.maximum(share_inside(box, boxes), share_inside(boxes, box)).max(initial=0)
        is_inside = (box.clip(0, far) == box).all() and (box[2:] > box[:2]).all()
        if is_inside and 1 / MOST_ZOOM < zoom < MOST_ZOOM and hidden <= MOST_HIDDEN:
            boxes = np.vstack([boxes, box])
            pasted.append((box, _reclothed(cutout.picture, rng)))
        if len(pasted) == PASTED:
            break
    return replace(example, boxes=boxes, read_image=partial(_draw, example, foreground, pasted))


def _reclothed(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Give the top or the trousers new colours, since the footage shows few people's clothes."""
    changed = picture.copy()
    for top, bottom in GARMENTS:
        if rng.random() < RECLOTHED:
            part = 0, round(top * picture.height), picture.width, round(bottom * picture.height)
            colour = rng.uniform(10, 230) + rng.normal(0, 35, (3, 1))
            levels = np.arange(256.0)
            curves = colour + 0.7 * (levels - np.median(np.asarray(picture.crop(part))[..., :3]))
            table = np.vstack([curves.clip(0, 255), levels]).astype(np.uint8)
            changed.paste(picture.crop(part).point(table.ravel().tolist()), part)
    return changed


def _draw(
    example: Example, foreground: Foreground, pasted: list[tuple[np.ndarray, Image.Image]]
) -> np.ndarray:
    """Paste everyone, the frame's own people too, from the farthest to the nearest."""
    frame = Image.fromarray(example.read_image())
    moving = example.boxes[foreground.moved_share(example.boxes) > 0]
    own = [(box.round(), _cut(frame, foreground, box)) for box in moving]
    for box, picture in sorted(own + pasted, key=lambda layer: layer[0][3]):
        x0, y0, x1, y1 = box.astype(int).tolist()
        fitted = picture.resize((x1 - x0, y1 - y0), Image.Resampling.BILINEAR)
        frame.paste(fitted, (x0, y0), fitted)
    return np.array(frame)
