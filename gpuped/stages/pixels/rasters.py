"""Images as they lie in memory, and the table that tells kernels and twins where."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from gpuped.stages.pixels.colour import RGB_SPACE, YUV_SPACES
from gpuped.yuv import Yuv

Size = tuple[int, int]
"""Height and width."""

# A raster is one int64 row. It starts with these three for each of three channels: sample (y, x)
# is at the byte START + y·DOWN + x·ACROSS. A grey image has one channel three times.
START, DOWN, ACROSS, CHANNEL_COLUMNS = range(4)
# Y_SHIFT and X_SHIFT are 1 where the last two channels have half the size. SPACE is a colour space.
Y_SHIFT, X_SHIFT, SPACE, RASTER_HEIGHT, RASTER_WIDTH, RASTER_COLUMNS = range(9, 15)

ALIGNMENT = 16  # bytes, so that a kernel may read a packed image's start with wide loads

RASTER = {name: value for name, value in globals().items() if name.isupper() and type(value) is int}
"""The constants above, for kernels."""


@dataclass(frozen=True, eq=False, slots=True)
class Stack:
    """Images of one size and layout, `step` bytes apart. On the host, there is only ever one."""

    planes: tuple[Any, ...]  # the first image's (h, w) or (h, w, C) arrays: NumPy's or `Strided`
    space: int = RGB_SPACE
    count: int = 1
    step: int = 0

    @classmethod
    def of(cls, image: Any) -> "Stack":
        """Wrap a `Yuv`, or an RGB, RGBA or grey array."""
        if isinstance(image, Yuv):
            key = image.matrix, bool(image.full_range), len(image.planes) > 1
            return cls(image.planes, YUV_SPACES[key])
        return cls((image,))

    @property
    def size(self) -> Size:
        return self.planes[0].shape[:2]

    @property
    def is_on_gpu(self) -> bool:
        return not isinstance(self.planes[0], np.ndarray)

    @property
    def nbytes(self) -> int:
        """The bytes of one image's samples."""
        return sum(plane.size * plane.dtype.itemsize for plane in self.planes)

    def part(self, first: int, count: int) -> "Stack":
        """Return some of the images."""
        if count == self.count:
            return self
        moved = (replace(plane, offset=plane.offset + first * self.step) for plane in self.planes)
        return Stack(tuple(moved), self.space, count, self.step)

    def raster(self, places: Sequence[tuple[int, tuple[int, ...]]] = ()) -> list[int]:
        """Describe the first image: where it is, or a copy with each plane's start and strides."""
        places = places or [(_address(plane), plane.strides) for plane in self.planes]
        row: list[int] = []
        for plane, (start, strides) in zip(self.planes, places, strict=True):
            for channel in range(min(plane.shape[2], 3) if len(strides) == 3 else 1):
                row += (start + channel * strides[-1], strides[0], strides[1])
        if len(row) == CHANNEL_COLUMNS:
            row *= 3
        (height, width), chroma = self.size, self.planes[-1].shape
        return [*row, chroma[0] < height, chroma[1] < width, self.space, height, width]


def raster_table(stacks: Sequence[Stack]) -> np.ndarray:
    """Describe every image where it is: the starts are addresses."""
    table = np.array([stack.raster() for stack in stacks], np.int64)
    counts = [stack.count for stack in stacks]
    if sum(counts) > len(stacks):
        table = table.repeat(counts, axis=0)
        moves = np.concatenate([np.arange(stack.count) * stack.step for stack in stacks])
        table[:, START : 3 * CHANNEL_COLUMNS : CHANNEL_COLUMNS] += moves[:, None]
    return table


def pixel_offsets(sizes: Sequence[Size]) -> np.ndarray:
    """Return the byte at which each packed RGB image starts, and then the total."""
    lengths = [-(-3 * height * width // ALIGNMENT) * ALIGNMENT for height, width in sizes]
    return np.array([0, *accumulate(lengths)], np.int64)


def packed_rasters(sizes: Sequence[Size], first: int = 0) -> np.ndarray:
    """Describe packed RGB images, which begin at the byte `first`."""
    table = np.zeros((len(sizes), RASTER_COLUMNS), np.int64)
    table[:, [RASTER_HEIGHT, RASTER_WIDTH]] = sizes
    starts = first + pixel_offsets(sizes)[:-1]
    for channel in range(3):
        columns = table[:, channel * CHANNEL_COLUMNS :].T
        columns[START], columns[ACROSS] = starts + channel, 3
        columns[DOWN] = 3 * table[:, RASTER_WIDTH]
    return table


def _address(plane: Any) -> int:
    return plane.ctypes.data if isinstance(plane, np.ndarray) else plane.address
