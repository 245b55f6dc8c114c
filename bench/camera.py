"""A camera's own model on its video, with decoding included, on one core."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from bench.frames import save_video
from bench.report import Row
from bench.rivals import HOG, on_threads
from bench.suite import Suite, require
from gpuped import Detector, load
from gpuped.defaults import DEFAULT_MODEL
from gpuped.evaluation import score
from gpuped.io.datasets import Example, read_dataset
from gpuped.io.video import read_frames

CAMERA_MODEL, DECODING = "The camera's model", "Decoding alone"
FULL_SEARCH = "The same, skipping nothing"
STILL_LENGTH = 3  # times that of the real video, since it goes by much faster
GRAIN, GRAIN_FRAMES = 2, 17  # a sensor's noise, in grey levels, and how soon it repeats


def camera(suite: Suite) -> Iterator[Row]:
    """Frames/s on the start of the video; and AP50 on all of it, if a gt.txt lies beside it."""
    if not suite.camera:
        return
    model, video = suite.camera
    count = sum(1 for _ in islice(read_frames(video), suite.scope.video_frames))
    detectors = {
        CAMERA_MODEL: load(model, "cpu"),
        FULL_SEARCH: load(model, "cpu", full_search=True),
        DEFAULT_MODEL: load(DEFAULT_MODEL, "cpu"),
    }
    passes: dict[str, Callable[[], Iterable[Any]]] = {
        name: partial(detector.detect_video, video) for name, detector in detectors.items()
    }
    for name, rival in suite.rivals.items():
        if name != HOG:
            passes[name] = partial(_search, rival, video)
    examples = read_dataset(video.parent) if video.with_name("gt.txt").is_file() else []
    for name, rate in _rates(suite, passes | {DECODING: partial(_decode, video)}, count).items():
        row: Row = {"Detector": name, "Frames/s": rate}
        if examples and name in detectors:
            row["AP50"] = f"{100 * _ap50(detectors[name], video, examples):.1f}"
        yield row


def still(suite: Suite) -> Iterator[Row]:
    """Frames/s on videos made from its first frame, in which nothing moves."""
    if not suite.camera:
        return
    model, video = suite.camera
    detector, count = load(model, "cpu"), STILL_LENGTH * suite.scope.video_frames
    picture, rng = next(iter(read_frames(video))).pixels, np.random.default_rng(0)
    grains = (rng.normal(0, GRAIN, (*picture.shape[:2], 1)) for _ in range(GRAIN_FRAMES))
    noisy = [(picture + grain).round().clip(0, 255).astype(np.uint8) for grain in grains]
    with tempfile.TemporaryDirectory() as scratch:
        for title, pictures in (("One frame, repeated", [picture]), ("With sensor noise", noisy)):
            save_video(clip := Path(scratch, "still.mp4"), islice(cycle(pictures), count))
            passes: dict[str, Callable[[], Iterable[Any]]] = {
                CAMERA_MODEL: partial(detector.detect_video, clip),
                DECODING: partial(_decode, clip),
            }
            rates = _rates(suite, passes, count)
            yield {"Video": title, **rates, "Share": f"{rates[CAMERA_MODEL] / rates[DECODING]:.0%}"}


def _rates(
    suite: Suite, passes: dict[str, Callable[[], Iterable[Any]]], count: int
) -> dict[str, float]:
    def run(start: Callable[[], Iterable[Any]]) -> None:
        deque(islice(start(), count), 0)

    with on_threads(1), _on_one_core():
        seconds = suite.race({name: partial(run, start) for name, start in passes.items()})
    return {name: count / spent for name, spent in seconds.items()}


def _ap50(detector: Detector, video: Path, examples: list[Example]) -> float:
    require(examples[0].stretch == (1, 1), "the labelled video has square pixels")
    found = {frame: one for frame, _, one in detector.detect_video(video, threshold=0)}
    return score(examples, [found[example.frame] for example in examples]).ap50


def _decode(video: Path) -> Iterator[Any]:
    import av

    with av.open(str(video)) as container:
        container.streams.video[0].thread_count = 1
        yield from container.decode(video=0)


def _search(rival: Any, video: Path) -> Iterator[Any]:
    return (rival.detect(frame.pixels) for frame in read_frames(video))


@contextmanager
def _on_one_core() -> Iterator[None]:
    """Where the system allows it, keep a decoder's own threads from using the other cores."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
