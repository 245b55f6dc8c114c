"""Training scenes for RRR: labelled images at other sizes, and cut-out people on new backgrounds.

A picture's regions change wholly with its size, so each rescaled copy is a fresh example.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter

from gpuped.evaluation.matching import iou
from gpuped.io.datasets import Example
from gpuped.io.datasets.example import no_boxes
from gpuped.training.samples.augment import tint_and_degrade

HEIGHTS = 64, 420  # pixels; people are brought to a height in this range
MAX_ENLARGEMENT = 1.5
MAX_SIZE = 560, 720  # of a scene; larger ones are cropped
PASTED_PER_SCENE = 5
MAX_COPIES = 8  # of one image
DEGRADED_SHARE = 0.25
TRIMMED_SHARE = 0.1
CUT_SHARE = 0.2  # of scenes whose lower edge cuts a person off
MOST_CUT = 0.45  # of that person's height
SQUATTEST = 0.62  # width over height; a wider box holds someone half hidden, or not upright
# Of all scenes. Posed portraits are pasted into few, since streets are where the model works.
COLLAGE_SHARE, BARE_SHARE, BLANK_SHARE = 0.15, 0.3, 0.02

Rng = np.random.Generator


@dataclass(frozen=True)
class MaskedScene:
    image: np.ndarray
    masks: np.ndarray  # i + 1 on boxes[i]; all 0 if the example has none
    boxes: np.ndarray
    ignore: np.ndarray
    has_bystanders: bool = False

    @classmethod
    def of(cls, example: Example) -> "MaskedScene":
        masks = example.read_masks() if example.read_masks else np.zeros(example.size)
        labels = example.boxes, example.ignore, example.has_bystanders
        return cls(example.read_image(), masks.astype(np.int32), *labels)

    def cropped(self, left: int, top: int, right: int, bottom: int) -> "MaskedScene":
        """Return part of the scene. A box still holds the whole of its person."""
        area, shift = np.s_[top:bottom, left:right], np.array([left, top] * 2)
        labels = self.boxes - shift, self.ignore - shift, self.has_bystanders
        return MaskedScene(self.image[area], self.masks[area], *labels)


def plan_scenes(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    count: int,
    rng: Rng,
    collage_share: float = COLLAGE_SHARE,
) -> list[Callable[[], MaskedScene]]:
    """Return about `count` scenes, fewer for little data, each made on demand from its own seed."""
    portraits = [example for example in examples if _is_for_pasting(example)]
    views = [example for example in examples if not _is_for_pasting(example)]
    backgrounds = negatives or [view for view in views if view.read_masks]
    if not backgrounds:
        views, portraits = list(examples), []
    pasted = round(count * collage_share) * PASTED_PER_SCENE
    people = _deal(portraits, min(pasted, MAX_COPIES * len(portraits)), rng)
    groups = [people[i : i + PASTED_PER_SCENE] for i in range(0, len(people), PASTED_PER_SCENE)]
    groups += [[]] * min(round(count * BARE_SHARE), len(negatives))
    makers = [*map(partial(partial, _collage), _deal(backgrounds, len(groups), rng), groups)]
    makers += [partial(_view, view) for view in _deal_by_set(views, count - len(makers), rng)]
    makers += [partial(_blank)] * round(len(makers) * BLANK_SHARE)
    return [partial(_finish, maker, int(rng.integers(2**63))) for maker in makers]


def _is_for_pasting(example: Example) -> bool:
    """A close photo of one person, who would always touch the edges if it were used as it is."""
    if len(example.boxes) != 1 or not example.read_masks:
        return False
    height = example.boxes[0, 3] - example.boxes[0, 1]
    return bool(example.size[0] < 1.5 * height and example.size[1] < height)


def _deal(examples: Sequence[Example], count: int, rng: Rng) -> list[Example]:
    """Draw `count` examples, using each as evenly as possible."""
    order = np.resize(rng.permutation(len(examples)), count)
    return [examples[index] for index in order.tolist()]


def _deal_by_set(examples: Sequence[Example], count: int, rng: Rng) -> list[Example]:
    """Share `count` between the datasets by the roots of their sizes, so that each has a say."""
    sets = defaultdict(list)
    for example in examples:
        sets[example.dataset].append(example)
    total = sum(len(members) ** 0.5 for members in sets.values())
    dealt = []
    for members in sets.values():
        share = round(count * len(members) ** 0.5 / total)
        dealt += _deal(members, min(share, MAX_COPIES * len(members)), rng)
    return dealt


def _finish(make: Callable[[Rng], MaskedScene], seed: int) -> MaskedScene:
    rng = np.random.default_rng(seed)
    scene, draw = make(rng), rng.random()
    if len(scene.boxes) and draw < TRIMMED_SHARE + CUT_SHARE:
        scene = (_trim if draw < TRIMMED_SHARE else _cut_off)(scene, rng)
    return replace(scene, image=tint_and_degrade(scene.image, rng, DEGRADED_SHARE))


def _trim(scene: MaskedScene, rng: Rng) -> MaskedScene:
    """Cut one side off at the outermost person, so that people at an image's edge are learnt."""
    whole = np.array([0, 0, *scene.masks.shape[::-1]])
    tight = np.concatenate([scene.boxes[:, :2].min(axis=0), scene.boxes[:, 2:].max(axis=0)])
    cut = np.where(np.arange(4) == rng.integers(4), np.rint(tight), whole).astype(int)
    return scene.cropped(*np.clip(cut[:2], 0, whole[2:] - 1), *cut[2:].clip(1))


