"""Turn whatever users call an image into upright RGB bytes."""

import os
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from gpuped.errors import InputError
from gpuped.io.depth import strips, to_bytes
from gpuped.io.tiff import MAGIC, Tiff, open_tiff
from gpuped.io.urls import shown_mistake

MAX_PIXELS = 250_000_000
MAX_SIDE = 50_000_000  # so that two edges of a box, in sixteenths, add up within 32 bits
IMAGE_SUFFIXES = {
    ".avif", ".bmp", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo", ".pbm",
    ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp",
}  # fmt: skip
# Pillow knows more, but some of those start other programs.
_PLUGINS = ("Jpeg", "Png", "Bmp", "Ppm", "Gif", "Tiff", "WebP", "Avif", "Jpeg2K")
# By EXIF orientation: whether to transpose the stored pixels, then the steps down and across.
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_UPRIGHT = (False, 1, 1)

SizeCheck = Callable[[tuple[int, int]], object]
"""Is given an image's height and width before it is decoded, and may raise `InputError`."""


def as_rgb(image: Any, check: SizeCheck | None = None) -> np.ndarray:
    """Return a path, PIL image or host array as (H, W, 3) uint8.

    EXIF orientation is applied, alpha is dropped, and deeper pixels follow `gpuped.io.depth`.
    An RGB uint8 array comes back as it is: perhaps strided, perhaps read-only.
    """
    if isinstance(image, str | os.PathLike):
        with _opened(image) as opened:
            return (_from_tiff if isinstance(opened, Tiff) else _from_pillow)(opened, check)
    if isinstance(image, Image.Image):
        with _naming_faults("the PIL image"):
            return _from_pillow(image, check)
    if hasattr(image, "__array__"):
        pixels = np.asarray(image)
    elif hasattr(image, "__dlpack__"):
        pixels = np.from_dlpack(image)
    else:
        raise InputError(f"an image is a path, a PIL image or an array, not {type(image).__name__}")
    colours = colour_channels(pixels.shape, pixels.dtype)
    if check:
        check(pixels.shape[:2])
    if pixels.shape[2:] != (colours,):
        pixels = np.atleast_3d(pixels)[..., :colours]
    pixels = to_bytes(pixels)
    return pixels if colours == 3 else pixels.repeat(3, axis=2)


def colour_channels(shape: tuple[int, ...], dtype: np.dtype) -> int:
    """Check an image array, on any device; return how many leading channels hold colour, 1 or 3."""
    if dtype.kind not in "biuf":
        raise InputError(f"pixels must be integers or floats, not {dtype}")
    channels = shape[2] if len(shape) == 3 else 1
    if len(shape) == 3 and channels not in (1, 3, 4) and shape[0] in (1, 3, 4):
        raise InputError(
            f"an image of shape {shape} has its channels first; pass image.transpose(1, 2, 0)"
        )
    if len(shape) not in (2, 3) or channels not in (1, 3, 4):
        hint = "; detect_batch takes several images" if len(shape) == 4 else ""
        raise InputError(f"an image has shape (H, W) or (H, W, 1, 3 or 4), not {shape}{hint}")
    check_size(shape[0], shape[1])
    return min(channels, 3)


def check_size(height: int, width: int) -> None:
    """Refuse an empty image, or one past the limit."""
    if height * width == 0:
        raise InputError(f"the image is empty ({width}×{height})")
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}×{height} is past the limit of {MAX_PIXELS:,} pixels")
    if max(height, width) > MAX_SIDE:
        raise InputError(f"{width}×{height} is past the limit of {MAX_SIDE:,} pixels a side")


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """Return the height and width that `as_rgb` will give a file."""
    with _opened(path) as image:
        if isinstance(image, Tiff):
            transposed = _ORIENTATIONS.get(image.orientation, _UPRIGHT)[0]
        else:  # Pillow turns a TIFF upright by itself
            transposed = image.format != "TIFF" and _orientation(image)[0]
        return (image.width, image.height) if transposed else (image.height, image.width)


