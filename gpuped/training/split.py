"""Keep part of the data out of training, to set confidence and threshold on.

Held-out images that look like training images would flatter a model. So a camera's frames are
held out by time, and the near copies of a photo stay together.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from gpuped.errors import InputError
from gpuped.io.datasets import Example
from gpuped.training.likeness import ALIKE, in_time_order, nearest_earlier, usual_distance

HELD_NEGATIVES = 200
LEAST_FRAMES = 10  # so many images of one view are a camera's footage, and not copies of a photo

Thumbnails = Mapping[Example, np.ndarray]  # from `likeness.thumbnail`


@dataclass(frozen=True)
class Split:
    examples: list[Example]
    negatives: list[Example]
    held_examples: list[Example]
    held_negatives: list[Example]


def hold_out(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    seed: int = 0,
    thumbnails: Thumbnails | None = None,
) -> Split:
    """Hold out a tenth of the images with people (a fifth of a small set), and some negatives.

    A dataset's share depends only on that dataset and the seed, so that models which build on
    one another hold out the same images. Of footage the end is held out, and the frames just
    before it are used for nothing. Without `thumbnails`, only videos are known to be footage.
    """
    with_people = [example for example in examples if len(example.boxes)]
    if len(with_people) < 2:
        raise InputError(
            f"training needs at least 2 images with people, and has {len(with_people)}"
        )
    sources = defaultdict(list)
    for example in examples:
        sources[example.dataset, example.video].append(example)
    held: set[Example] = set()
    gaps: set[Example] = set()
    for (_, video), source in sources.items():
        photos = []
        for view in [source] if video else _views(source, thumbnails):
            if video or len({frame.original for frame in view}) >= LEAST_FRAMES:
                gap, end = last_frames(view if video else _ordered(view, thumbnails), thumbnails)
                gaps.update(gap)
                held.update(end)
            elif occupied := [photo for photo in view if len(photo.boxes)]:
                photos.append(occupied)
        held.update(_draw(photos, _share(sum(map(len, photos))), seed))
    held = held or {with_people[-1]}
    held.update(held_negatives(negatives, seed))
    return Split(
        [example for example in examples if example not in held and example not in gaps],
        [negative for negative in negatives if negative not in held],
        [example for example in examples if example in held],
        [negative for negative in negatives if negative in held],
    )


def mark_footage(examples: Sequence[Example], thumbnails: Thumbnails) -> list[Example]:
    """Return the examples with each camera's separate images in order, and marked as a video."""
    marked = [example for example in examples if example.video]
    stills = [example for example in examples if not example.video]
    for view in _views(stills, thumbnails) if stills else ():
        if len({frame.original for frame in view}) >= LEAST_FRAMES:
            view = [replace(frame, video=view[0].name) for frame in _ordered(view, thumbnails)]
        marked += view
    return marked


def held_negatives(negatives: Sequence[Example], seed: int) -> list[Example]:
    """Return the negatives that `hold_out` keeps back: 200, or a sixth if that is fewer."""
    return _draw(_views(negatives, None), min(len(negatives) // 6, HELD_NEGATIVES), seed)


def last_frames(
    frames: Sequence[Example], thumbnails: Thumbnails | None = None, count: int | None = None
) -> tuple[Sequence[Example], Sequence[Example]]:
    """Return the frames to drop, and those after them, `count` of which have people."""
    occupied = [index for index, frame in enumerate(frames) if len(frame.boxes)]
    count = count or _share(len(occupied))
    if not count:
        return [], []
    start = occupied[-count]
    while start > occupied[0] + 1 and frames[start - 1].original == frames[start].original:
        start -= 1
    gap = count // 4
    if thumbnails:  # the gap grows until the picture has moved on, to twice the frames held
        appearances = np.array([thumbnails[frame] for frame in frames])
        near = usual_distance(appearances) / 2
        while (
            gap < min(2 * count, start // 3)
            and 1 - appearances[start - gap - 1] @ appearances[start] < near
        ):
            gap += 1
    return frames[start - gap : start], frames[start:]


def _share(count: int) -> int:
    return max(round(count / 10), min(round(count / 5), 10))


def _views(images: Sequence[Example], thumbnails: Thumbnails | None) -> list[list[Example]]:
    """Group the images that are copies of one photo, by name or appearance, or show one view."""
    groups = DisjointSet(range(len(images)))
    first: dict[object, int] = {}
    for index, image in enumerate(images):
        groups.merge(index, first.setdefault(image.original, index))
    if thumbnails:
        nearest, likeness = nearest_earlier(np.array([thumbnails[image] for image in images]))
        for index in np.flatnonzero(likeness >= ALIKE).tolist():
            groups.merge(index, int(nearest[index]))
    return [[images[index] for index in group] for group in sorted(map(sorted, groups.subsets()))]


def _ordered(view: Iterable[Example], thumbnails: Thumbnails | None) -> list[Example]:
    frames = sorted(view, key=lambda frame: re.sub(r"\d+", lambda n: n[0].zfill(24), frame.name))
    if not thumbnails:
        return frames
    return [frames[index] for index in in_time_order(np.array([thumbnails[f] for f in frames]))]


def _draw(groups: Sequence[Sequence[Example]], count: int, seed: int) -> list[Example]:
    """Draw about `count` examples, but never all, in whole groups."""
    total = sum(map(len, groups))
    count = min(math.ceil(count * len(groups) / max(total, 1)), len(groups) - 1)
    chosen = np.random.default_rng(seed).permutation(len(groups))[:count]
    return [example for index in chosen for example in groups[index]]
