"""Tell whether a frame shows the view that a camera's model has learned.

A landmark is a pair of nearby points across an edge, of which the first was steadily the brighter.
That order survives changes of exposure and of resolution. In any other view it holds by chance, for
half of the pairs. A pan along an edge leaves the pairs across that edge in order, so those that lie
side by side and those that lie one above the other must each pass on their own.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from gpuped.stages.batch import Size

PAIRS = 64  # in each direction, for each light in which the camera was seen
IN_ORDER = 0.75  # the least share of those; the rest may be behind people, or in new shadows
DRIFTS = 0, -0.014, 0.014  # of the frame, each way, by which a camera may have sagged or swayed


@dataclass(frozen=True)
class Landmarks:
    # Flattened from (lights, 2 directions, PAIRS, 2 ends, 2): y and x, as shares of the frame.
    points: tuple[float, ...] = field(hash=False, repr=False)
    fallback: str = ""  # the shipped model that searches other views; if none, the model itself

    def __post_init__(self) -> None:
        if not self.points or len(self.points) % (8 * PAIRS):
            raise ValueError("its scene's landmarks do not come in whole sets")
        if not ((self._places >= 0) & (self._places < 1)).all():
            raise ValueError("its scene has a landmark outside the frame")

    @cached_property
    def _places(self) -> np.ndarray:
        return np.array(self.points, np.float64).reshape(-1, 2, PAIRS, 2, 2).T.copy()

    def are_in(self, pixels: np.ndarray) -> bool:
        """Tell whether a frame shows them. It is (H, W) brightness, or RGB."""
        if pixels.ndim == 3:
            pixels = pixels[..., int(pixels.shape[2] > 2)]
        for indices in self._indices(pixels.shape):
            bright, dark = pixels[indices]
            if (bright > dark).sum(axis=0).min(axis=0).max() >= IN_ORDER * PAIRS:
                return True
        return False

    @lru_cache(32)  # noqa: B019
    def _indices(self, size: Size) -> list[tuple[np.ndarray, ...]]:
        """Return the points' rows and columns in a frame, for each drift."""
        return [
            tuple(
                ((places + drift) * side).astype(int).clip(0, side - 1)
                for places, drift, side in zip(self._places, drifts, size, strict=True)
            )
            for drifts in product(DRIFTS, repeat=2)
        ]
