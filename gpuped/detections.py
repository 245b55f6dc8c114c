"""The result of detection in one image."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """The people in one image, as parallel arrays, best first.

    Attributes
    ----------
    xyxy : (N, 4) float32
        Boxes in 0-based pixels, inside the image.
    confidence : (N,) float32
        In [0, 1].
    parts : (N, P, 2) float32 or None
        The (x, y) centres of the body parts, top down; None without a part model.
    tracker_id : (N,) int64 or None
        Who each person is, from 1; None unless they were tracked.
    """

    xyxy: np.ndarray
    confidence: np.ndarray
    parts: np.ndarray | None = None
    tracker_id: np.ndarray | None = None

    def __post_init__(self) -> None:
        count = len(self.confidence)
        if self.xyxy.shape != (count, 4):
            raise ValueError(f"xyxy must have shape ({count}, 4), not {self.xyxy.shape}")
        if self.parts is not None and self.parts.shape[::2] != (count, 2):
            raise ValueError(f"parts must have shape ({count}, P, 2), not {self.parts.shape}")
        if self.tracker_id is not None and self.tracker_id.shape != (count,):
            raise ValueError(f"tracker_id must have shape ({count},), not {self.tracker_id.shape}")

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, index: Any) -> "Detections":
        """Select by mask, slice, list of indices or one index."""
        if isinstance(index, int | np.integer):
            index = [index]
        parts = None if self.parts is None else self.parts[index]
        tracker_id = None if self.tracker_id is None else self.tracker_id[index]
        return Detections(self.xyxy[index], self.confidence[index], parts, tracker_id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detections) and all(
            np.array_equal(value, getattr(other, name)) for name, value in vars(self).items()
        )

    def to_supervision(self) -> Any:
        """Return `supervision.Detections`, with class 0, named "person"."""
        import supervision

        return supervision.Detections(
            xyxy=self.xyxy.copy(),
            confidence=self.confidence.copy(),
            class_id=np.zeros(len(self), int),
            tracker_id=None if self.tracker_id is None else self.tracker_id.copy(),
            data={"class_name": np.full(len(self), "person")},
        )
