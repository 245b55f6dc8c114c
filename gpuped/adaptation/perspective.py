"""How tall people are at each place in a fixed camera's view.

On level ground, a person's height in pixels is a linear function of where their feet are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gpuped.defaults import DEFAULT_MIN_HEIGHT
from gpuped.detectors.scene import HeightMap, feet
from gpuped.stages.batch import Size

GRID = 24, 16  # rows and columns of a height map
SHORTEST, TALLEST = 0.33, 1.35  # of the usual height: most of a toddler, and a tall cyclist
WHOLE_ASPECT = 0.6  # a box that is wider than this, for its height, holds only part of someone
SHOWN = 0.7  # of the height of someone who was seen, for one like them who is partly hidden
SPREAD = 0.1  # of whole people's heights about the usual one
REPEATS = 8  # boxes that are worth one independent box, since the same people come again and again
EDGE = 0.01  # of the frame's height; a box so near the top or the bottom may be cut off


def is_cut_off(boxes: np.ndarray, size: Size) -> np.ndarray:
    """Return which boxes reach the top or the bottom of the frame."""
    return (boxes[:, 1] < EDGE * size[0]) | (boxes[:, 3] > (1 - EDGE) * size[0])


@dataclass(frozen=True)
class Perspective:
    size: Size
    plane: np.ndarray  # (3,) times (x, y, 1), with x and y in frames from the centre: a height
    covariance: np.ndarray  # (3, 3) of the plane

    @classmethod
    def fit(cls, boxes: np.ndarray, size: Size) -> "Perspective":
        """Fit to (N, 4) boxes, of which a minority may be wrong or partly hidden."""
        whole = boxes[~is_cut_off(boxes, size)]
        boxes = whole if len(whole) >= len(boxes) / 5 else boxes
        terms, heights = _terms(feet(boxes), size), boxes[:, 3] - boxes[:, 1]
        # Before any box, the ground is thought to lie about level in the frame, at any slope.
        prior = np.diag(1 / np.square([0.3 * np.median(heights), size[0], size[0]]))
        trust = np.ones(len(boxes))
        for _ in range(20):
            weighted = terms.T * trust / (REPEATS * (SPREAD * heights) ** 2)
            covariance = np.linalg.inv(weighted @ terms + prior)
            plane = covariance @ weighted @ heights
            misfit = np.log(heights / np.maximum(terms @ plane, 1))
            trust = 1 / (1 + (misfit / np.where(misfit < 0, SPREAD, 2 * SPREAD)) ** 2)
        return cls(size, plane, covariance)

    def usual(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the greatest that the usual height may be at (..., 2) points."""
        terms = _terms(points, self.size)
        doubt = 2 * np.sqrt(((terms @ self.covariance) * terms).sum(axis=-1))
        return terms @ self.plane - doubt, terms @ self.plane + doubt

    def misfit(self, boxes: np.ndarray) -> np.ndarray:
        """Return the log of how many times too tall each box is; negative if it is too short."""
        low, high = (height.clip(1) for height in self.usual(feet(boxes)))
        heights = np.maximum(boxes[:, 3] - boxes[:, 1], 1)
        misfit = np.log(heights / np.clip(heights, low, high))
        return np.where(is_cut_off(boxes, self.size), misfit.clip(0), misfit)

    def height_map(self, people: np.ndarray, others: Sequence[np.ndarray] = ()) -> HeightMap:
        """Allow what the plane allows, and heights like those of `people` near where they stood.

        Small people take the most time to search for. Below the default least height, they are
        looked for only where they were seen, and only if they are a tenth of all. `others` are more
        boxes to allow, such as those that the plane does not fit.
        """
        ys, xs = (np.linspace(0, side, n + 1) for side, n in zip(self.size, GRID, strict=True))
        low, high = self.usual(np.dstack(np.meshgrid(xs, ys)))
        shortest = SHORTEST * ndimage.minimum_filter(low, 2)[1:, 1:]
        tallest = TALLEST * ndimage.maximum_filter(high, 2)[1:, 1:]
        shortest = np.minimum(shortest, SHOWN * ys[:-1, None])  # cut off by the top of the frame
        shortest[-1] = 0  # and by its bottom
        heights = people[:, 3] - people[:, 1]
        few, many = (0.9 * np.quantile(heights, (0.1, 0.3))).clip(
            DEFAULT_MIN_HEIGHT / 2, DEFAULT_MIN_HEIGHT
        )
        least = min(few, heights.max())
        shortest = np.maximum(shortest, SHOWN * many)
        people = np.vstack([people, *others])
        people = people[people[:, 3] - people[:, 1] >= least]
        heights = people[:, 3] - people[:, 1]

        cells = np.clip(feet(people)[:, ::-1] * GRID // self.size, 0, np.subtract(GRID, 1))
        for (row, column), box, height in zip(cells.astype(int), people, heights, strict=True):
            near = np.s_[max(row - 1, 0) : row + 2, max(column - 2, 0) : column + 3]
            is_whole = box[2] - box[0] < WHOLE_ASPECT * height
            shortest[near] = np.minimum(shortest[near], height * (SHOWN if is_whole else 0.9))
            tallest[near] = np.maximum(tallest[near], height * 1.15)
        tallest = np.maximum(tallest, shortest)
        lows, highs = (tuple(grid.round().ravel().tolist()) for grid in (shortest, tallest))
        return HeightMap(self.size, GRID[1], lows, highs, round(least))


def _terms(points: np.ndarray, size: Size) -> np.ndarray:
    return np.concatenate([points / size[::-1] - 0.5, np.ones_like(points[..., :1])], axis=-1)
