"""Keep part of the data out of training, to set confidence and threshold on."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuped.errors import InputError
from gpuped.io.datasets import Example

HELD_NEGATIVES = 200


@dataclass(frozen=True)
class Split:
    examples: list[Example]
    negatives: list[Example]
    held_examples: list[Example]
    held_negatives: list[Example]


def hold_out(examples: Sequence[Example], negatives: Sequence[Example], seed: int = 0) -> Split:
    """Hold out a tenth of the images with people (a fifth of a small set), and some negatives.

    A dataset's share depends only on that dataset and the seed, so that models which build on
    one another hold out the same images. Of a video the end is held out, and the frames just
    before it are used for nothing.
    """
    groups = defaultdict(list)
    for example in examples:
        if len(example.boxes):
            groups[example.dataset, example.video].append(example)
    if (with_people := sum(map(len, groups.values()))) < 2:
        raise InputError(f"training needs at least 2 images with people, and has {with_people}")
    held, gaps = set(), set()
    for (_, video), group in groups.items():
        count = max(round(len(group) / 10), min(round(len(group) / 5), 10))
        if video and count:
            held.update(group[-count:])
            gaps.update(group[-count - count // 4 : -count])
        else:
            held.update(_draw(group, count, seed))
    if not held:
        held.add(next(iter(groups.values()))[-1])
    held.update(held_negatives(negatives, seed))
    return Split(
        [example for example in examples if example not in held and example not in gaps],
        [negative for negative in negatives if negative not in held],
        [example for example in examples if example in held],
        [negative for negative in negatives if negative in held],
    )


def held_negatives(negatives: Sequence[Example], seed: int) -> list[Example]:
    """Return the negatives that `hold_out` keeps back: 200, or a sixth if that is fewer."""
    return _draw(negatives, min(len(negatives) // 6, HELD_NEGATIVES), seed)


def _draw(examples: Sequence[Example], count: int, seed: int) -> list[Example]:
    """Draw about `count` examples, but never all, keeping the copies of one photo together."""
    copies = defaultdict(list)
    for example in examples:
        copies[example.original].append(example)
    photos = list(copies.values())
    count = min(math.ceil(count * len(photos) / max(len(examples), 1)), len(photos) - 1)
    chosen = np.random.default_rng(seed).permutation(len(photos))[:count]
    return [example for index in chosen for example in photos[index]]
