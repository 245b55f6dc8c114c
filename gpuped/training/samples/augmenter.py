"""An endless supply of samples, of which only a few are in memory at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from gpuped.devices.threads import Result, parallel_map
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.training.samples.augment import night, tint_and_degrade
from gpuped.training.samples.overhead import from_above
from gpuped.training.samples.pasting import collage, figures_in, hide_legs
from gpuped.training.samples.sample import Augmentation, Sample, frame
from gpuped.training.samples.windows import Cutter

CHUNK = 32  # images read at once
SAMPLES_PER_READ = 2  # samples of each image that is read
MAX_FIGURES, MAX_PATCHES, PATCH_SIDE = 1024, 256, 128
NEGATIVE_SHARE = 0.45  # of the images read, if there are negatives
TURNED_SHARE = 0.25  # of empty images: on its side, a picture has new things that look like people
PORTRAIT_WEIGHT = 0.4  # posed photos are plentiful, alike, and short of background


@dataclass(frozen=True)
class Augmenter:
    examples: Sequence[Example]
    negatives: Sequence[Example]
    augmentation: Augmentation
    progress: Progress

    def map_samples(
        self,
        count: int,
        work: Callable[[Cutter, np.random.Generator], Result],
        seed: Sequence[int],
        step: str,
    ) -> Iterator[Result]:
        """Yield what `work` makes of `count` new samples. It runs in several threads."""
        sources, figures, patches = [*self.examples, *self.negatives], self._figures, self._patches
        picks = self._pick(-(-count // SAMPLES_PER_READ), np.random.default_rng(seed))

        def sample_image(place: int) -> list[Result]:
            rng, example = np.random.default_rng([*seed, place]), sources[picks[place]]
            pixels, results = example.read_image(), []
            for _ in range(SAMPLES_PER_READ):
                sample = Sample(pixels, example.boxes, example.ignore, example.has_bystanders)
                is_backdrop = figures and picks[place] >= len(self.examples)
                if is_backdrop and rng.random() < self.augmentation.collages / NEGATIVE_SHARE:
                    sample = collage(pixels, figures, rng)
                elif not example.is_occupied and rng.random() < TURNED_SHARE:
                    sample = replace(sample, pixels=np.rot90(pixels, int(rng.integers(1, 4))))
                results.append(work(Cutter.of(self._augment(sample, patches, rng)), rng))
            return results

        for start in range(0, len(picks), CHUNK):
            places = range(start, min(start + CHUNK, len(picks)))
            for results in parallel_map(sample_image, places):
                yield from results
            self.progress(step, places.stop, len(picks))

    def _augment(
        self, sample: Sample, patches: list[Image.Image], rng: np.random.Generator
    ) -> Sample:
        augmentation = self.augmentation
        sample = frame(sample, augmentation, rng)
        for _ in range(1 + (len(sample.people) > 4)):
            if rng.random() < augmentation.hidden:
                sample = hide_legs(sample, patches[rng.integers(len(patches))], rng)
        is_small = sample.people[:, 3] - sample.people[:, 1] < 0.85 * augmentation.least
        ignore = np.concatenate([sample.ignore, sample.people[is_small]])
        people = sample.people[~is_small]
        if len(people) and rng.random() < augmentation.night:
            pixels = night(sample.pixels, rng)
        else:
            pixels = tint_and_degrade(sample.pixels, rng, augmentation.degraded)
        return replace(
            sample, pixels=pixels, people=people, ignore=ignore, least=augmentation.least
        )

    def _pick(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Choose images in proportion to their weights, with as few repeats as that allows."""
        weights = np.array([PORTRAIT_WEIGHT if one.is_portrait else 1.0 for one in self.examples])
        share = NEGATIVE_SHARE / len(self.negatives) if self.negatives else 0
        weights *= (1 - share * len(self.negatives)) / weights.sum()
        weights = np.concatenate([weights, np.full(len(self.negatives), share)])
        order = rng.permutation(len(weights))
        marks = (np.arange(count) + rng.random()) / count * weights.sum()
        picks = order[np.searchsorted(weights[order].cumsum(), marks).clip(max=len(order) - 1)]
        # Shuffled, so that early images stand for all; but a video is cheap only in order.
        picks = rng.permutation(picks)
        in_video = np.array([bool(one.video) for one in (*self.examples, *self.negatives)])[picks]
        picks[in_video] = np.sort(picks[in_video])
        return picks

    @cached_property
    def _figures(self) -> list[Image.Image]:
        figures = figures_of(self.examples) if self.negatives and self.augmentation.collages else []
        rng, count = np.random.default_rng(0), round(self.augmentation.overheads * len(figures))
        turned = (
            from_above(figure, rng).rotate(rng.uniform(0, 360), expand=True)
            for figure in figures[:count]
        )
        return [figure.crop(figure.getbbox()) for figure in turned] + figures[count:]

    @cached_property
    def _patches(self) -> list[Image.Image]:
        return patches_of(self.negatives)


def figures_of(examples: Sequence[Example]) -> list[Image.Image]:
    """Return some of the masked people, to paste elsewhere."""
    masked = _spread([one for one in examples if one.read_masks], MAX_FIGURES)
    return _spread([one for some in parallel_map(figures_in, masked) for one in some], MAX_FIGURES)


def patches_of(negatives: Sequence[Example]) -> list[Image.Image]:
    """Return bits of the negatives, and a few blends of plain colours, to hide people behind."""
    rng = np.random.default_rng(0)
    patches = [Image.fromarray(rng.integers(30, 220, (2, 2, 3), np.uint8)) for _ in range(16)]
    for negative in _spread(negatives, MAX_PATCHES):
        pixels = negative.read_image()
        y, x = rng.integers(np.maximum(np.subtract(pixels.shape[:2], PATCH_SIDE), 1))
        patches.append(Image.fromarray(pixels[y : y + PATCH_SIDE, x : x + PATCH_SIDE].copy()))
    return patches


def _spread(items: Sequence[Result], most: int) -> list[Result]:
    return list(items[:: len(items) // most + 1])
