"""A few real pictures to check or time a detector on."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from PIL import Image

from gpuped.errors import InputError
from gpuped.io.images import as_rgb
from gpuped.io.sources import find_sources
from gpuped.io.video import read_frames
from gpuped.samples import sample_paths

MAX_BYTES = 1 << 30


def first_frames(names: Sequence[str], count: int) -> list[np.ndarray]:
    """Return the first images and video frames of some sources, or else the bundled samples.

    There are at most `count`, and no more than about 1 GiB of them.
    """
    frames, nbytes = [], 0
    for frame in islice(_frames(names or [str(path) for path in sample_paths()]), count):
        frames.append(frame)
        if (nbytes := nbytes + frame.nbytes) >= MAX_BYTES:
            break
    return frames


def reduced(image: np.ndarray, side: int) -> np.ndarray:
    """Shrink an image, if need be, so that it fits in a square."""
    picture = Image.fromarray(image)
    picture.thumbnail((side, side))
    return np.array(picture)


def _frames(names: Sequence[str]) -> Iterator[np.ndarray]:
    sources = find_sources(names)
    for source in sources:
        if source.problem:
            raise InputError(source.problem)
    for source in sources:
        if source.is_video:
            yield from (frame.pixels for frame in read_frames(source.name))
        else:
            yield as_rgb(source.name)
