"""`gpuped.track`: the people in a video's frames, with their identities."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from gpuped.api import load
from gpuped.api.detector import Detector
from gpuped.api.videos import FrameDetections, Searcher, detect_frames
from gpuped.defaults import DEFAULT_TIMEOUT
from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.io.formats import Record
from gpuped.io.frames import Frame, Size
from gpuped.io.video import Decoder, source_name
from gpuped.jobs import Job
from gpuped.tracking.follower import looks_in
from gpuped.tracking.matching import FAINTEST
from gpuped.tracking.saved import SavedResults, is_saved
from gpuped.tracking.tracker import RecordTracker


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
    job = Job(
        min_height=min_height,
        max_height=max_height,
        threshold=threshold,
        fps=fps,
        frame_rate=frame_rate,
        timeout=timeout,
    )
    records = tracked_records(source_name(source), detector, job, keep_ids=False)
    return (FrameDetections(r.frame or 0, r.time or 0.0, r.found) for r in records)


def tracked_records(
    name: str, detector: Detector | None, job: Job, keep_ids: bool, least_size: Size = (1, 1)
) -> Iterator[Record]:
    """Check the options now, and return an iterator over one source's tracked records."""
    detector = detector or load(device="cpu" if is_saved(name) else "auto")
    _, threshold = detector.search(**job.search)
    if is_saved(name):
        return _tracked(_saved(name, job, least_size), threshold, keep_ids)
    searcher = Searcher(detector, job.search | {"threshold": FAINTEST * threshold})
    decoder = Decoder(name, job.fps, job.timeout, frame_rate=job.frame_rate, needs_time=True)
    return _tracked(detected_records(searcher, decoder), threshold, keep_ids)


def detected_records(searcher: Searcher, decoder: Decoder) -> Iterator[Record]:
    """Yield each frame's boxes with their looks."""

    def describe(frame: Frame, found: Detections) -> tuple[Size, np.ndarray]:
        return frame.size, looks_in(frame, found)

    results: Any = detect_frames(searcher, decoder, False, describe)
    with closing(results):
        for number, time, found, ((height, width), looks) in results:
            yield Record(width, height, found, number, time, looks)


def _saved(name: str, job: Job, least_size: Size) -> Iterator[Record]:
    with closing(SavedResults([name], job, least_size)) as saved:
        if len(sources := saved.sources) > 1:
            raise InputError(f"{name} holds {len(sources)} sources; the command takes such files")
        yield from saved.read(sources[0])


def _tracked(records: Iterable[Record], threshold: float, keep_ids: bool) -> Iterator[Record]:
    tracker = RecordTracker(threshold, live=False)
    try:
        for record in records:
            is_kept = keep_ids and record.found.tracker_id is not None
            yield from [record] if is_kept else tracker.push(record)
    except InputError:  # a damaged video's good frames come first
        yield from tracker.finish()
        raise
    yield from tracker.finish()
