"""Crops to tune on. Most show their image as detection will, at the size of one of its octaves."""

import numpy as np

from gpuped.training.network.crops import LEAST_PIECE, SIDE, Cropper, Framing, StoredImage
from gpuped.training.samples.augment import tint

VARIED = 0.3  # of the pieces are zoomed and turned as in training, so that other poses are kept
ON_PEOPLE = 0.65  # of the rest; the others lie anywhere, and teach the background
TINTED, MIRRORED = 0.5, 0.35
GREATEST_SIZES = (
    80,
    120,
)  # a person is shown in the finest octave in which they are under one of these
HALVED_FROM = 44  # pixels; but only those under this size are shown in the image itself
OCTAVES = 1, 1, 1, 2, 2, 3  # to choose from for the background


class TuningCropper(Cropper):
    def augmented(self, count: int, stride: int, seed: int, number: int) -> tuple[np.ndarray, ...]:
        """Like `crops`, but some are tinted or mirrored."""
        planes, people, known = self.crops(count, stride, seed, number)
        pixels, rng = planes.transpose(0, 2, 3, 1).copy(), np.random.default_rng([seed, number, 1])
        for at in range(count):
            if rng.random() < TINTED:
                pixels[at] = tint(pixels[at], rng)
            if rng.random() < MIRRORED:
                pixels[at], known[at] = pixels[at, :, ::-1], known[at, :, ::-1]
                people[at, :, ::2] = SIDE - people[at, :, 2::-2]
        return pixels.transpose(0, 3, 1, 2), people, known

    def _framing(self, source: StoredImage, room: np.ndarray, rng: np.random.Generator) -> Framing:
        if rng.random() < VARIED:
            return super()._framing(source, room, rng)
        if len(source.people) and (source.has_bystanders or rng.random() < ON_PEOPLE):
            start, stop = rng.choice(source.people).reshape(2, 2)
            size, middle = (stop - start).max() / source.zoom, (start + stop) / 2
            octave = max(np.ceil(np.log2(size / rng.uniform(*GREATEST_SIZES))), size >= HALVED_FROM)
        else:
            octave, middle = rng.choice(OCTAVES), rng.random(2) * source.size
        zoom = max(0.5**octave / source.zoom, LEAST_PIECE / min(source.size))
        return zoom * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.04, 2)), 0.0, middle
