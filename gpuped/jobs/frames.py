"""One camera's results frame by frame, as Python's iterators give them."""

import os
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpuped.api import load
from gpuped.api.detector import Detector
from gpuped.defaults import DEFAULT_DECODER, DEFAULT_TIMEOUT
from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.io.sources import video_source
from gpuped.io.video import source_name
from gpuped.jobs.camera import Camera, Item, Needs, Options
from gpuped.jobs.driver import Driver
from gpuped.jobs.saved import SavedResults, is_saved
from gpuped.jobs.tracking import Identities, TrackingInPlace, for_tracking


class FrameDetections(NamedTuple):
    frame: int  # from 0
    time: float  # seconds
    detections: Detections


class FrameWithPixels(NamedTuple):
    frame: int
    time: float
    detections: Detections
    pixels: np.ndarray  # (H, W, 3) uint8 RGB, to which the boxes refer


def detect_frames(
    video: object, detector: Detector, options: Options, pixels: bool
) -> Iterator[Any]:
    """Check the arguments of `Detector.detect_video` now, and return its iterator."""
    detector.search(**options.search)
    source = video_source(source_name(video))
    return each_frame(
        Camera(source.shown, [Item(source)], [detector], options, Needs(frames=pixels))
    )


def track(
    source: str | os.PathLike[str],
    detector: Detector | None = None,
    *,
    min_height: float | None = None,
    max_height: float | None = None,
    threshold: float | None = None,
    fps: float | None = None,
    frame_rate: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    decoder: str = DEFAULT_DECODER,
) -> Iterator[FrameDetections]:
    """Yield each frame's number, its time in seconds, and its people with their `tracker_id`.

    Frames come four seconds of video late, so that boxes can be smoothed, and short gaps filled
    with boxes of confidence 0. `Tracker` answers at once. The options are `detect_video`'s.

    Parameters
    ----------
    source : path or str
        A video or a stream, or the results that `gpuped detect` saved of one.
    detector : Detector, optional
        By default, `gpuped.load()`.
    threshold : float, optional
        The least confidence that shows a new person. Fainter boxes keep one who is known.
    """
    options = Options(
        min_height=min_height,
        max_height=max_height,
        threshold=threshold,
        fps=fps,
        frame_rate=frame_rate,
        timeout=timeout,
        decoder=decoder,
    )
    name = source_name(source)
    detector = detector or load(device="cpu" if is_saved(name) else "auto")
    options, threshold = for_tracking(options, detector)
    step = TrackingInPlace(threshold, False, Identities())
    item = Item(video_source(name))
    camera = Camera(item.source.shown, [item], [detector], options, Needs(appearance=True), [step])
    return _each_saved_frame(camera) if is_saved(name) else each_frame(camera)


def _each_saved_frame(camera: Camera) -> Iterator[FrameDetections]:
    with closing(SavedResults([camera.name], camera.options)) as saved:
        if (count := len({source.name for source in saved.sources})) > 1:
            raise InputError(f"{camera.name} holds {count} sources; the command takes such files")
        for source in saved.sources:  # each run of a live job
            items, stopped = [Item(source)], threading.Event()
            yield from each_frame(replace(camera, items=items, replay=saved.read, stopped=stopped))


def each_frame(camera: Camera) -> Iterator[Any]:
    """Yield the camera's frames. A damaged video's good ones come before its `InputError`."""
    problem = None
    with closing(iter(Driver([camera]))) as updates:
        for update in updates:
            problem = problem or update.problem
            for place, record in enumerate(update.records):
                result: Any = record.frame, record.time, record.found
                if camera.needs.frames:
                    yield FrameWithPixels._make((*result, update.frames[place].pixels))
                else:
                    yield FrameDetections._make(result)
    if problem:
        raise InputError(problem)
