"""RRR's first half: cut a picture into regions, and judge which body part each may be."""

import math
from dataclasses import dataclass, field

import numpy as np

from gpuped.devices import Array
from gpuped.devices.threads import parallel_map
from gpuped.stages.batch import Batch, pixel_offsets
from gpuped.stages.forest import Forest, evaluate_forest
from gpuped.stages.part_maps import LINK_SCORES, mix_levels
from gpuped.stages.planes import Planes, band_height
from gpuped.stages.rays import OCTAVE, RAY_FEATURES, Rays
from gpuped.stages.regions import Regions
from gpuped.stages.superpixels import Hierarchy, segment

MAX_REACH = 16 * OCTAVE  # any region at any height, yet no unused slot


@dataclass(frozen=True)
class Segmenter:
    """gpuped's hierarchy on fewer pixels, or else scikit-image's Felzenszwalb at full size."""

    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    felzenszwalb: tuple[float, ...] = ()  # its scale, sigma and least size

    def __post_init__(self) -> None:
        limits = zip(self.felzenszwalb, (1e6, 100, 1e6), strict=bool(self.felzenszwalb))
        if not all(0 <= value <= limit for value, limit in limits):
            raise ValueError("the settings for Felzenszwalb's segmenter are out of range")

    @property
    def shrink(self) -> int:
        return 1 if self.felzenszwalb else self.hierarchy.shrink

    def segment(self, batch: Batch) -> Regions:
        if not self.felzenszwalb:
            return segment(batch, self.hierarchy)
        from skimage.segmentation import felzenszwalb

        pixels, offsets = batch.device.download(batch.pixels), pixel_offsets(batch.sizes)
        scale, sigma, least = self.felzenszwalb

        def cut(index: int) -> np.ndarray:
            height, width = batch.sizes[index]
            image = pixels[offsets[index] :][: 3 * height * width].reshape(height, width, 3)
            return felzenszwalb(image, scale, sigma, int(least)).ravel()

        maps = parallel_map(cut, range(len(batch.sizes)))
        counts = [int(labels.max()) + 1 for labels in maps]
        firsts = np.cumsum([0, *counts[:-1]])
        labels = np.concatenate(list(map(np.add, maps, firsts)), dtype=np.int32)
        return Regions.flat(batch.device.upload(labels), batch.sizes, counts, self.shrink)


@dataclass(frozen=True, eq=False)
class Classifier:
    """The forest, and how its scores are read."""

    forest: Forest
    parts: int
    link: np.ndarray  # uint8: the evidence, 0 to 255, that each of LINK_SCORES gives for a part
    reach: tuple[int, ...]  # the least and greatest log(mean ray / height) that is worth judging

    def __post_init__(self) -> None:
        if self.forest.features != RAY_FEATURES:
            raise ValueError(f"the forest must read {RAY_FEATURES} features")
        if self.link.dtype != np.uint8 or self.link.shape != LINK_SCORES.shape:
            raise ValueError(f"the link must be {len(LINK_SCORES)} bytes")
        low, high = self.reach
        if not (isinstance(low + high, int) and -MAX_REACH <= low <= high <= MAX_REACH):
            raise ValueError("the forest's reach is out of range")

    def judge(self, rays: Rays, planes: Planes, wanted: Array | None = None) -> Array:
        """Return the forest's scores for every region, or each wanted one, at each band."""
        heights = [log_height(band, planes.shrink) for band in planes.bands]
        low, high = self.reach
        return evaluate_forest(self.forest, rays.log_lengths, heights, low, high, wanted)

    def mix(self, regions: Regions, verdicts: Array) -> Array:
        """Turn those scores into what each finest region adds to the part maps."""
        return mix_levels(regions, verdicts, self.link, self.parts)


def log_height(band: int, shrink: int) -> int:
    """Return a band's height in the units of the rays."""
    return round(OCTAVE * math.log2(band_height(band) / shrink))
