"""Line a detector's saved boxes up with images and videos, labelled or not."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from gpuped.detections import Detections
from gpuped.io.containers import VIDEO_SUFFIXES
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.joining import Joined, join, sequence_of
from gpuped.io.datasets.saved import SavedFrame, read_saved
from gpuped.io.datasets.text import naming
from gpuped.io.images import as_rgb

Location = str | os.PathLike[str]


def results_for(path: Location, sources: Sequence[Location], kind: int | None = None) -> Joined:
    """Return the saved frames of each video or image, in order, by the names given.

    `path` and `kind` are as for `read_saved`. Results for other sources are left out.
    """

    names = {str(Path(source).absolute()): str(source) for source in sources}
    unlabelled = [
        Example(name, (0, 0), partial(as_rgb, name), frame=0 if is_video else None)
        for name in names
        for is_video in [Path(name).suffix.lower() in VIDEO_SUFFIXES]
    ]
    joined = _join(Path(path), list(read_saved(path, kind)), unlabelled, None)
    return {given: joined.get(name, []) for name, given in names.items()}


def read_results(
    path: Location, examples: Sequence[Example], kind: int | None = None, *, ids: str | None = None
) -> list[Detections]:
    """Return the detections for each example."""
    saved = list(read_saved(path, kind))
    joined = _join(Path(path), saved, examples, ids)
    frames = {(name, frame.frame): frame for name in joined for frame in joined[name]}
    results = []
    for example in examples:
        frame = frames.get((example.name, None))
        frame = frame or frames.get((sequence_of(example) or "", example.frame))
        results.append((frame or SavedFrame("", None)).in_pixels(example.size))
    return results


def _join(
    path: Path, saved: list[SavedFrame], examples: Sequence[Example], ids: str | None
) -> Joined:
    with naming(path):
        joined = join(saved, examples, ids, one_file=not path.is_dir())
        if not joined and any(len(frame.found) for frame in saved):
            named = saved[0].source or f"image_id {saved[0].image_id}"
            raise ValueError(f"none of its boxes is in these images or videos; it has {named}")
    return joined
