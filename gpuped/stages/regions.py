"""Hierarchies of regions for a batch of images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuped.devices import Array, Device, device_of
from gpuped.stages.batch import Size

# A row of `Regions.frames` describes one label map. A last row holds the totals.
HEIGHT, WIDTH, FIRST_PIXEL = range(3)
FRAME_COLUMNS = 3


def frame_table(sizes: Sequence[Size], shrink: int) -> np.ndarray:
    """Lay out the label maps of images of these sizes, each `shrink` times smaller."""
    frames = np.zeros((len(sizes) + 1, FRAME_COLUMNS), np.int64)
    frames[:-1, :FIRST_PIXEL] = -(-np.array(sizes) // shrink)
    frames[1:, FIRST_PIXEL] = np.cumsum(frames[:-1, HEIGHT] * frames[:-1, WIDTH])
    return frames


@dataclass(frozen=True)
class Regions:
    """Nested regions. Each has a slot, numbered across the batch; slots may be unused."""

    labels: Array  # (pixels,) int32: the slot of each pixel's finest region
    ancestors: Array  # (slots, levels) int32: for a finest region, its slot at each level; else 0
    frames: np.ndarray  # (images + 1, FRAME_COLUMNS) int64
    starts: np.ndarray  # (images, levels + 1) int64: each level's first slot, then the end
    shrink: int  # image pixels along the side of a pixel of `labels`

    @property
    def device(self) -> Device:
        return device_of(self.labels)

    @property
    def slots(self) -> int:
        return self.ancestors.shape[0]

    @property
    def levels(self) -> int:
        return self.ancestors.shape[1]

    @classmethod
    def flat(
        cls, labels: Array, sizes: Sequence[Size], counts: Sequence[int], shrink: int
    ) -> "Regions":
        """Make one level out of packed label maps, whose image `i` uses `counts[i]` slots."""
        edges = np.cumsum([0, *counts], dtype=np.int64)
        ancestors = device_of(labels).upload(np.arange(edges[-1], dtype=np.int32)[:, None])
        starts = np.stack([edges[:-1], edges[1:]], axis=1)
        return cls(labels, ancestors, frame_table(sizes, shrink), starts, shrink)
