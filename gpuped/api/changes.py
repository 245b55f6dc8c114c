"""Search a fixed camera's frames only where they have changed, and keep the other boxes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gpuped.api.pending import Pending
from gpuped.detections import Detections
from gpuped.devices.jit import inline, jit
from gpuped.io.frames import Frame
from gpuped.stages.changes.grid import bits_across, changed_down, everywhere
from gpuped.stages.changes.measure import Memory

RUN_FRAMES = 250  # a video is searched in runs of so many; nothing is carried from one to the next
# A box is out of date once its core has changed. That is well inside the cores of the windows that
# found it, so those are searched again. These are half its sides, in heights of the box.
CORE_ACROSS, CORE_DOWN = 0.1, 0.35
# A new box and a kept one show the same person if they share so much of their union, or of the
# less confident one.
SAME_UNION, SAME_INSIDE = 0.45, 0.85


class Watch:
    """One camera's frames so far. `changes` and `update` each take the frames in order.

    Changes depend on pixels alone, so they may be asked for any number of frames ahead.
    """

    def __init__(self) -> None:
        self._frames = 0
        self._memory: Memory | None = None
        self._people: Detections | None = None

    def changes(self, luma: np.ndarray) -> np.ndarray | None:
        """Return where the next frame must be searched, if anywhere."""
        starts_run, self._frames = self._frames % RUN_FRAMES == 0, self._frames + 1
        if starts_run or not self._memory or self._memory.size != luma.shape:
            self._memory = Memory(luma)
            return everywhere(luma.shape)
        return self._memory.changes(luma)

    def update(self, changes: np.ndarray, found: Detections) -> None:
        """Take the people who were found where a frame has changed."""
        self._people = found if self._people is None else _updated(self._people, found, changes)

    def people(self) -> Detections:
        """Return everyone in view, in arrays that the caller may change."""
        own = self._people
        assert own is not None  # the first frame is all new
        parts = None if own.parts is None else own.parts.copy()
        return Detections(own.xyxy.copy(), own.confidence.copy(), parts)


def search_changes(
    submit: Callable[[list[Any], list[np.ndarray]], Pending],
    frames: Sequence[Frame],
    watches: Iterator[Watch],
) -> Pending:
    """Pass the frames that have changed, and their changes, to `submit`. Each has its watch."""
    seen, changed, places = [], [], []
    for frame, watch in zip(frames, watches, strict=False):
        changes = watch.changes(frame.luma)
        seen.append((watch, changes))
        if changes is not None:
            changed.append(frame.image)
            places.append(changes)
    pending = submit(changed, places) if changed else None

    def finish() -> list[Detections]:
        found = iter(pending.result() if pending else ())
        people = []
        for watch, changes in seen:
            if changes is not None:
                watch.update(changes, next(found))
            people.append(watch.people())
        return people

    return Pending(finish)


def _updated(old: Detections, new: Detections, changes: np.ndarray) -> Detections:
    xyxy = np.concatenate([old.xyxy, new.xyxy])
    confidence = np.concatenate([old.confidence, new.confidence])
    parts = None if old.parts is None or new.parts is None else np.vstack([old.parts, new.parts])
    order = np.argsort(-confidence, kind="stable")
    stay = order[: _sift(xyxy, order, len(old), changes)]
    return Detections(xyxy[stay], confidence[stay], None if parts is None else parts[stay])


@inline
def _is_out_of_date(box: np.ndarray, changes: np.ndarray) -> bool:
    x, y, height = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[3] - box[1]
    across, down = CORE_ACROSS * height, CORE_DOWN * height
    columns = bits_across(changes, int(x - across), int(x + across))
    return changed_down(changes, int(y - down), int(y + down)) & columns != 0


@inline
def _is_same(box: np.ndarray, better: np.ndarray) -> bool:
    width = max(min(box[2], better[2]) - max(box[0], better[0]), 0)
    height = max(min(box[3], better[3]) - max(box[1], better[1]), 0)
    shared, own = width * height, (box[2] - box[0]) * (box[3] - box[1])
    other = (better[2] - better[0]) * (better[3] - better[1])
    return shared > min(SAME_UNION * (own + other - shared), SAME_INSIDE * own)


@jit
def _sift(xyxy: np.ndarray, order: np.ndarray, old: int, changes: np.ndarray) -> int:
    """Move the boxes that stay to the front of `order`, and count them. The first are `old`."""
    count = 0
    for index in order:
        stays = index >= old or not _is_out_of_date(xyxy[index], changes)
        for better in order[:count]:
            if stays and (better < old) != (index < old):
                stays = not _is_same(xyxy[index], xyxy[better])
        if stays:
            order[count] = index
            count += 1
    return count
