"""People as a camera in the ceiling sees them, made from masked photos taken from the front.

A figure is cut into level slices. Each becomes an oval as wide as the body is there, and they are
stacked from the feet up, the nearer ones larger. Arms and legs swing forward and back.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

SLICES = 30
CANVAS = 288  # pixels
BODY = 150  # pixels that a whole height would take, at the distance of the floor
CROWN, NECK, SHOULDERS, HIPS = 0.055, 0.135, 0.22, 0.52  # of the way down a figure


def from_above(figure: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Return an RGBA view of an RGBA figure, from straight above or up to about 30° off."""
    canvas = Image.new("RGBA", (CANVAS, CANVAS))
    heading = rng.uniform(0, 2 * np.pi)
    lean = rng.uniform(0.03, 0.6) * BODY * np.array([np.cos(heading), np.sin(heading)])
    ceiling, swing, stoop = rng.uniform(1.5, 3), rng.normal(0, 0.14), rng.uniform(0, 0.07)
    girth, shade = rng.uniform(1, 1.35), rng.uniform(0.4, 1)
    hair = _hair(figure, rng)
    for down in np.linspace(0.98, CROWN, SLICES):
        nearness = ceiling / (ceiling - 1 + down)
        zoom = nearness * BODY / figure.height
        is_head = down < NECK
        top = max(down - 0.04, SHOULDERS)  # clothes hide the neck
        band = figure.crop((0, top * figure.height, figure.width, (top + 0.06) * figure.height + 1))
        if not (extent := band.getbbox()):
            continue
        band = ImageEnhance.Brightness(band.crop(extent)).enhance(1 - (1 - shade) * down)
        width = 0.125 * figure.height * zoom if is_head else girth * band.width * zoom
        middle = CANVAS / 2 + lean * ((1 - down) * nearness - 0.7)
        middle[1] += stoop * BODY * nearness * (1 - down) ** 4
        if is_head:
            _stack(canvas, hair, middle, width, 1.15 * width)
        elif down > HIPS:
            _limbs(canvas, band, middle, 0.5 * width, 0.5 * width, swing * BODY * (down - HIPS) * 3)
        else:
            reach = -swing * BODY * max(down - SHOULDERS, 0) * 4
            _limbs(canvas, band, middle, 0.85 * width, 0.22 * width, reach)
            _stack(canvas, band, middle, (1 if down < SHOULDERS else 0.8) * width, 0.55 * width)
    canvas = canvas.filter(ImageFilter.GaussianBlur(0.8))
    return canvas.crop(canvas.getbbox())


def _hair(figure: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Return a mottled patch in the colour of the darker half of a figure's crown."""
    crown = np.asarray(figure)[: round(CROWN * figure.height) + 1].reshape(-1, 4)
    colours = crown[crown[:, 3] >= crown[:, 3].max() // 2, :3]
    colour = np.quantile(colours, rng.uniform(0.1, 0.5), axis=0)
    mottled = colour * np.exp(rng.normal(0, 0.2, (5, 5, 1))) + rng.normal(0, 5, (5, 5, 1))
    return Image.fromarray(mottled.clip(0, 255).astype(np.uint8)).convert("RGBA")


def _limbs(
    canvas: Image.Image,
    band: Image.Image,
    middle: np.ndarray,
    gap: float,
    side: float,
    reach: float,
) -> None:
    """Stack the two ends of a slice, `gap` apart, one `reach` ahead and the other behind."""
    third = -(-band.width // 3)
    for sign, left in ((-1, 0), (1, band.width - third)):
        end = band.crop((left, 0, left + third, band.height))
        _stack(canvas, end, middle + sign * np.array([gap / 2, reach]), side, 1.4 * side)


def _stack(
    canvas: Image.Image, band: Image.Image, middle: np.ndarray, width: float, depth: float
) -> None:
    size = max(round(width), 2), max(round(depth), 2)
    colours = np.asarray(band, float)
    weights = colours[..., 3:] + 1e-3
    mean = (colours * weights).sum(axis=(0, 1)) / weights.sum()
    face = Image.new("RGBA", band.size, (*mean[:3].astype(int).tolist(), 255))
    face.alpha_composite(band)
    oval = Image.new("L", size)
    ImageDraw.Draw(oval).ellipse((0, 0, size[0] - 1, size[1] - 1), 255)
    corner = np.rint(middle - np.divide(size, 2)).astype(int)
    canvas.paste(face.resize(size, Image.Resampling.BILINEAR), tuple(corner), oval)
