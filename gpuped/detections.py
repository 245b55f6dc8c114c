"""The result of detection in one image."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuped.errors import InputError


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
    earlier : (M, 6) float64 or None
        From a `Tracker`, for a `Counter`: the time, identity and corners of each box in which
        someone who is new in this frame was seen before they were confirmed.
    """

    xyxy: np.ndarray
    confidence: np.ndarray
    parts: np.ndarray | None = None
    tracker_id: np.ndarray | None = None
    earlier: np.ndarray | None = field(default=None, repr=False)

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
        earlier = self.earlier
        if earlier is not None and tracker_id is not None:
            earlier = earlier[np.isin(earlier[:, 1], tracker_id)]
        return Detections(self.xyxy[index], self.confidence[index], parts, tracker_id, earlier)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detections) and all(
            np.array_equal(getattr(self, name), getattr(other, name))
            for name in ("xyxy", "confidence", "parts", "tracker_id")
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


def as_detections(found: Any) -> Detections:
    """Return gpuped's `Detections`, given those or supervision's. A missing confidence is 1."""
    if isinstance(found, Detections):
        return found
    if not hasattr(found, "xyxy"):
        raise InputError(
            f"expected gpuped's or supervision's Detections, not {type(found).__name__}; "
            "wrap boxes as gpuped.Detections(xyxy, confidence)"
        )
    xyxy, confidence = np.asarray(found.xyxy, np.float32), getattr(found, "confidence", None)
    confidence = np.asarray(np.ones(len(xyxy)) if confidence is None else confidence, np.float32)
    return Detections(xyxy, confidence, tracker_id=getattr(found, "tracker_id", None))
