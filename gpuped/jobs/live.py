"""Search the newest frames of several live cameras, batched on one device."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from gpuped.api.changes import Watch
from gpuped.detections import Detections
from gpuped.detectors.scene import Scene
from gpuped.errors import InputError
from gpuped.io import live
from gpuped.io.ahead import join_threads, start_thread
from gpuped.io.frames import Frame
from gpuped.jobs.camera import Camera, Update
from gpuped.jobs.search import CODEC_THREADS, Searcher
from gpuped.jobs.worker import Worker
from gpuped.tracking.tracker import Tracker

HEARTBEAT = 0.5  # seconds after which a camera has an update, if only an empty one
BATCH_SECONDS = 0.1  # that a batch should take at most, as its first frame waits for its last
LOAD_SECONDS = 5.0  # over which a camera is overloaded if it drops
OVERLOADED = 0.1  # this share of its frames


@dataclass(eq=False)
class _Watched:
    camera: Camera
    worker: Worker
    feed: live.LiveStream
    changes: Watch = field(default_factory=Watch)
    updated: float = 0.0  # by `time.monotonic`
    load: tuple[float, int, int] = (0.0, 0, 0)  # a time, and the frames searched and dropped by it

    def update(self, frame: Frame | None = None, found: Detections | None = None) -> Update:
        camera = self.camera
        update = Update(camera.items[0])
        if frame and found is not None:
            if camera.ignore:
                found = found[Scene(ignore=camera.ignore).allows(found.xyxy, frame.size)]
            update = self.worker.update(camera.items[0], [frame], [found])
            update.frames, camera.status.frame = [frame], frame
        update.camera, self.updated = camera, time.monotonic()
        self._tell_status()
        return update

    def _tell_status(self) -> None:
        status, feed = self.camera.status, self.feed
        status.dropped = feed.dropped
        since, searched, dropped = self.load
        if self.updated - since >= LOAD_SECONDS:
            searched, dropped = status.searched - searched, status.dropped - dropped
            status.is_overloaded = dropped > OVERLOADED * (searched + dropped)
            self.load = self.updated, status.searched, status.dropped
        if feed.state != "watching":
            status.outage = feed.state, feed.problem
        elif status.frame:
            status.outage = None


def watch(workers: Mapping[Camera, Worker]) -> Iterator[Update]:
    """Yield updates until all cameras have ended, which few do. Cameras take turns."""
    _warm_up(workers)
    change = threading.Condition()
    turns: deque[_Watched] = deque()
    for camera, worker in workers.items():
        options, source = camera.options, camera.items[0].source
        settings = live.LiveDecoder(
            source.name,
            options.fps,
            options.timeout,
            worker.searcher.batch_size,
            threads=CODEC_THREADS,
            card=worker.card,
        )
        turns.append(_Watched(camera, worker, live.LiveStream(settings, change, camera.name)))
    stop = {one.feed: threading.Event() for one in turns}
    threads = [start_thread(feed.watch, event) for feed, event in stop.items()]
    most = 1  # frames in a batch
    try:
        while turns:
            with change:
                change.wait_for(lambda: any(one.feed.has_news for one in turns), HEARTBEAT / 2)
                news, taken = _take_turns(turns, most, stop)
            yield from news
            if taken:
                began = time.monotonic()
                updates = _search(taken)
                in_time = int(len(taken) * BATCH_SECONDS / (time.monotonic() - began + 1e-6))
                one, frame = taken[0]
                most = max(
                    min(in_time, one.worker.searcher.batch_size(frame.geometry.shown_size)), 1
                )
                yield from updates
    finally:
        for event in stop.values():
            event.set()
        join_threads(threads, HEARTBEAT)


def _take_turns(
    turns: deque[_Watched], most: int, stop: Mapping[live.LiveStream, threading.Event]
) -> tuple[list[Update], list[tuple[_Watched, Frame]]]:
    """Return the updates that need no search, and a frame from each camera, up to the `most`."""
    news: list[Update] = []
    taken: list[tuple[_Watched, Frame]] = []
    for _ in range(len(turns)):
        one = turns.popleft()
        if one.camera.stopped.is_set():
            stop[one.feed].set()
            continue
        if one.feed.take_outage():
            news.append(one.update())
            news[-1].is_break = True
        elif frame := one.feed.take():
            taken.append((one, frame))
        elif one.feed.has_ended and not one.feed.is_waiting:
            news.append(one.update())
            news[-1].problem, news[-1].ends_source = one.feed.problem, True
            continue
        elif time.monotonic() - one.updated >= HEARTBEAT / 2:
            news.append(one.update())
        turns.append(one)
        if len(taken) == most:
            break
    return news, taken


def _search(taken: list[tuple[_Watched, Frame]]) -> list[Update]:
    """Cameras with the same detector and heights share a batch."""
    batches = defaultdict(list)
    for one, frame in taken:
        batches[_kind(one.worker.searcher)].append((one, frame))
    updates = []
    for batch in batches.values():
        frames, watches = [frame for _, frame in batch], [one.changes for one, _ in batch]
        searched = batch[0][0].worker.searcher.search_frames([frames], False, watches)
        found = [people for _, some in searched for people in some]
        updates += [one.update(*both) for (one, _), *both in zip(batch, frames, found, strict=True)]  # type: ignore[arg-type]
    return updates


def _kind(searcher: Searcher) -> tuple[object, ...]:
    return searcher.detector, *searcher.options.values()


def _warm_up(workers: Mapping[Camera, Worker]) -> None:
    """Load or compile all code now, or the first frames would be seconds late."""
    for searcher in {_kind(one.searcher): one.searcher for one in workers.values()}.values():
        scene = searcher.detector.model.scene
        size = scene.heights.size if scene and scene.heights else (240, 320)
        frames = [Frame.still(np.full((*size, 3), level, np.uint8)) for level in (0, 255)]
        with suppress(InputError):  # places to ignore may have been drawn on another shape
            list(searcher.search_frames([[frame] for frame in frames], False))
    if any(camera.needs.appearance for camera in workers):
        twins = Detections(np.array([[0, 0, 4, 8]] * 2, np.float32), np.ones(2, np.float32))
        tracker = Tracker()
        for second in range(2):
            tracker.update(twins, second, np.zeros((8, 8, 3), np.uint8))
