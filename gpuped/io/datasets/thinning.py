"""Which frames a detector searched, going by results that list only the frames with people."""

from collections.abc import Collection, Container, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gpuped.errors import InputError
from gpuped.io.video import read_frames

SURE_STEP = 8  # frames: this many on one regular step are not there by chance
LONG_SILENCE = 30  # labelled frames


def kept_frames(video: str, options: Mapping[str, Any]) -> set[int]:
    """Return the frames that a job with these options searched."""
    kept = set()
    with suppress(InputError):  # the job, too, had only the frames before any damage
        for frame in read_frames(video, fps=options["fps"], frame_rate=options.get("frame_rate")):
            kept.add(frame.number)
    return kept


def searched_frames(listed: Sequence[int], occupied: Collection[int]) -> Container[int] | None:
    """Return the frames that were searched, or None for all. Raises `ValueError` if in doubt.

    `listed` are the frames that have boxes, in order, and `occupied` those with labelled people.
    People stay in view for many frames, so a search of every frame finds them in runs.
    """
    missed = set(occupied) - set(listed)
    if not missed or len(listed) < 2:
        return None
    gaps = np.diff(listed)
    step = int(np.gcd.reduce(gaps))
    if step > 1 and len(listed) >= SURE_STEP and np.median(gaps) == step:
        return range(listed[0] % step, max(occupied) + 1, step)
    if gaps.min() > 1 or _has_regular_holes(np.array(listed)):
        raise ValueError("it seems to skip frames, as with --fps, and does not say which")
    after = sum(frame > listed[-1] for frame in missed)
    if after >= max(LONG_SILENCE, len(occupied) / 2):
        raise ValueError(f"it ends at frame {listed[-1]}, long before the labelled people do")
    return None


def _has_regular_holes(listed: np.ndarray) -> bool:
    """A rate of over half the video's leaves out single frames, evenly spaced."""
    spaces = np.diff(listed[:-1][np.diff(listed) == 2])
    if len(spaces) < SURE_STEP:
        return False
    usual = np.median(spaces)
    return bool((abs(spaces - usual) <= 1).mean() > 0.8)
