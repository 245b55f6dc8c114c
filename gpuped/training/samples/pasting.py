"""Paste people into empty scenes, and things in front of people."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from gpuped.evaluation.matching import share_inside
from gpuped.io.datasets import Example
from gpuped.training.samples.sample import Sample, with_visible

FIGURE_HEIGHT = 200  # pixels, at the most
COLLAGE_SIZE = 560, 400
THERMAL_SHARE = 0.2  # of collages
LEAST_UNCOVERED = 0.5  # of a pasted person's pixels, for them to count as one


def figures_in(example: Example) -> list[Image.Image]:
    """Return an image's masked people, each as RGBA with a soft edge."""
    assert example.read_masks is not None
    pixels, masks, figures = example.read_image(), example.read_masks(), []
    for index, box in enumerate(example.boxes):
        alpha = Image.fromarray(np.where(masks == index + 1, np.uint8(255), np.uint8(0)))
        if box[3] - box[1] >= FIGURE_HEIGHT / 2 and alpha.getbbox():
            figure = Image.fromarray(pixels)
            figure.putalpha(alpha.filter(ImageFilter.GaussianBlur(0.8)))
            figure = figure.crop(alpha.getbbox())
            figure.thumbnail((FIGURE_HEIGHT, FIGURE_HEIGHT))
            figures.append(figure)
    return figures


def collage(
    backdrop: np.ndarray, figures: Sequence[Image.Image], rng: np.random.Generator
) -> Sample:
    """Stand a few people on a backdrop, alone and in knots; sometimes as a thermal camera would."""
    canvas = Image.fromarray(backdrop).resize(COLLAGE_SIZE, Image.Resampling.BILINEAR)
    is_thermal = rng.random() < THERMAL_SHARE
    if is_thermal:
        canvas = _warmed(canvas, rng.uniform(20, 110), rng.uniform(-0.5, 0.5))
    usual, placed = rng.uniform(80, 170), list[tuple[np.ndarray, Image.Image]]()
    for index in rng.integers(len(figures), size=rng.integers(4, 9)):
        figure = figures[index]
        height = usual * np.exp(rng.normal(0, 0.12))
        width = height * figure.width / figure.height * np.exp(rng.normal(0.12, 0.14))
        figure = figure.resize((max(round(width), 1), round(height)), Image.Resampling.BILINEAR)
        if rng.random() < 0.3:
            figure = figure.rotate(rng.uniform(-15, 15), Image.Resampling.BILINEAR, expand=True)
            figure = figure.crop(figure.getbbox())
        if is_thermal:
            figure = _warmed(figure, rng.uniform(170, 240), rng.uniform(-0.35, 0.35))
        corner = rng.random(2) * np.subtract(COLLAGE_SIZE, figure.size)
        if placed and rng.random() < 0.4:
            corner = placed[-1][0] + rng.uniform(-1, 1, 2) * (0.35, 0.4) * height
        placed.append((np.rint(corner).astype(int), figure))

    placed.sort(key=lambda one: one[0][1] + one[1].height)  # the nearest feet go on last
    owners = Image.new("L", COLLAGE_SIZE)
    for number, (corner, figure) in enumerate(placed, 1):
        canvas.paste(figure, tuple(corner), figure)
        owners.paste(number, tuple(corner), figure.getchannel("A").point([0] * 128 + [255] * 128))
    return _labelled(np.array(canvas), np.asarray(owners), placed)


def with_stranger(
    sample: Sample, figure: Image.Image, size: float, lean: float, rng: np.random.Generator
) -> Sample:
    """Paste a figure of `size` pixels, turned by up to `lean` degrees, where it hides nobody.

    Some are warm shapes, and some take on their ground's colour, as people in poor light do.
    """
    scales = size / max(figure.size) * np.array([np.exp(rng.normal(0.1, 0.14)), 1])
    figure = figure.resize(np.ceil(figure.size * scales).astype(int).tolist())
    figure = figure.rotate(rng.uniform(-lean, lean), Image.Resampling.BILINEAR, expand=True)
    figure = figure.crop(figure.getchannel("A").point([0] * 128 + [255] * 128).getbbox())
    full, sides = np.array(sample.pixels.shape[1::-1]), np.array(figure.size)
    if (full < (1, 0.6) * sides).any():
        return sample
    corner = (rng.random(2) * (full - (1, 0.6) * sides)).astype(int)
    x0, y0, x1, y1 = box = np.concatenate([corner, np.minimum(corner + sides, full)])
    if (share_inside(sample.people, box) > 0.3).any():
        return sample
    pixels, kind = sample.pixels.copy(), rng.random()
    if kind < THERMAL_SHARE / 2:
        pixels = np.array(_warmed(Image.fromarray(pixels), rng.uniform(30, 120), 0.4))
        figure = _warmed(figure, rng.uniform(150, 240), rng.uniform(-0.35, 0.35))
    ground, shown = pixels[y0:y1, x0:x1], np.asarray(figure, np.float32)[: y1 - y0]
    colours, cover = shown[..., :3], shown[..., 3:] / 255
    if kind > 0.75:
        contrast, level = rng.uniform(0.5, 1), rng.uniform(0.4, 1.1)
        colours = (colours - colours.mean(axis=(0, 1))) * contrast + ground.mean(
            axis=(0, 1)
        ) * level
    ground[:] = ground * (1 - cover) + colours.clip(0, 255) * cover
    return replace(sample, pixels=pixels, people=np.vstack([sample.people, box]))


