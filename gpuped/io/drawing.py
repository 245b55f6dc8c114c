"""Draw detections on pictures."""

from collections.abc import Mapping
from functools import cache
from math import ceil, sqrt
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from gpuped.atomic import atomic_path
from gpuped.detections import Detections
from gpuped.io.images import as_rgb
from gpuped.io.signature import SIGNATURE

BOX_COLOUR = (0, 255, 110)
PART_COLOURS = ((255, 70, 70), (255, 220, 0), (60, 160, 255))  # top down
PANEL_WIDTH = 768  # pixels, of each picture on a sheet


def draw(image: Any, found: Detections, caption: str = "") -> np.ndarray:
    """Return an RGB copy of `image` with boxes, confidences and body parts drawn on it."""
    picture = Image.fromarray(as_rgb(image))
    pen = ImageDraw.Draw(picture)
    unit = max(picture.size) / 800  # so that marks look alike at every resolution
    line, font = max(round(2 * unit), 1), _font(max(round(12 * unit), 10))
    for index in reversed(range(len(found))):  # the best ends up on top
        left, top, right, bottom = found.xyxy[index].round().tolist()
        pen.rectangle(
            (left, top, max(right - 1, left), max(bottom - 1, top)), None, BOX_COLOUR, line
        )
        _label(pen, f"{found.confidence[index]:.2f}", left, top, font, BOX_COLOUR)
        if found.parts is not None:
            for centre, colour in zip(found.parts[index].tolist(), PART_COLOURS, strict=False):
                pen.circle(centre, 1.5 * line + 1, colour, "black")
    if caption:
        _label(pen, caption, 0, picture.height, font, (255, 255, 255))
    return as_rgb(picture)


def sheet(panels: Mapping[str, np.ndarray]) -> np.ndarray:
    """Lay out titled RGB pictures in a grid."""
    columns, title_height, gap = ceil(sqrt(len(panels))), 30, 8
    pictures = [Image.fromarray(pixels) for pixels in panels.values()]
    scales = [PANEL_WIDTH / max(picture.size) for picture in pictures]
    pictures = [
        picture.resize((ceil(picture.width * scale), ceil(picture.height * scale)))
        for picture, scale in zip(pictures, scales, strict=True)
    ]
    width = max(PANEL_WIDTH // 2, *(picture.width for picture in pictures)) + gap
    height = max(picture.height for picture in pictures) + title_height + gap
    page = Image.new("RGB", (columns * width + gap, ceil(len(panels) / columns) * height), "white")
    for index, (title, picture) in enumerate(zip(panels, pictures, strict=True)):
        left, top = index % columns * width + gap, index // columns * height
        ImageDraw.Draw(page).text((left, top + 6), title, "black", _font(16))
        page.paste(picture, (left, top + title_height))
    return as_rgb(page)


def save_picture(pixels: np.ndarray, path: Path) -> None:
    """Write a signed JPEG or PNG file, by its suffix, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as draft:
        text = PngInfo()
        text.add_text("Comment", SIGNATURE)
        picture = Image.fromarray(pixels)
        picture.save(draft, quality=92, comment=SIGNATURE, compress_level=2, pnginfo=text)


def _label(
    pen: ImageDraw.ImageDraw, text: str, left: float, bottom: float, font: Any, colour: Any
) -> None:
    """Write `text` on a plate that stands on (left, bottom), or as near as stays in the picture."""
    width, height = font.getlength(text) + 4, font.size + 2
    left, top = max(min(left, pen.im.size[0] - width), 0), max(bottom - height, 0)
    pen.rectangle((left, top, left + width, top + height), colour)
    pen.text((left + 2, top), text, "black", font)


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