@contextmanager
def _opened(name: str | os.PathLike[str]) -> Iterator[Any]:
    """Yield a `Tiff` or a PIL image."""
    path = Path(name)
    with _naming_faults(path if os.path.lexists(path) else shown_mistake(os.fspath(name))):
        if path.exists() and not path.is_file():
            raise InputError("it is not a regular file")
        with path.open("rb") as file:
            start = file.read(16)
        with ExitStack() as stack:
            image: Any = start.startswith(MAGIC) and stack.enter_context(open_tiff(path))
            image = image or stack.enter_context(_open_with_pillow(path, start))
            check_size(image.height, image.width)
            yield image


def _open_with_pillow(path: Path, start: bytes) -> Image.Image:
    """`Image.open` would apply a lower limit on size, which only the whole process can change."""
    if start[4:].startswith((b"ftyphe", b"ftypmif1")):  # phones also save these as .jpg
        from pillow_heif import HeifImageFile

        return HeifImageFile(path)
    for plugin in _PLUGINS:
        with suppress(ImportError, SyntaxError, IndexError, TypeError, struct.error):
            import_module(f"PIL.{plugin}ImagePlugin")
            opener, accepts = Image.OPEN[plugin.upper().replace("2K", "2000")]
            if accepts and accepts(start) is True:
                return opener(os.fspath(path), os.fspath(path))  # type: ignore[arg-type]
    raise InputError("it is damaged, or not an image")


@contextmanager
def _naming_faults(name: object) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise InputError(f"{name}: it is past Pillow's limit for this kind of file") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"{name}: {reason}") from None


def _orientation(image: Image.Image) -> tuple[bool, int, int]:
    return _ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1), _UPRIGHT)


def _from_tiff(tiff: Tiff, check: SizeCheck | None) -> np.ndarray:
    if check:
        check((tiff.height, tiff.width))
    upright, stored = _canvas(
        tiff.height, tiff.width, _ORIENTATIONS.get(tiff.orientation, _UPRIGHT)
    )
    stored[...] = to_bytes(tiff.pixels())
    return upright


def _from_pillow(image: Image.Image, check: SizeCheck | None) -> np.ndarray:
    check_size(image.height, image.width)
    # Of 16-bit colour Pillow would keep only the high bytes, so an unread file is read otherwise.
    name, tiles = getattr(image, "filename", None), getattr(image, "tile", None)
    unread = Path(name) if name and tiles and not image.tell() else None
    if unread and image.format == "TIFF":
        with open_tiff(unread) as tiff:
            if tiff:
                return _from_tiff(tiff, check)
    if check:
        check((image.height, image.width))
    is_deep = tiles and image.mode in ("RGB", "RGBA") and ";16" in str(tiles[0].args)
    deep = _deep_png(unread) if unread and image.format == "PNG" and is_deep else None
    if deep is None:
        image.load()  # before reading the orientation, which loading a TIFF uses up
    if image.mode.startswith(("I", "F")):
        deep = np.asarray(image)
    height, width = (image.height, image.width) if deep is None else deep.shape[:2]
    upright, stored = _canvas(height, width, _orientation(image))
    if deep is not None:
        stored[...] = np.atleast_3d(to_bytes(deep))
        return upright
    for rows in strips(height, width):
        strip = image.crop((0, rows.start, width, rows.stop))
        strip.info.pop("transparency", None)
        stored[rows] = np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))
    return upright


def _canvas(
    height: int, width: int, orientation: tuple[bool, int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return an empty upright picture, and the view of it that takes the pixels as stored."""
    transposed, down, across = orientation
    upright = np.empty((width, height, 3) if transposed else (height, width, 3), np.uint8)
    return upright, upright[::down, ::across].swapaxes(0, int(transposed))


def _deep_png(path: Path) -> np.ndarray | None:
    import av

    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            return next(container.decode(video=0)).to_ndarray(format="rgb48le")
    except (av.FFmpegError, StopIteration):
        return None  # Pillow will name the damage
