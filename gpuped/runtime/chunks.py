"""Runs of images that go through a GPU together."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.stages.batch import Batch, Size
from gpuped.stages.pixels.cuda import HISTOGRAM_BYTES, pack_deep
from gpuped.stages.pixels.rasters import Stack, raster_table
from gpuped.stages.pixels.staging import stage, staged_bytes, table_bytes
from gpuped.stages.rows import IMAGE

MAX_IMAGES = 256  # enough for kernels with one block per image to fill a card
USUAL_UPLOAD, FILLING_IMAGES, UPLOADS_PER_BUDGET = 64 << 20, 64, 64  # see `upload_limit`

Cost = Callable[[Size], int]
"""The working bytes that a model needs for an image of a size."""


class ChunkLayout(NamedTuple):
    """All that a plan knows of its chunks."""

    sizes: tuple[Size, ...]
    is_on_gpu: bool
    dtype: np.dtype
    pixel_bytes: int

    @property
    def source_bytes(self) -> int:
        return table_bytes(len(self.sizes)) + self.pixel_bytes

    def batch(self, source: DeviceArray) -> tuple[Batch, DeviceArray | None]:
        """Return the images on the device, and for deep ones the extremes of their values."""
        if not self.is_on_gpu:
            return Batch.of_staged(source, self.sizes), None
        rasters = source.view(np.int64).reshape(len(self.sizes), -1)
        if self.dtype == np.uint8:
            return Batch(self.sizes, rasters, None), None
        pixels, extremes = pack_deep(rasters, self.dtype, self.sizes)
        return Batch.of_rgb(pixels, self.sizes), extremes


@dataclass
class Chunk:
    """Images of one type that are all on the host, or all on the GPU.

    What is uploaded for it, its *source*, is their rasters and, from the host, their pixels.
    """

    first: int  # the index of its first image among all
    is_on_gpu: bool
    dtype: np.dtype
    stacks: list[Stack] = field(default_factory=list)
    sizes: list[Size] = field(default_factory=list)
    pixel_bytes: int = 0  # in its source
    working_bytes: int = 0  # an estimate of all that it needs on the card
    spare: int = 0  # repeats of its last image, which let it use a longer chunk's plan

    @property
    def source_bytes(self) -> int:
        return table_bytes(len(self.sizes) + self.spare) + self.pixel_bytes

    def outline(self) -> ChunkLayout:
        """Describe it with its spare images, which are given room for pixels of their own."""
        count = len(self.sizes)
        room = self.pixel_bytes * (count + self.spare) // count
        sizes = (*self.sizes, *self.sizes[-1:] * self.spare)
        return ChunkLayout(sizes, self.is_on_gpu, self.dtype, room)

    def write_source(self, target: np.ndarray) -> None:
        """Fill `source_bytes` host bytes."""
        count, start = len(self.sizes), table_bytes(len(self.sizes) + self.spare)
        table = target[:start].view(np.int64).reshape(count + self.spare, -1)
        if self.is_on_gpu:
            table[:count] = raster_table(self.stacks)
        else:
            table[:count] = stage(self.stacks, target, start)
        table[count:] = table[count - 1]

    def own_rows(self, rows: np.ndarray) -> np.ndarray:
        """Drop the candidates of spare images, and number the rest's images among all."""
        if self.spare:
            rows = rows[rows[:, IMAGE] < len(self.sizes)]
        rows[:, IMAGE] += self.first
        return rows


def split(stacks: Iterable[Stack], first: int, cost: Cost, budget: int) -> Iterator[Chunk]:
    """Fill chunks up to `budget`. An image that is past it by itself goes alone."""
    chunk: Chunk | None = None
    cost = cache(cost)
    for stack in stacks:
        size, kind = stack.size, (stack.is_on_gpu, stack.planes[0].dtype)
        uploaded = 0 if stack.is_on_gpu else staged_bytes(stack)
        each = image_bytes(size, cost) + (0 if kind[1] == np.uint8 else HISTOGRAM_BYTES)
        done = 0
        while done < stack.count:
            if chunk and (
                kind != (chunk.is_on_gpu, chunk.dtype)
                or len(chunk.sizes) == MAX_IMAGES
                or chunk.working_bytes + each > budget
                or chunk.pixel_bytes + uploaded > upload_limit(uploaded, budget)
            ):
                yield chunk
                first += len(chunk.sizes)
                chunk = None
            chunk = chunk or Chunk(first, *kind)
            room = min(MAX_IMAGES - len(chunk.sizes), (budget - chunk.working_bytes) // each)
            taken = min(max(room, 1), stack.count - done)
            chunk.stacks.append(stack.part(done, taken))
            chunk.sizes += [size] * taken
            chunk.pixel_bytes += uploaded
            chunk.working_bytes += taken * each
            done += taken
    if chunk:
        yield chunk


def upload_limit(image_upload: int, budget: int) -> int:
    """Return the most bytes that a chunk of images of this many bytes takes from the host.

    Small uploads overlap the work better, but a few large frames leave much of a card idle.
    """
    return max(min(FILLING_IMAGES * image_upload, budget // UPLOADS_PER_BUDGET), USUAL_UPLOAD)


def image_bytes(size: Size, cost: Cost) -> int:
    """Estimate all that one image needs on the card."""
    return cost(size) + 3 * size[0] * size[1]
