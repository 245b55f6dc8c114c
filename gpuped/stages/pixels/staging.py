"""Copy host images into one buffer for upload, in the order in which their bytes lie.

NumPy takes 15 times longer to reorder a BGR view than to copy it. The card reads any order.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from gpuped.devices.threads import parallel_map
from gpuped.stages.pixels.rasters import ALIGNMENT, CHANNEL_COLUMNS, RASTER_COLUMNS, START, Stack

BAND_BYTES = 2 << 20  # threads share the copy of a plane that is larger
MOST_GAPS = 1.5  # a run may be this many times its samples, as in three channels of RGBA


class Runs(NamedTuple):
    """An array of bytes as long runs of memory, and the copy in which those runs are packed."""

    flips: tuple[slice, ...]  # an index that makes every stride positive
    shape: tuple[int, ...]  # the last axis is a run
    strides: tuple[int, ...]
    nbytes: int
    copy_origin: int  # where the array's first element is in the copy
    copy_strides: tuple[int, ...]


@lru_cache(256)
def runs_of(shape: tuple[int, ...], strides: tuple[int, ...]) -> Runs:
    """Join axes into one run, from the smallest stride up, while their gaps are small."""
    steps = [abs(stride) if n > 1 else 0 for n, stride in zip(shape, strides, strict=True)]
    outer = sorted((axis for axis, step in enumerate(steps) if step), key=steps.__getitem__)
    joined, run, span, samples = 0, 1, 1, 1
    for count, axis in enumerate(outer, 1):
        span, samples = span + (shape[axis] - 1) * steps[axis], samples * shape[axis]
        if span <= MOST_GAPS * samples:
            joined, run = count, span
    outer = outer[joined:]
    packed_steps, nbytes = list(steps), run
    for axis in outer:
        packed_steps[axis], nbytes = nbytes, nbytes * shape[axis]
    signs = [-1 if stride < 0 else 1 for stride in strides]
    axes = list(zip(shape, packed_steps, signs, strict=True))
    return Runs(
        flips=tuple(slice(None, None, sign) for sign in signs),
        shape=(*(shape[axis] for axis in reversed(outer)), run),
        strides=(*(steps[axis] for axis in reversed(outer)), 1),
        nbytes=nbytes,
        copy_origin=sum((length - 1) * step for length, step, sign in axes if sign < 0),
        copy_strides=tuple(step * sign for _, step, sign in axes),
    )


def table_bytes(count: int) -> int:
    """Return the length of the rasters of `count` images, with which an upload begins."""
    return 8 * RASTER_COLUMNS * count


def staged_bytes(stack: Stack) -> int:
    """Return how many bytes a host image adds to an upload, besides its raster."""
    return _staged_bytes(_form(stack))


def stage(stacks: Sequence[Stack], target: np.ndarray, at: int) -> np.ndarray:
    """Copy images into `target` from byte `at` on; return their rasters, which count from it.

    Images of one form, such as a video's frames, are laid out together.
    """
    rasters = [np.empty((0, RASTER_COLUMNS), np.int64)]
    copies: list[tuple[np.ndarray, np.ndarray]] = []
    for form, group in groupby(stacks, _form):
        alike, each = list(group), _staged_bytes(form)
        images = target[at : at + len(alike) * each].reshape(len(alike), each)
        places, offset = [], 0
        for index, (shape, strides) in enumerate(form[1:]):
            runs = runs_of(shape, strides)
            places.append((at + offset + runs.copy_origin, runs.copy_strides))
            targets = images[:, offset : offset + runs.nbytes].reshape(len(alike), *runs.shape)
            pairs = zip(targets, _views([one.planes[index] for one in alike], runs), strict=True)
            is_large = runs.nbytes > BAND_BYTES
            copies += (band for pair in pairs for band in _bands(*pair)) if is_large else pairs
            offset += _aligned(runs.nbytes)
        table = np.tile(np.array(alike[0].raster(places), np.int64), (len(alike), 1))
        table[:, START : 3 * CHANNEL_COLUMNS : CHANNEL_COLUMNS] += (
            np.arange(len(alike))[:, None] * each
        )
        rasters.append(table)
        at += images.size
    if at > BAND_BYTES:
        parallel_map(lambda pair: np.copyto(*pair), copies)
    else:  # waking a thread would take longer
        for copy, source in copies:
            copy[...] = source
    return np.concatenate(rasters)


def _form(stack: Stack) -> tuple:
    """Its colour space, and then each plane's shape and strides."""
    return stack.space, *[(plane.shape, plane.strides) for plane in stack.planes]


@lru_cache(256)
def _staged_bytes(form: tuple) -> int:
    return sum(_aligned(runs_of(shape, strides).nbytes) for shape, strides in form[1:])


def _views(planes: list[np.ndarray], runs: Runs) -> list[np.ndarray]:
    """View planes of one shape and strides as their runs."""
    first = planes[0]
    if (first.shape, first.strides) == (runs.shape, runs.strides):
        return planes
    if first.flags.c_contiguous:
        return [plane.ravel() for plane in planes]
    return [as_strided(plane[runs.flips], runs.shape, runs.strides) for plane in planes]


def _bands(target: np.ndarray, source: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    rows = math.ceil(len(target) * BAND_BYTES / target.size)
    return [(target[y : y + rows], source[y : y + rows]) for y in range(0, len(target), rows)]


def _aligned(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT
