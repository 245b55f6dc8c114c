"""Training scenes for RRR: labelled images at other sizes, and cut-out people on new backgrounds.

A picture's regions change wholly with its size, so each rescaled copy is a fresh example.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter

from gpuped.evaluation.matching import iou
from gpuped.io.datasets import Example
from gpuped.training.samples.augment import spoil

HEIGHTS = 64, 420  # pixels; people are brought to a height in this range
MAX_ENLARGEMENT = 1.5
MAX_SIZE = 560, 720  # of a scene; larger ones are cropped
PASTED_PER_SCENE = 5
SPOILT_SHARE = 0.2
TRIMMED_SHARE = 0.15

Rng = np.random.Generator


@dataclass(frozen=True)
class MaskedScene:
    image: np.ndarray
    masks: np.ndarray  # i + 1 on boxes[i]
    boxes: np.ndarray
    ignore: np.ndarray

    @classmethod
    def of(cls, example: Example) -> "MaskedScene":
        masks = example.read_masks() if example.read_masks else np.zeros(example.size)
        return cls(example.read_image(), masks.astype(np.int32), example.boxes, example.ignore)


def plan_scenes(
    examples: Sequence[Example], negatives: Sequence[Example], count: int, rng: Rng
) -> list[Callable[[], MaskedScene]]:
    """Return about `count` scenes, fewer for little data, each made on demand from its own seed."""
    portraits = [example for example in examples if _is_portrait(example)]
    views = [example for example in examples if not _is_portrait(example)]
    backgrounds = negatives or views
    if not backgrounds:
        views, portraits = portraits, []
    share = count * 4 // 9 if portraits else count * 7 // 9
    makers = [partial(_view, view) for view in _deal(views, min(share, 8 * len(views)), rng)]
    people = _deal(portraits, min(share * PASTED_PER_SCENE, 8 * len(portraits)), rng)
    groups = [people[i : i + PASTED_PER_SCENE] for i in range(0, len(people), PASTED_PER_SCENE)]
    bare = min(max(count - len(makers) - len(groups), 0), len(negatives))
    groups += [[]] * bare
    makers += map(partial(partial, _collage), _deal(backgrounds, len(groups), rng), groups)
    return [partial(_finish, maker, int(rng.integers(2**63))) for maker in makers]


def _is_portrait(example: Example) -> bool:
    """A close photo of one person, who would always touch the edges if it were used as it is."""
    if len(example.boxes) != 1:
        return False
    height = example.boxes[0, 3] - example.boxes[0, 1]
    return bool(example.size[0] < 1.5 * height and example.size[1] < height)


def _deal(examples: Sequence[Example], count: int, rng: Rng) -> list[Example]:
    """Draw `count` examples, using each as evenly as possible."""
    order = np.resize(rng.permutation(len(examples)), count)
    return [examples[index] for index in order.tolist()]


def _finish(make: Callable[[Rng], MaskedScene], seed: int) -> MaskedScene:
    rng = np.random.default_rng(seed)
    scene = make(rng)
    if len(scene.boxes) and rng.random() < TRIMMED_SHARE:
        scene = _trim(scene, rng)
    return MaskedScene(
        spoil(scene.image, rng, SPOILT_SHARE), scene.masks, scene.boxes, scene.ignore
    )


def _trim(scene: MaskedScene, rng: Rng) -> MaskedScene:
    """Cut one side off at the outermost person, so that people at an image's edge are learnt."""
    whole = np.array([0, 0, *scene.masks.shape[::-1]])
    tight = np.concatenate([scene.boxes[:, :2].min(axis=0), scene.boxes[:, 2:].max(axis=0)])
    cut = np.where(np.arange(4) == rng.integers(4), np.rint(tight), whole).astype(int)
    left, top = np.clip(cut[:2], 0, whole[2:] - 1)
    area, shift = np.s_[top : max(cut[3], 1), left : max(cut[2], 1)], np.array([left, top] * 2)
    return MaskedScene(
        scene.image[area], scene.masks[area], scene.boxes - shift, scene.ignore - shift
    )


def _view(example: Example, rng: Rng, heights: tuple[float, float] = HEIGHTS) -> MaskedScene:
    """Rescale, stretch a little, perhaps mirror, and crop round one of the people."""
    centre, factor = rng.random(2) * example.size[::-1], rng.uniform(0.7, 1.4)
    if len(example.boxes):
        box = example.boxes[rng.integers(len(example.boxes))]
        wanted = np.exp(rng.uniform(*np.log(heights)))
        centre = (box[:2] + box[2:]) / 2
        factor = min(wanted / max(box[3] - box[1], 1), MAX_ENLARGEMENT)
    scale = factor * np.array([np.exp(rng.normal(0, 0.06)), 1])
    whole = np.array(example.size[::-1], float)
    size = np.clip(np.rint(whole * scale), 1, MAX_SIZE[::-1]).astype(int)
    span = np.minimum(size / scale, whole)
    corner = np.clip(centre - span / 2, 0, whole - span)
    source, area = MaskedScene.of(example), (*corner, *np.minimum(corner + span, whole))
    image = Image.fromarray(source.image).resize(tuple(size), Image.Resampling.BILINEAR, area)
    masks = Image.fromarray(source.masks).resize(tuple(size), Image.Resampling.NEAREST, area)
    boxes = (np.vstack([source.boxes, source.ignore]) - np.tile(corner, 2)) * np.tile(
        size / span, 2
    )
    direction = rng.choice([1, -1])
    if direction < 0:
        boxes[:, ::2] = size[0] - boxes[:, 2::-2]
    pixels = (np.array(picture)[:, ::direction].copy() for picture in (image, masks))
    return MaskedScene(*pixels, *np.split(boxes, [len(source.boxes)]))


def _collage(background: Example, people: Sequence[Example], rng: Rng) -> MaskedScene:
    """Paste people, half of them with a halo of their own surroundings."""
    scene = _view(background, rng)
    image, masks, boxes = scene.image, scene.masks, scene.boxes
    room = np.array(masks.shape[::-1])
    tallest = min(max(0.9 * room[1], HEIGHTS[0]), 320)
    for person in people:
        cutout = _view(person, rng, (HEIGHTS[0], tallest))
        size = np.array(cutout.masks.shape[::-1])
        if (size > room).any():
            continue
        corners = rng.integers(0, room - size + 1, (20, 2))
        places = cutout.boxes + np.tile(corners, 2)
        clashes = iou(places[:, None], np.vstack([boxes, scene.ignore])).max(axis=1, initial=0)
        if clashes.min() > 0.05:
            continue
        left, top = corners[clashes.argmin()]
        area = np.s_[top : top + size[1], left : left + size[0]]
        inside = cutout.masks > 0
        alpha = uniform_filter(inside.astype(np.float32), 3 if size[1] > 150 else 1)
        if rng.random() < 0.5:
            halo = uniform_filter(inside.astype(np.float32), max(size[1] // 6, 1), mode="constant")
            alpha = np.maximum(alpha, np.minimum(6 * halo, 1) * (masks[area] == 0))
        image[area] = np.rint(image[area] + alpha[..., None] * (cutout.image - 1.0 * image[area]))
        boxes = np.vstack([boxes, places[clashes.argmin()]])
        masks[area][inside] = len(boxes)
    return MaskedScene(image, masks, boxes, scene.ignore)
