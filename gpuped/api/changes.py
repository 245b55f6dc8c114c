"""Search only those frames of a fixed camera that have changed, and repeat the others' boxes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gpuped.api.change_meter import ChangeMeter
from gpuped.api.pending import Pending
from gpuped.detections import Detections
from gpuped.io.frames import Frame

RUN_FRAMES = 250  # a video is searched in runs of so many; nothing is carried from one to the next


class Watch:
    """One camera's frames so far.

    Changes depend on pixels alone, so they may be asked for any number of frames ahead of `people`.
    """

    def __init__(self) -> None:
        self.people: Detections | None = None  # in the last frame that was searched
        self._frames = 0
        self._meter: ChangeMeter | None = None

    def has_changed(self, luma: np.ndarray) -> bool:
        """Tell whether the next frame must be searched."""
        starts_run, self._frames = self._frames % RUN_FRAMES == 0, self._frames + 1
        if starts_run or not self._meter or self._meter.size != luma.shape:
            self._meter = ChangeMeter(luma)
            return True
        return self._meter.has_changed(luma)


def search_changes(
    submit: Callable[[list[Any]], Pending], frames: Sequence[Frame], watches: Iterator[Watch]
) -> Pending:
    """Pass the frames that have changed to `submit`. Each has its watch."""
    seen = [
        (frame, watch, watch.has_changed(frame.luma))
        for frame, watch in zip(frames, watches, strict=False)
    ]
    changed = [frame.image for frame, _, has_changed in seen if has_changed]
    pending = submit(changed) if changed else None

    def finish() -> list[Detections]:
        found, people = iter(pending.result() if pending else ()), []
        for _, watch, has_changed in seen:
            if has_changed:
                watch.people = next(found)
            assert watch.people is not None  # a run's first frame counts as changed
            everyone = np.arange(len(watch.people))
            people.append(watch.people[everyone])  # a copy, which the caller may change
        return people

    return Pending(finish)
