"""Degraded copies of a picture, so that one model serves in fog, at night and on thermal cameras.

Each function takes (H, W, 3) uint8 pixels and a generator, and returns new pixels of that size.
"""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

Degradation = Callable[[np.ndarray, np.random.Generator], np.ndarray]

LEVELS = np.arange(256.0)
NOISE_PERIOD = 100_003  # values; a prime, so that the repeats line up with nothing


def _remap(image: np.ndarray, curve: np.ndarray) -> np.ndarray:
    table = np.broadcast_to(curve, (3, 256)).round().clip(0, 255).astype(np.uint8)
    return np.array(Image.fromarray(image).point(table.ravel().tolist()))


def grey(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.array(Image.fromarray(image).convert("L").convert("RGB"))


def fade(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fog: a fifth to three fifths of the light gets through, and haze fills the rest."""
    through = rng.uniform(0.2, 0.6)
    return _remap(image, LEVELS * through + rng.uniform(150, 240) * (1 - through))


def dark(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Night: an eighth to half of the brightness, with crushed shadows and a little noise."""
    dim = _remap(image, 255 * rng.uniform(0.12, 0.5) * (LEVELS / 255) ** rng.uniform(1, 1.5))
    return _add_noise(dim, rng, rng.uniform(0, 3))


def noise(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _add_noise(image, rng, rng.uniform(4, 20))


def blur(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.array(Image.fromarray(image).filter(ImageFilter.GaussianBlur(rng.uniform(0.6, 1.6))))


def sharpen(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.array(ImageEnhance.Sharpness(Image.fromarray(image)).enhance(rng.uniform(1.5, 3.5)))


def invert(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A negative; two times in three a grey one, as a thermal camera gives."""
    return 255 - (grey(image, rng) if rng.random() < 2 / 3 else image)


def tint(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another camera's white balance, exposure and tone curve."""
    gains = np.exp(rng.normal(0, 0.06, (3, 1)) + rng.normal(0, 0.12))
    return _remap(image, 255 * gains * (LEVELS / 255) ** np.exp(rng.normal(0, 0.2)))


DEGRADATIONS: dict[str, Degradation] = {
    function.__name__: function for function in (grey, fade, dark, noise, blur, invert)
}


def smear(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A long exposure of things that move."""
    radii = rng.uniform(0.5, 4), rng.uniform(0.2, 1)
    return np.array(Image.fromarray(image).filter(ImageFilter.BoxBlur(radii)))


def night(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A security camera after dark: grey, smeared, dim, noisy, and compressed."""
    gain = 255 * rng.uniform(0.3, 0.9)
    dim = _remap(smear(grey(image, rng), rng), gain * (LEVELS / 255) ** rng.uniform(1, 1.6))
    file = io.BytesIO()
    noisy = _add_noise(dim[..., 0], rng, rng.uniform(2, 12))
    Image.fromarray(noisy).save(file, "JPEG", quality=int(rng.integers(35, 100)))
    return np.array(Image.open(file).convert("RGB"))


def recolour(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Other clothes, and other walls."""
    bands = Image.fromarray(image).split()
    return np.array(Image.merge("RGB", [bands[band] for band in rng.permutation(3)]))


def tint_and_degrade(image: np.ndarray, rng: np.random.Generator, share: float) -> np.ndarray:
    """Tint half of all pictures, and degrade some."""
    return degrade(tint(image, rng) if rng.random() < 0.5 else image, rng, share)


def degrade(image: np.ndarray, rng: np.random.Generator, share: float) -> np.ndarray:
    """Degrade `share` of all pictures, and that share of those again."""
    degradations = [*DEGRADATIONS.values(), smear, night, recolour]
    for index in rng.permutation(len(degradations))[:2]:
        if rng.random() >= share:
            break
        image = degradations[index](image, rng)
    return image


def _add_noise(image: np.ndarray, rng: np.random.Generator, sigma: float) -> np.ndarray:
    # Drawing every value afresh would cost more than all the rest of a training sample.
    run = rng.standard_normal(min(NOISE_PERIOD, image.size), np.float32) * np.float32(sigma)
    noisy = np.resize(run.round().astype(np.int16), image.shape) + image
    return noisy.clip(0, 255).astype(np.uint8)
