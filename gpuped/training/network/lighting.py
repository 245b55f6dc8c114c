"""A new light for each crop of a batch, whenever it is used. Black stays black."""

import numpy as np

from gpuped.devices.jit import jit

LAMPS = 0.2
PATCHES = 4  # of uneven light, along a side
MIRRORED = 0.5


def varied(
    pixels: np.ndarray,
    people: np.ndarray,
    known: np.ndarray,
    rng: np.random.Generator,
    lamps: float = LAMPS,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mirror half of some crops, and change the gamma, colour and light of all.

    A share `lamps` of them get a light so coloured that it tells nothing of skin or clothes.
    """
    count, side = len(pixels), pixels.shape[-1]

    def noise(share: float, spread: float, rows: int = 1, cols: int = 1) -> np.ndarray:
        """Return normal values for `share` of the crops, and zeros for the rest."""
        return (rng.random((count, 1, 1)) < share) * rng.normal(0, spread, (count, rows, cols))

    same = np.eye(3)
    colour, hue = same - 1 / 3, np.roll(same, 1, axis=0) - np.roll(same, -1, axis=0)
    mixing = 1 / 3 + colour * np.exp(noise(0.6, 0.35)) + hue * noise(0.4, 0.15)
    cast = noise(0.8, 0.04, 3) + noise(0.15, 0.25, 3)
    lamp = noise(lamps, 0.7, 3)
    cast += lamp - lamp.max(axis=1, keepdims=True)
    exposure = noise(0.8, 0.2) - np.abs(noise(0.12, 1.0))
    curves = 255 * (np.arange(256) / 255) ** np.exp(noise(0.5, 0.35)[:, 0])

    places = ((np.arange(side) + 0.5) * PATCHES / side - 0.5).clip(0, PATCHES - 1)
    spread = (1 - np.abs(places[:, None] - np.arange(PATCHES))).clip(0).astype(np.float32)
    light = spread @ np.exp(noise(0.3, 0.45, PATCHES, PATCHES), dtype=np.float32) @ spread.T

    is_mirrored, lit = rng.random(count) < MIRRORED, np.empty_like(pixels)
    mixing = (np.exp(cast + exposure) * mixing).astype(np.float32)
    _relight(pixels, is_mirrored, curves.astype(np.float32), mixing, light, lit)
    people, known = people.copy(), known.copy()
    people[is_mirrored, :, ::2] = side - people[is_mirrored, :, 2::-2]
    known[is_mirrored] = known[is_mirrored, :, ::-1]
    return lit, people, known


@jit
def _relight(
    pixels: np.ndarray,  # (N, 3, H, W)
    is_mirrored: np.ndarray,  # (N,)
    curves: np.ndarray,  # (N, 256)
    mixing: np.ndarray,  # (N, 3, 3)
    light: np.ndarray,  # (N, H, W)
    out: np.ndarray,
) -> None:
    count, _, height, width = pixels.shape
    line = np.empty((3, width), np.float32)
    for crop in range(count):
        for y in range(height):
            for band in range(3):
                for x in range(width):
                    level = curves[crop, pixels[crop, band, y, x]]
                    line[band, np.uintp(width - 1 - x if is_mirrored[crop] else x)] = level
            for band in range(3):
                red, green, blue = mixing[crop, band]
                for x in range(width):
                    mixed = red * line[0, x] + green * line[1, x] + blue * line[2, x]
                    level = np.int32(mixed * light[crop, y, x] + np.float32(0.5))
                    out[crop, band, y, x] = min(max(level, np.int32(0)), np.int32(255))
