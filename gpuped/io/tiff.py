"""TIFF files of deep or very many pixels, which tifffile reads in any layout, unlike Pillow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gpuped.errors import InputError

MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = range(3)  # photometric interpretations


class Tiff:
    """The first page of an open file."""

    def __init__(self, page: Any) -> None:
        self._page = page
        self.height, self.width = int(page.imagelength), int(page.imagewidth)
        self.orientation = page.tags.valueof("Orientation", 1)

    def pixels(self) -> np.ndarray:
        """Return the stored (H, W, 1 or 3) samples, in their own type."""
        page = self._page
        spans = zip(page.dataoffsets, page.databytecounts, strict=True)
        if max(start + length for start, length in spans) > page.parent.filehandle.size:
            raise InputError("it is truncated")
        # The axes are planes, depth, rows, columns and samples; the first or the last has length 1.
        samples = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        samples = np.moveaxis(samples, 0, 2).reshape(self.height, self.width, -1)
        samples = samples[..., : 3 if page.photometric == _RGB else 1]
        if page.photometric == _WHITE_IS_ZERO:
            return (1 if samples.dtype.kind == "f" else (1 << page.bitspersample) - 1) - samples
        return samples


@contextmanager
def open_tiff(path: Path) -> Iterator[Tiff | None]:
    """Yield None for a file that is Pillow's to read: one with a palette, say, or of bytes."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            is_large = page.imagelength * page.imagewidth > (Image.MAX_IMAGE_PIXELS or np.inf)
            is_plain = page.photometric in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB)
            is_simple = is_plain and page.imagedepth == 1 and page.samplesperpixel <= 4
            bits = np.max(page.bitspersample)
            yield Tiff(page) if is_simple and (bits > 8 or (bits == 8 and is_large)) else None
    except (tifffile.TiffFileError, LookupError, TypeError, ArithmeticError):
        raise InputError("it is damaged, or not an image") from None