def decoy(sample: Sample, patch: Image.Image, rng: np.random.Generator) -> Sample:
    """Paste a rounded piece of a patch beside the people, so that a pasted edge tells nothing."""
    sides = rng.integers(12, 70, 2)
    corner = (rng.random(2) * sample.pixels.shape[1::-1] - sides / 2).astype(int)
    if (share_inside(sample.people, np.concatenate([corner, corner + sides])) > 0.15).any():
        return sample
    outline = Image.new("L", tuple(sides))
    for start, stop in (0.4 * rng.random((2, 2, 2)) + [[0], [0.6]]) * sides:
        ImageDraw.Draw(outline).ellipse([*start, *stop], 255)
    canvas = Image.fromarray(sample.pixels)
    canvas.paste(patch.resize(outline.size), tuple(corner), outline.filter(ImageFilter.SMOOTH))
    return replace(sample, pixels=np.array(canvas))


def hide_legs(sample: Sample, patch: Image.Image, rng: np.random.Generator) -> Sample:
    """Put a patch in front of someone, or anywhere if there is nobody, so that it tells nothing."""
    size = np.array(sample.pixels.shape[1::-1])
    if len(sample.people):
        person = sample.people[rng.integers(len(sample.people))]
    else:
        corner = rng.random(2) * size
        person = np.concatenate([corner, corner + rng.uniform(60, 160) * np.array([0.4, 1])])
    width, height = person[2:] - person[:2]
    reach = rng.uniform((-1.5, 0.45, 0.1, 0.02), (-0.1, 0.8, 1.5, 0.3)) * (
        width,
        height,
        width,
        height,
    )
    cover = np.rint(person + reach).clip(0, np.tile(size, 2)).astype(int)
    if (cover[2:] <= cover[:2]).any():
        return sample
    pixels = sample.pixels.copy()
    stretched = patch.resize(tuple(cover[2:] - cover[:2]), Image.Resampling.BILINEAR)
    pixels[cover[1] : cover[3], cover[0] : cover[2]] = stretched

    people = sample.people
    across = np.minimum(people[:, 2], cover[2]) - np.maximum(people[:, 0], cover[0])
    is_cut = (across >= 0.75 * (people[:, 2] - people[:, 0])) & (people[:, 3] <= cover[3])
    visible = people.copy()
    visible[is_cut, 3] = np.clip(cover[1], people[is_cut, 1], people[is_cut, 3])
    is_covered = ~is_cut & (share_inside(people, cover) > 0.25)
    ignore = np.concatenate([sample.ignore, people[is_covered]])
    sample = replace(sample, pixels=pixels, people=people[~is_covered], ignore=ignore)
    return with_visible(sample, visible[~is_covered])


def _warmed(picture: Image.Image, level: float, contrast: float) -> Image.Image:
    """Return a grey, soft copy about one level of brightness."""
    curve = np.clip(level + contrast * (np.arange(256) - 128), 0, 255).astype(int).tolist()
    warmed = picture.convert("L").point(curve).filter(ImageFilter.BoxBlur(1)).convert("RGB")
    if picture.mode == "RGBA":
        warmed.putalpha(picture.getchannel("A"))
    return warmed


def _labelled(
    pixels: np.ndarray, owners: np.ndarray, placed: Sequence[tuple[np.ndarray, Image.Image]]
) -> Sample:
    whole, visible, ignore = [], [], []
    for number, (corner, figure) in enumerate(placed, 1):
        mine = owners == number
        if box := Image.fromarray(mine).getbbox():
            area = np.count_nonzero(np.asarray(figure.getchannel("A")) >= 128)
            if np.count_nonzero(mine) < LEAST_UNCOVERED * area:
                ignore.append(box)
            else:
                whole.append([*corner, *corner + figure.size])
                visible.append(box)
    people, shown, doubtful = (np.array(b, float).reshape(-1, 4) for b in (whole, visible, ignore))
    return with_visible(Sample(pixels, people, doubtful), shown)
