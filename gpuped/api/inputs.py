"""Users' images, checked and made ready for a device."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from gpuped.devices import Device
from gpuped.devices.foreign import borrow, is_array, is_on_gpu, snapshot, to_host
from gpuped.devices.strided import Strided
from gpuped.devices.threads import get_threads, parallel_map
from gpuped.errors import InputError
from gpuped.io.depth import to_bytes
from gpuped.io.images import SizeCheck, as_rgb, check_size, colour_channels
from gpuped.io.nvdec import image_of
from gpuped.stages.pixels.rasters import Stack
from gpuped.yuv import Yuv

IMAGES_PER_THREAD = 8
GROUP_IMAGES = 1024
GROUP_BYTES = 256 << 20  # of pixels read from files, or converted, before any is searched


def as_images(images: Any, check: SizeCheck) -> Iterable[Any] | Strided:
    """Check that `images` is several images. An array on a GPU stays whole."""
    if isinstance(images, list | tuple):
        return [image_of(image) if _is_pyav_frame(image) else image for image in images]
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
    return (_kept(image, check) for image in images)


def on_host(image: Any, check: SizeCheck) -> np.ndarray | Yuv:
    """Return any image as `Batch.pack` takes it. Bytes stay as they lie."""
    if isinstance(image, Yuv):
        _check_frame(image, check)
        return image.on_host()
    if not is_array(image):
        return as_rgb(image, check)
    pixels = to_host(image) if is_on_gpu(image) else np.asarray(borrow(image))
    colours = colour_channels(pixels.shape, pixels.dtype)
    check(pixels.shape[:2])
    return pixels if pixels.dtype == np.uint8 else to_bytes(np.atleast_3d(pixels)[..., :colours])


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
        stack = _stack(images.first(), gpu, check)
        yield [replace(stack, count=images.shape[0], step=images.strides[0])]
        return
    is_held = isinstance(images, list | tuple | np.ndarray)  # by the caller, whatever we do
    remaining = iter(images)
    group: list[Stack] = []
    nbytes = 0
    check = cache(check)  # a video's frames all have one size
    are_ready = isinstance(images, list | tuple) and all(map(is_ready, images))
    while few := list(islice(remaining, GROUP_IMAGES if are_ready else get_threads())):
        if are_ready or all(map(is_ready, few)):
            stacks = [_stack(image, gpu, check) for image in few]
            nbytes += 0 if is_held else sum(stack.nbytes for stack in stacks)
        else:
            stacks = _read(few, gpu, check)
            nbytes += sum(stack.nbytes for stack in stacks)
        group += stacks
        if len(group) >= GROUP_IMAGES or nbytes >= GROUP_BYTES:
            yield group
            group, nbytes = [], 0
    if group:
        yield group


def _is_pyav_frame(image: Any) -> bool:
    return hasattr(image, "color_range") and hasattr(image, "planes")


def is_ready(image: Any) -> bool:
    """Return whether a GPU takes an image with no decoding or conversion on the host."""
    if isinstance(image, np.ndarray):
        return image.dtype == np.uint8
    return isinstance(image, Yuv) or is_on_gpu(image)


def _read(images: Sequence[Any], gpu: Device, check: SizeCheck) -> list[Stack]:
    """Decode and convert side by side. Device arrays are borrowed on the caller's own stream."""
    borrowed = [borrow(image) if is_on_gpu(image) else image for image in images]
    return parallel_map(lambda image: _stack(image, gpu, check), borrowed)


def _stack(image: Any, gpu: Device, check: SizeCheck) -> Stack:
    if isinstance(image, Yuv):
        _check_frame(image, check)
    elif is_on_gpu(image):
        image = borrow(image)
        colour_channels(image.shape, image.dtype)
        check(image.shape[:2])
    else:
        image = on_host(image, check)
    stack = Stack.of(image)
    for plane in stack.planes:
        if isinstance(plane, Strided) and plane.device is not gpu:
            raise InputError(
                f"the image is on {plane.device.name} and the detector on {gpu.name}; "
                f'load a detector with device="{plane.device.name}"'
            )
    return stack


def _check_frame(frame: Yuv, check: SizeCheck) -> None:
    check_size(*frame.size)
    check(frame.size)


def _kept(image: Any, check: SizeCheck) -> Any:
    """Copy what an iterator has yielded, since it may put the next image in the same place."""
    if _is_pyav_frame(image):  # which FFmpeg leaves alone for as long as its planes are held
        return image_of(image)
    if isinstance(image, Yuv):
        return replace(image, planes=tuple(map(snapshot, image.planes)))
    if is_array(image):
        return snapshot(image)
    if isinstance(image, Image.Image) or hasattr(image, "__array__"):
        pixels = as_rgb(image, check)
        return pixels if isinstance(image, Image.Image) else pixels.copy("K")
    return image
