"""One labelled image."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


def no_boxes() -> np.ndarray:
    return np.empty((0, 4), np.float32)


@dataclass(frozen=True, eq=False)
class Example:
    """A labelled image whose pixels are read on demand. Boxes are 0-based (N, 4) float32 xyxy."""

    name: str
    size: tuple[int, int]  # height, width
    read_image: Callable[[], np.ndarray]  # (H, W, 3) uint8; safe to call from any thread
    boxes: np.ndarray = field(default_factory=no_boxes)
    ignore: np.ndarray = field(default_factory=no_boxes)  # neither people nor background
    read_masks: Callable[[], np.ndarray] | None = None  # (H, W) ints: i + 1 on boxes[i], else 0
