"""Pictures of a scene with its places."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from gpuped.counting.places import Place
from gpuped.io.drawing import font_of, label
from gpuped.io.images import as_rgb
from gpuped.io.text import printable

COLOURS = ("#ffd60a", "#32d7ff", "#ff7ac8", "#7dff6b", "#ff9f43", "#c5a3ff")  # of places, in turn
GRID_STEPS = (10, 20, 50, 100, 200, 500, 1000)  # pixels
GRID_LINES = 16  # at most, along the longer side
BACKDROP_SIDE = 800  # pixels, at most, of the report's picture
# From the least to the most time: red, green, blue and opacity.
HEAT_COLOURS = np.array(
    [
        (40, 0, 160, 0),
        (130, 30, 200, 170),
        (240, 70, 60, 220),
        (255, 170, 0, 240),
        (255, 255, 190, 255),
    ]
)


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def arrow(line: Place, length: float) -> np.ndarray:
    """Return the corners of an arrow over a line that points `in`: the tip comes first."""
    points = np.array(line.points)
    steps = np.diff(points, axis=0)
    longest = np.hypot(*steps.T).argmax()
    along = steps[longest] / np.hypot(*steps[longest])
    inward, middle = np.array([along[1], -along[0]]), points[longest] + steps[longest] / 2
    half = [(0.2, 0.22), (0.2, 0.07), (-0.4, 0.07)]
    outline = [(0.6, 0.0), *half, *((ahead, -aside) for ahead, aside in reversed(half))]
    return middle + length * np.array(outline) @ np.array([inward, along])


def in_label_at(outline: np.ndarray) -> np.ndarray:
    """Return the middle of the word "in", just past an arrow's tip."""
    return outline[0] + 0.25 * (outline[0] - outline[3:5].mean(axis=0))


def name_at(place: Place) -> tuple[float, float]:
    """Return where a place's name goes: where a line starts, or at the top of a zone."""
    return min(place.points, key=lambda point: point[::-1]) if place.is_zone else place.points[0]


def preview(pixels: np.ndarray, places: Sequence[Place]) -> np.ndarray:
    """Return a frame with a grid and places on it. It keeps its size, so its pixels are true."""
    picture = Image.fromarray(pixels)
    pen, unit = ImageDraw.Draw(picture, "RGBA"), max(max(picture.size) / 800, 0.75)
    _draw_grid(pen, picture.size, unit)
    draw_places(picture, places)
    return as_rgb(picture)


def draw_places(picture: Image.Image, places: Sequence[Place]) -> None:
    """Draw outlines, names, and for each line an arrow that points `in`."""
    pen, unit = ImageDraw.Draw(picture, "RGBA"), max(max(picture.size) / 800, 0.75)
    font = font_of(round(15 * unit))
    for index, place in enumerate(places):
        colour, path = colour_of(index), [*place.points, *place.points[: place.is_zone]]
        if place.is_zone:
            pen.polygon(path, f"{colour}38")
        pen.line(path, "black", round(5 * unit), "curve")
        pen.line(path, colour, round(3 * unit), "curve")
    for index, place in enumerate(places):  # over all the outlines
        colour = colour_of(index)
        if not place.is_zone:
            outline = arrow(place, 56 * unit)
            pen.polygon(outline.ravel().tolist(), colour, "black")
            x, y = in_label_at(outline) + np.array([-8, 9]) * unit
            label(pen, "in", x, y, font, colour)
        x, y = name_at(place)
        label(pen, printable(place.name), x + 4 * unit, max(y - 3 * unit, 38 * unit), font, colour)


def _draw_grid(pen: ImageDraw.ImageDraw, size: tuple[int, int], unit: float) -> None:
    width, height = size
    step = next((step for step in GRID_STEPS if max(size) / step <= GRID_LINES), GRID_STEPS[-1])
    lines = [((x, 0), (x, height)) for x in range(step, width, step)]
    lines += [((0, y), (width, y)) for y in range(step, height, step)]
    for (x, y), (far_x, far_y) in lines:  # light beside dark, to show on any ground
        pen.line((x + 1, y + 1, far_x + 1, far_y + 1), (0, 0, 0, 70))
        pen.line((x, y, far_x, far_y), (255, 255, 255, 130))
    font = font_of(round(12 * unit))
    for (x, y), _ in lines:
        anchor = "ma" if x else "lm"
        pen.text(
            (x or 3, y or 2), str(x or y), "white", font, anchor, stroke_width=2, stroke_fill=0
        )


def as_backdrop(pixels: np.ndarray) -> bytes:
    """Return a small copy of a frame."""
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((BACKDROP_SIDE, BACKDROP_SIDE))
    picture.save(file, "JPEG", quality=80)
    return file.getvalue()


def heat_png(heat: np.ndarray) -> bytes:
    """Return seconds for each cell as a clear layer of colours, to lay over the scene."""
    # By its root and against the busy cells, so that one person who stands does not hide the paths.
    busy = np.quantile(heat[heat > 0], 0.98) if heat.any() else 1.0
    levels = Image.fromarray((255 * np.sqrt(heat / busy).clip(0, 1)).astype(np.uint8))
    levels = levels.resize((4 * levels.width, 4 * levels.height), Image.Resampling.BILINEAR)
    levels, file = levels.filter(ImageFilter.GaussianBlur(2)).convert("P"), io.BytesIO()
    stops = np.linspace(0, 220, len(HEAT_COLOURS))
    palette = np.column_stack([np.interp(range(256), stops, part) for part in HEAT_COLOURS.T])
    levels.putpalette(palette.astype(np.uint8).tobytes(), "RGBA")
    levels.save(file, "PNG")
    return file.getvalue()
