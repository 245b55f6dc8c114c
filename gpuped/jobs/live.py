"""Search the newest frames of several live cameras, batched on one device."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from gpuped.api.changes import Watch
from gpuped.api.videos import CODEC_THREADS
from gpuped.errors import InputError
from gpuped.io.ahead import join_threads, start_thread
from gpuped.io.frames import Frame, Size
from gpuped.io.live import Camera, LiveDecoder
from gpuped.jobs.tasks import Item, Step
from gpuped.jobs.worker import Worker

HEARTBEAT = 0.5  # seconds after which there is a step, if only an empty one, for the job to save
BATCH_SECONDS = 0.1  # that a batch should take at most, as its first frame waits for its last


def watch(worker: Worker, items: Sequence[Item]) -> Iterator[Step]:
    """Yield steps until all cameras have ended, which only stdin does. Cameras take turns."""
    job, searcher = worker.job, worker.searcher
    _warm_up(worker)
    change, stop = threading.Condition(), threading.Event()
    turns: deque[tuple[Item, Camera]] = deque()
    for item in items:
        settings = LiveDecoder(
            item.source.name, job.fps, job.timeout, searcher.batch_size, threads=CODEC_THREADS
        )
        turns.append((item, Camera(settings, change, item.source.shown)))
    threads = [start_thread(camera.watch, stop) for _, camera in turns]
    sizes: dict[int, Size] = {}
    watches = {item.index: Watch() for item in items}
    most = 1  # frames in a batch
    try:
        while turns:
            with change:
                change.wait_for(lambda: any(camera.has_news for _, camera in turns), HEARTBEAT)
                news, taken = _take_turns(turns, most)
            yield from news
            if not taken:
                continue
            frames, began = [frame for *_, frame in taken], time.monotonic()
            searched = searcher.search_frames(
                [frames], False, [watches[i.index] for i, *_ in taken]
            )
            found = [one for _, some in searched for one in some]
            in_time = int(len(frames) * BATCH_SECONDS / (time.monotonic() - began + 1e-6))
            most = max(min(in_time, searcher.batch_size(frames[0].geometry.shown_size)), 1)
            for (item, camera, frame), one in zip(taken, found, strict=True):
                is_new_size = sizes.get(item.index) != frame.size
                step = worker.step(item, [frame], [one], frame if is_new_size else None)
                sizes[item.index] = frame.size
                yield step._replace(dropped=camera.dropped)
    finally:
        stop.set()
        join_threads(threads, HEARTBEAT)


def _take_turns(
    turns: deque[tuple[Item, Camera]], most: int
) -> tuple[list[Step], list[tuple[Item, Camera, Frame]]]:
    """Return the steps that need no search, and a frame from each camera, up to the `most`."""
    news: list[Step] = []
    taken: list[tuple[Item, Camera, Frame]] = []
    for _ in range(len(turns)):
        item, camera = turns.popleft()
        is_outage = camera.take_outage()
        if not is_outage and (frame := camera.take()):
            taken.append((item, camera, frame))
        elif camera.has_ended and not camera.is_waiting:
            news.append(Step(item.index, [], camera.problem, 0, True, dropped=camera.dropped))
            continue
        elif is_outage:
            news.append(Step(item.index, is_outage=True, dropped=camera.dropped))
        turns.append((item, camera))
        if len(taken) == most:
            break
    if not (news or taken):
        news = [Step(item.index, dropped=camera.dropped) for item, camera in turns]
    return news, taken


def _warm_up(worker: Worker) -> None:
    """Load or compile the detector's code now, or the first frames would be seconds late."""
    scene = worker.searcher.detector.model.scene
    size = scene.heights.size if scene and scene.heights else (240, 320)
    frames = [Frame.still(np.full((*size, 3), level, np.uint8)) for level in (0, 255)]
    with suppress(InputError):  # places to ignore may have been drawn on another shape
        list(worker.searcher.search_frames([[frame] for frame in frames], False))
