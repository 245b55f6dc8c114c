"""A made-up fixed camera, whose people are red and grow taller towards the bottom of the frame."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from gpuped.adaptation.footage import Snapshot

SIZE = 180, 240
RED = 235, 20, 20


@cache
def view(seed=0):
    """Grey-green clutter at several scales."""
    rng = np.random.default_rng(int(seed))
    layers = [
        np.array(Image.fromarray(rng.integers(60, 200, (3 * n, 4 * n), "u1")).resize(SIZE[::-1]))
        for n in (2, 8, 24)
    ]
    return (np.mean(layers, axis=0)[..., None] * (0.8, 1.1, 1)).astype(np.uint8)


def standing(x, y):
    """Return the box of a person whose feet are there."""
    height = 0.4 * y + 10
    return [x - 0.2 * height, y - height, x + 0.2 * height, y]


def walker(time):
    return standing(25 + time * 37 % 190, 80 + time * 53 % 90)


def with_people(boxes, backdrop=None, seed=0):
    picture = Image.fromarray(view() if backdrop is None else backdrop)
    for x0, y0, x1, y1 in boxes:
        ImageDraw.Draw(picture).rounded_rectangle((x0, y0, x1 - 1, y1 - 1), (x1 - x0) / 2.5, RED)
    noise = np.random.default_rng(seed).integers(-2, 3, (*SIZE, 1))
    return (np.array(picture) + noise).clip(0, 255).astype(np.uint8)


def save_frames(folder, frames):
    folder.mkdir(exist_ok=True)
    for number, pixels in enumerate(frames):
        Image.fromarray(pixels).save(folder / f"{number:04}.jpg", quality=95, subsampling=0)
    return folder


def snapshots(frames):
    made = []
    for place, pixels in enumerate(frames):
        Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=95, subsampling=0)
        size = pixels.shape[:2]
        made.append(Snapshot(place, f"{place}.jpg", None, size, size, jpeg.getvalue()))
    return made
