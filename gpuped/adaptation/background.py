"""What a fixed camera sees when nobody is there, and what in each frame differs from that.

The background is a median over frames in like light. Pixels under anything that might be a person
are left out of it, so someone who stands still for most of the footage does not become part of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from gpuped.adaptation.footage import Snapshot, evenly, size_within
from gpuped.evaluation import Progress
from gpuped.stages.batch import Size
from gpuped.training.chunked import map_with_progress

PIXELS = 400 * 300  # of the reduced frames that are compared
MEDIAN_FRAMES = 40
LEAST_CLEAR = 3  # frames in which a pixel must be uncovered
LEAST_IN_LIGHT = 12  # frames that have a background of their own
OTHER_LIGHT = 0.7  # frames are split in two if that leaves this share of their differences


@dataclass(frozen=True)
class Foreground:
    """Which pixels of one reduced frame differ from its background."""

    background: np.ndarray  # (h, w, 3) uint8, which frames in like light share
    moved: np.ndarray  # (h, w) bool
    scale: np.ndarray  # (4,) from a box in the frame to one in these

    def moved_share(self, boxes: np.ndarray) -> np.ndarray:
        """Return how much of each of the frame's (N, 4) boxes has moved."""
        sums = np.pad(self.moved.cumsum(axis=0, dtype=np.int32).cumsum(axis=1), (1, 0))
        corners = np.rint(boxes * self.scale).clip(0, self.moved.shape[::-1] * 2)
        x0, y0, x1, y1 = corners.astype(int).T
        moved = sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]
        return moved / np.maximum((x1 - x0) * (y1 - y0), 1)

    def isolated(self, pixels: np.ndarray) -> np.ndarray:
        """Return the frame with all that has not moved blurred away."""
        frame = Image.fromarray(pixels)
        filled = ndimage.minimum_filter(ndimage.maximum_filter(self.moved, 7), 3)
        mask = Image.fromarray(ndimage.uniform_filter(filled * np.uint8(255), 3))
        blur = Image.fromarray(self.background).reduce(16)
        blur, mask = (one.resize(frame.size, Image.Resampling.BILINEAR) for one in (blur, mask))
        return np.array(Image.composite(frame, blur, mask))


class View(NamedTuple):
    """A background, and the least and the greatest values about each of its pixels."""

    pixels: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray) -> "View":
        near = 3, 3, 1
        return cls(
            pixels, ndimage.minimum_filter(pixels, near), ndimage.maximum_filter(pixels, near)
        )


def find_foreground(
    snapshots: Sequence[Snapshot], covered: Sequence[np.ndarray], progress: Progress
) -> list[Foreground]:
    """Compare each frame with its background. `covered` has each one's boxes of possible people."""
    size = size_within(snapshots[0].size, PIXELS)
    scale = np.tile(np.divide(size, snapshots[0].size)[::-1], 2)
    step = "learning the background"
    frames = np.array(
        map_with_progress(lambda snapshot: snapshot.reduced(size), snapshots, step, progress)
    )
    views: dict[int, View] = {}
    for light in lightings(frames):
        sample = evenly(light.tolist(), MEDIAN_FRAMES)
        hidden = np.array([paint(covered[at] * scale, size) for at in sample])
        views |= dict.fromkeys(light.tolist(), View.of(_background(frames[sample], hidden)))

    def compare(at: int) -> Foreground:
        return Foreground(views[at].pixels, _differs(frames[at], views[at]), scale)

    return map_with_progress(compare, range(len(snapshots)), "finding what moves", progress)


def lightings(frames: np.ndarray) -> list[np.ndarray]:
    """Group frames by their light, such as sun, shade and night; return each group's indices.

    Frames are compared by the median of their differences, which people do not move.
    """
    points = frames[:, 4::12, 4::12].reshape(len(frames), -1).astype(np.int16)
    distances = np.array([np.quantile(np.abs(points - point), 0.7, axis=1) for point in points])

    def split(group: np.ndarray) -> list[np.ndarray]:
        within = distances[np.ix_(group, group)] + 1  # a level is as near as frames can be
        costs = np.array([np.minimum(row, within).sum(axis=1) for row in within])
        first, second = np.unravel_index(costs.argmin(), costs.shape)
        is_first = within[first] <= within[second]
        is_gain = costs.min() < OTHER_LIGHT * costs.diagonal().min()
        if not is_gain or min(is_first.sum(), (~is_first).sum()) < LEAST_IN_LIGHT:
            return [group]
        return split(group[is_first]) + split(group[~is_first])

    return split(np.arange(len(frames)))


def paint(boxes: np.ndarray, size: Size, margin: float = 0.08) -> np.ndarray:
    """Return a mask of the boxes, each grown by a share of its height."""
    mask = np.zeros(size, bool)
    grown = boxes + margin * (boxes[:, 3:] - boxes[:, 1:2]) * (-1, -1, 1, 1)
    for x0, y0, x1, y1 in np.rint(grown).clip(0).astype(int):
        mask[y0:y1, x0:x1] = True
    return mask


def _background(frames: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    usual = np.sort(frames, axis=0)[len(frames) // 2]
    clear = (~hidden).sum(axis=0)
    ordered = np.sort(np.where(hidden[..., None], np.uint8(255), frames), axis=0)
    middle = np.take_along_axis(ordered, (clear // 2)[None, ..., None], axis=0)[0]
    return np.where((clear >= LEAST_CLEAR)[..., None], middle, usual)


def _differs(frame: np.ndarray, view: View) -> np.ndarray:
    """Return where a frame differs from a view, allowing for exposure, noise and a slight shake."""
    pixels = frame.astype(np.float32)
    theirs, ours = (image[::4, ::4].reshape(-1, 3) for image in (view.pixels, pixels))
    quantiles = [np.quantile(image, (0.15, 0.5, 0.85), axis=0) for image in (theirs, ours)]
    gain = np.clip((np.ptp(quantiles[0], axis=0) + 8) / (np.ptp(quantiles[1], axis=0) + 8), 0.5, 2)
    if np.median(np.abs(_centred(theirs - gain * ours))) < np.median(
        np.abs(_centred(theirs - ours))
    ):
        pixels, ours = pixels * gain.astype(np.float32), ours * gain
    pixels += np.median(theirs - ours, axis=0)
    beyond = reduce(
        np.maximum, np.maximum(view.low - pixels, pixels - view.high).transpose(2, 0, 1)
    )
    noise = np.median(np.abs(pixels[::4, ::4] - view.pixels[::4, ::4]))
    return ndimage.binary_opening(beyond > max(3 * noise, 0.12 * theirs.std(), 3), np.ones((2, 2)))


def _centred(values: np.ndarray) -> np.ndarray:
    return values - np.median(values, axis=0)
