"""One labelled image."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


def no_boxes() -> np.ndarray:
    return np.empty((0, 4), np.float32)


@dataclass(frozen=True, eq=False)
class Example:
    """A labelled image whose pixels are read on demand. Boxes are 0-based (N, 4) float32 xyxy."""

    name: str  # the path of its image or video
    size: tuple[int, int]  # height, width
    read_image: Callable[[], np.ndarray]  # (H, W, 3) uint8; safe to call from any thread
    boxes: np.ndarray = field(default_factory=no_boxes)
    ignore: np.ndarray = field(default_factory=no_boxes)  # neither people nor background
    read_masks: Callable[[], np.ndarray] | None = None  # (H, W) ints: i + 1 on boxes[i], else 0
    dataset: str = ""  # a short name, never a whole path
    video: str = ""  # frames that share this come in order, and are much like their neighbours
    frame: int | None = None  # its place in that video, from 0
    image_id: int | str | None = None  # what a COCO file calls it
    has_bystanders: bool = False  # people without labels, so its background is no negative
    # Across and down. A video whose pixels are not square is read as it is displayed, and its
    # labels and saved results, which are in stored pixels, are multiplied by this.
    stretch: tuple[float, float] = (1, 1)

    @property
    def original(self) -> tuple[str, int | None]:
        """Equal for the augmented copies of one photo, which Roboflow names `photo.rf.HASH.jpg`."""
        return re.sub(r"\.rf\.[0-9a-f]{32}", "", self.name), self.frame

    @property
    def stored_size(self) -> tuple[int, int]:
        """Its height and width before any `stretch`."""
        return round(self.size[0] / self.stretch[1]), round(self.size[1] / self.stretch[0])

    @property
    def is_portrait(self) -> bool:
        """True for a photo that one person fills, which says little about any camera's scenes."""
        return len(self.boxes) == 1 and self.boxes[0, 3] - self.boxes[0, 1] > 0.75 * self.size[0]

    @property
    def is_occupied(self) -> bool:
        """False if the whole image is background."""
        return len(self.boxes) + len(self.ignore) > 0
