"""Images of any sizes, packed in one buffer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from gpuped.devices import Array, Device, device_of

Size = tuple[int, int]
"""Height and width."""

ALIGNMENT = 16  # bytes, so that a kernel may read an image's start with wide loads


def pixel_offsets(sizes: Sequence[Size]) -> np.ndarray:
    """Return the byte at which each packed RGB image starts, and then the total."""
    lengths = [-(-3 * height * width // ALIGNMENT) * ALIGNMENT for height, width in sizes]
    return np.array([0, *accumulate(lengths)], np.int64)


@dataclass(frozen=True)
class Batch:
    """RGB images in one flat, writable uint8 array, each in C order at its `pixel_offsets`."""

    pixels: Array
    sizes: tuple[Size, ...]

    @property
    def device(self) -> Device:
        return device_of(self.pixels)

    @classmethod
    def pack(cls, images: Sequence[np.ndarray], device: Device) -> "Batch":
        """Pack (H, W, 3) uint8 host images and place them on `device`."""
        sizes = tuple((image.shape[0], image.shape[1]) for image in images)
        if len(images) == 1 and images[0].flags.writeable and not device.is_gpu:
            return cls(images[0].ravel(), sizes)
        offsets = pixel_offsets(sizes)
        pixels = np.zeros(offsets[-1], np.uint8)
        for image, start in zip(images, offsets, strict=False):
            pixels[start : start + image.size].reshape(image.shape)[...] = image
        return cls(device.upload(pixels), sizes)
