"""Runs of images that go through a GPU together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.strided import Strided
from gpuped.devices.threads import parallel_map
from gpuped.stages.batch import Batch, Size, pixel_offsets
from gpuped.stages.pixels.cuda import VIEW_COLUMNS, pack_views, view_table

Stack = np.ndarray | Strided
"""(n, H, W, 3) uint8 with any strides, on the host or a GPU. One image is a stack of one."""

MAX_IMAGES = 256  # enough for kernels with one block per image to fill a card
MAX_UPLOAD = 64 << 20  # bytes; a batch from the host is cut up, so that uploads overlap work
BAND_BYTES = 2 << 20  # threads share the copy of an image that is larger


@dataclass
class Chunk:
    """Images that are all on the host, or all on the GPU.

    What is uploaded for it, its *source*, is the pixels of the first kind, and for the second a
    table of where the pixels lie.
    """

    first: int  # the index of its first image among all
    is_on_gpu: bool
    stacks: list[Stack] = field(default_factory=list)
    sizes: tuple[Size, ...] = ()

    def source_bytes(self) -> int:
        if self.is_on_gpu:
            return 8 * VIEW_COLUMNS * len(self.sizes)
        return int(pixel_offsets(self.sizes)[-1])

    def write_source(self, target: np.ndarray) -> None:
        """Fill `source_bytes` host bytes."""
        if self.is_on_gpu:
            views = [stack for stack in self.stacks if isinstance(stack, Strided)]
            target.view(np.int64)[:] = view_table(views).ravel()
            return

        bands = []
        for stack, start in zip(self.stacks, pixel_offsets(self.sizes).tolist(), strict=False):
            image = np.asarray(stack)[0]
            place = target[start : start + image.size].reshape(image.shape)
            rows = max(BAND_BYTES // image[0].size, 1)
            bands += [
                (place[y : y + rows], image[y : y + rows]) for y in range(0, len(image), rows)
            ]
        parallel_map(lambda band: np.copyto(*band), bands)

    def batch(self, source: DeviceArray) -> Batch:
        """Return the images on the device, given the uploaded source."""
        pixels = pack_views(source.view(np.int64), self.sizes) if self.is_on_gpu else source
        return Batch(pixels, self.sizes)


def split(stacks: Sequence[Stack], cost: Callable[[Size], int], budget: int) -> Iterator[Chunk]:
    """Fill chunks up to `budget`, where an image needs `cost` bytes besides its pixels.

    An image that is past the budget by itself goes alone.
    """
    chunk, spent, uploaded = Chunk(0, False), 0, 0
    for stack in stacks:
        count, height, width, _ = stack.shape
        is_on_gpu, nbytes = isinstance(stack, Strided), 3 * height * width
        each, done = cost((height, width)) + nbytes, 0
        while done < count:
            room = min(MAX_IMAGES - len(chunk.sizes), (budget - spent) // each)
            if not is_on_gpu:
                room = min(room, (MAX_UPLOAD - uploaded) // nbytes)
            if chunk.sizes and (room < 1 or is_on_gpu != chunk.is_on_gpu):
                yield chunk
                chunk, spent, uploaded = Chunk(chunk.first + len(chunk.sizes), is_on_gpu), 0, 0
                continue
            taken = min(max(room, 1), count - done)
            chunk.is_on_gpu = is_on_gpu
            chunk.stacks.append(stack if taken == count else stack[done : done + taken])
            chunk.sizes += ((height, width),) * taken
            spent, uploaded, done = spent + taken * each, uploaded + taken * nbytes, done + taken
    if chunk.sizes:
        yield chunk
