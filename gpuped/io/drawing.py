"""Draw detections on pictures."""

from collections import deque
from collections.abc import Iterable, Mapping
from colorsys import hsv_to_rgb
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
TRAIL = 3.0  # seconds
GOLDEN = 0.618034  # of a turn between two people's hues, which keeps any few far apart


class Trails:
    """Where each tracked person's feet have been in the last seconds."""

    def __init__(self, saved: Iterable[Any] = ()) -> None:
        self._steps = {person: deque(steps) for person, steps in saved}  # each a time, x and y

    def save(self) -> list[Any]:
        return [[person, list(steps)] for person, steps in self._steps.items()]

    def add(self, people: Detections, time: float) -> None:
        """Take the next frame's people."""
        assert people.tracker_id is not None
        self._steps = {who: at for who, at in self._steps.items() if time - at[-1][0] <= TRAIL}
        for person, box in zip(people.tracker_id.tolist(), people.xyxy.tolist(), strict=True):
            steps = self._steps.setdefault(person, deque())
            steps.append((time, (box[0] + box[2]) / 2, box[3]))
            while time - steps[0][0] > TRAIL:
                steps.popleft()

    def of(self, person: int) -> list[tuple[float, float]]:
        return [(x, y) for _, x, y in self._steps.get(person, ())]


def draw(
    image: Any, found: Detections, caption: str = "", trails: Trails | None = None
) -> np.ndarray:
    """Return an RGB copy of `image` with boxes, confidences and body parts drawn on it.

    Tracked people get a colour each, their identity in place of a confidence, and their `trails`.
    """
    picture = Image.fromarray(as_rgb(image))
    pen = ImageDraw.Draw(picture)
    unit = max(picture.size) / 800  # so that marks look alike at every resolution
    line, font = max(round(2 * unit), 1), font_of(max(round(12 * unit), 10))
    for index in reversed(range(len(found))):  # the best ends up on top
        left, top, right, bottom = found.xyxy[index].round().tolist()
        text, colour, width = f"{found.confidence[index]:.2f}", BOX_COLOUR, line
        if found.tracker_id is not None:
            person = int(found.tracker_id[index])
            text, colour = f"#{person}", _colour_of(person)
            width = line if found.confidence[index] else 1  # thin where a gap was filled
            if trails:
                pen.line(trails.of(person), colour, line)
        pen.rectangle((left, top, max(right - 1, left), max(bottom - 1, top)), None, colour, width)
        label(pen, text, left, top, font, colour)
        if found.parts is not None:
            for centre, fill in zip(found.parts[index].tolist(), PART_COLOURS, strict=False):
                pen.circle(centre, 1.5 * line + 1, fill, "black")
    if caption:
        label(pen, caption, 0, picture.height, font, (255, 255, 255))
    return as_rgb(picture)


def contact_sheet(panels: Mapping[str, np.ndarray]) -> np.ndarray:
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
        ImageDraw.Draw(page).text((left, top + 6), title, "black", font_of(16))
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


def label(
    pen: ImageDraw.ImageDraw, text: str, left: float, bottom: float, font: Any, colour: Any
) -> None:
    """Write `text` on a plate that stands on (left, bottom), or as near as stays in the picture."""
    width, height = font.getlength(text) + 4, font.size + 2
    left, top = max(min(left, pen.im.size[0] - width), 0), max(bottom - height, 0)
    pen.rectangle((left, top, left + width, top + height), colour)
    pen.text((left + 2, top), text, "black", font)


def _colour_of(person: int) -> tuple[int, int, int]:
    red, green, blue = hsv_to_rgb(person * GOLDEN % 1, 0.7, 255)
    return int(red), int(green), int(blue)


@cache
def font_of(size: int) -> Any:
    return ImageFont.load_default(size)