def _cut_off(scene: MaskedScene, rng: Rng) -> MaskedScene:
    """End the scene part of the way up the nearest person."""
    height, width = scene.masks.shape
    _, top, _, bottom = scene.boxes[scene.boxes[:, 3].argmax()]
    end = round(bottom - (bottom - top) * rng.uniform(0.1, MOST_CUT))
    return scene.cropped(0, 0, width, min(max(end, 1), height))


def _blank(rng: Rng) -> MaskedScene:
    """Bare ground, a wall or the sky: a slope of one colour, with blotches and grain."""
    height, width = size = MAX_SIZE[0] // 2, MAX_SIZE[1] // 2
    shade = np.tensordot(rng.normal(0, 0.08, 2), np.mgrid[:height, :width], 1)
    for blur in (1, 3, 15):
        texture = uniform_filter(rng.standard_normal(size), blur)
        shade += texture * blur * rng.exponential(2)
    colour = rng.uniform(30, 220) + rng.normal(0, 10, 3)
    image = (colour + shade[..., None]).clip(0, 255).astype(np.uint8)
    return MaskedScene(image, np.zeros(size, np.int32), no_boxes(), no_boxes())


def _view(example: Example, rng: Rng, heights: tuple[float, float] = HEIGHTS) -> MaskedScene:
    """Rescale, stretch a little, perhaps mirror, and crop round one of the people."""
    centre, factor = rng.random(2) * example.size[::-1], rng.uniform(0.7, 1.4)
    if len(example.boxes):
        tall = example.boxes[:, 3] - example.boxes[:, 1]
        box = rng.choice(example.boxes[tall >= min(heights[0] / MAX_ENLARGEMENT, tall.max())])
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
    picture, owners = (np.array(layer)[:, ::direction].copy() for layer in (image, masks))
    people, ignore = np.split(boxes, [len(source.boxes)])
    if not example.read_masks:
        is_squat = people[:, 2] - people[:, 0] > SQUATTEST * (people[:, 3] - people[:, 1])
        people, ignore = people[~is_squat], np.vstack([ignore, people[is_squat]])
    return MaskedScene(picture, owners, people, ignore, example.has_bystanders)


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
    return replace(scene, boxes=boxes)
