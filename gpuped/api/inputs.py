"""Users' images, checked and made ready for a device."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from gpuped.devices import Device
from gpuped.devices.foreign import borrow, is_array, is_on_gpu, to_host
from gpuped.devices.strided import Strided
from gpuped.devices.threads import get_threads, parallel_map
from gpuped.errors import InputError
from gpuped.io.images import SizeCheck, as_rgb, colour_channels
from gpuped.runtime.chunks import Stack
from gpuped.stages.pixels.cuda import as_rgb_stacks

IMAGES_PER_THREAD = 8
GROUP_IMAGES = 1024
GROUP_BYTES = 512 << 20  # of pixels read from files, or converted, before any is searched


def as_images(images: Any) -> Iterable[Any] | Strided:
    """Check that `images` is several images. An array on a GPU stays whole."""
    if is_array(images):
        images = borrow(images)
        shape = images.shape
        if len(shape) == 4 or (len(shape) == 3 and shape[2] not in (1, 3, 4)):
            return images
        raise InputError(
            f"a batch has shape (N, H, W) or (N, H, W, C), not {shape}; detect takes one image"
        )
    if isinstance(images, str | bytes) or not isinstance(images, Iterable):
        raise InputError(
            f"expected a list of images, not {type(images).__name__}; detect takes one"
        )
    return images


def on_host(image: Any, check: SizeCheck) -> np.ndarray:
    """Return any image as (H, W, 3) uint8 on the host."""
    return as_rgb(to_host(image) if is_on_gpu(image) else image, check)


def host_groups(images: Iterable[Any] | Strided) -> Iterator[list[Any]]:
    """Yield the images in order, unread, a few for each thread at a time."""
    remaining = iter(to_host(images) if isinstance(images, Strided) else images)
    while group := list(islice(remaining, IMAGES_PER_THREAD * get_threads())):
        yield group


def gpu_groups(
    images: Iterable[Any] | Strided, gpu: Device, check: SizeCheck
) -> Iterator[list[Stack]]:
    """Yield the images in order, as many at a time as are worth holding in memory."""
    if isinstance(images, Strided):
        yield [*_on_gpu(images, gpu, check)]
        return
    remaining = iter(images)
    group: list[Stack] = []
    nbytes = 0
    while few := list(islice(remaining, get_threads())):
        for stack in _stacks(few, gpu, check):
            group.append(stack)
            nbytes += 3 * stack.shape[1] * stack.shape[2]
        if len(group) >= GROUP_IMAGES or nbytes >= GROUP_BYTES:
            yield group
            group, nbytes = [], 0
    if group:
        yield group


def _stacks(images: Sequence[Any], gpu: Device, check: SizeCheck) -> Iterator[Stack]:
    if not any(map(is_array, images)):  # files, which are worth decoding side by side
        yield from parallel_map(lambda image: as_rgb(image, check)[None], images)
        return
    for image in images:
        view = borrow(image) if is_array(image) else image
        if isinstance(view, Strided):
            colour_channels(view.shape, view.dtype)
            yield from _on_gpu(view.stacked(), gpu, check)
        else:
            yield as_rgb(view, check)[None]


def _on_gpu(images: Strided, gpu: Device, check: SizeCheck) -> list[Strided]:
    if images.device is not gpu:
        raise InputError(
            f"the image is on {images.device.name} and the detector on {gpu.name}; "
            f'load a detector with device="{images.device.name}"'
        )
    stacks = as_rgb_stacks(images)
    check((images.shape[1], images.shape[2]))
    return stacks
