"""The one loop from cameras to their results, for the commands and for Python."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import groupby

from gpuped.devices.threads import get_threads
from gpuped.errors import InputError
from gpuped.io.ahead import Ahead, Pipe, in_workers
from gpuped.io.containers import IdleVideos
from gpuped.io.formats import Record
from gpuped.jobs.camera import Camera, Sink, Update
from gpuped.jobs.interrupts import Interrupts
from gpuped.jobs.live import watch
from gpuped.jobs.tasks import Task, plan
from gpuped.jobs.worker import Worker

TASKS_PER_WORKER = 4  # that may be planned, running or finished, but not yet read
UPDATES_AHEAD = 4096  # that one of them may hold
HELD_PIXELS = 400_000_000  # in the frames that all workers keep for a reader who needs them
REPLAYED_RECORDS = 256  # in an update
STOP_PATIENCE = 1.0  # seconds to wait for streams, which may be silent, when a job is stopped

Updates = Generator[Update, None, None]
TaskRunner = Callable[[Iterable[tuple[Camera, Task]]], Updates]


class Driver:
    """Decodes and detects for all cameras, and passes the updates through their steps to the sinks.

    Files come in order. All streams are read together, when the first of them has its turn.

    Parameters
    ----------
    run_tasks : function, optional
        Searches files somewhere else than on this machine.
    """

    def __init__(
        self,
        cameras: Sequence[Camera],
        sinks: Sequence[Sink] = (),
        run_tasks: TaskRunner | None = None,
    ) -> None:
        self.cameras, self._sinks = cameras, sinks
        self._run_tasks = run_tasks or partial(_run_here, cameras)
        self._stopped = threading.Event()
        self._interrupts = Interrupts()
        self._open: dict[Camera, int] = {}  # the number of the first frame of each one's segment
        self._is_torn = False  # an update is half way through, so nothing may be saved

    def __iter__(self) -> Updates:
        """Yield each update once the sinks have it."""
        with ExitStack() as stack:
            # The sinks end first, as the reading may have to wait for a stream.
            updates = stack.enter_context(closing(self._read()))
            for sink in reversed(self._sinks):
                stack.callback(sink.close)
            try:
                for update in updates:
                    if self._stopped.is_set():
                        break
                    yield from self._take(update)
            except BaseException:
                with suppress(OSError):  # on a full disk, what was saved before still holds
                    self._wind_up()
                raise
            self._wind_up()

    def run(self, takes_signals: bool = False) -> None:
        """Go on until all cameras have ended, or until `stop`.

        If it `takes_signals`, Ctrl-C and SIGTERM raise `KeyboardInterrupt` between two updates.
        """
        with self._interrupts if takes_signals else ExitStack():
            for _ in self:
                pass

    def stop(self) -> None:
        """End `run` from any thread. Live cameras take at most half a second."""
        self._stopped.set()

    def _take(self, update: Update) -> list[Update]:
        camera = update.camera
        if camera.stopped.is_set():
            return []
        self._interrupts.hold()
        self._is_torn = True
        if camera not in self._open:
            self._open[camera] = update.item.first_frame
            for sink in self._sinks:
                sink.begin(camera)
        self._number_frames(update)
        camera.status.searched += len(update.records)
        is_ending = update.ends_source and update.item is camera.items[-1]
        try:
            done = self._pass_on(update, is_ending)
        except InputError as error:
            if not camera.options.live:
                raise
            is_ending = True
            fault = update.with_records((), problem=f"{camera.name}: {error}", ends_source=True)
            done = self._pass_on(fault, is_ending)
        if is_ending:
            done += self._end(camera)
        self._is_torn = False
        self._interrupts.release()
        return done

    def _number_frames(self, update: Update) -> None:
        """Count frames from the video's start instead of the segment's."""
        camera = update.camera
        if first := self._open[camera]:
            update.records = [
                Record(one.width, one.height, one.found, first + (one.frame or 0), *one[4:])
                for one in update.records
            ]
        self._open[camera] = 0 if update.ends_source else first + (update.segment_frames or 0)

    def _pass_on(self, update: Update, is_ending: bool) -> list[Update]:
        camera, updates = update.camera, [update]
        for step in camera.steps:
            updates = [after for before in updates for after in step.take(before)]
        for one in updates:
            if one.records:
                camera.status.people = one.records[-1].found
            if one.problem and camera.options.live:
                camera.status.failure = "failed", one.problem
            for sink in self._sinks:
                sink.write(one)
        for sink in self._sinks:
            sink.settle(camera, is_ending)
        return updates

    def _end(self, camera: Camera) -> list[Update]:
        del self._open[camera]
        camera.stopped.set()
        last = Update(camera.items[-1], is_break=True, is_last=True)
        last.camera = camera
        return self._pass_on(last, False)

    def _wind_up(self) -> None:
        """A stream cannot be taken up again, so whatever its steps hold is written now."""
        if self._is_torn:
            return
        for camera in list(self._open):
            for sink in self._sinks:
                sink.settle(camera, True)
            if camera.is_stream:
                self._end(camera)
        for sink in self._sinks:
            sink.flush()

    def _read(self) -> Updates:
        streams = [camera for camera in self.cameras if camera.is_stream]
        first = self.cameras.index(streams[0]) if streams else len(self.cameras)
        yield from self._read_files(self.cameras[:first])
        if streams:
            # Room for an update of each, so that searching goes on while a sink waits for the disk.
            with Ahead(*_readers(streams), size=len(streams), patience=STOP_PATIENCE) as updates:
                yield from updates
            yield from self._read_files([one for one in self.cameras[first:] if not one.is_stream])

    def _read_files(self, cameras: Sequence[Camera]) -> Updates:
        for is_saved, group in groupby(cameras, lambda camera: bool(camera.replay)):
            if is_saved:
                yield from (update for camera in group for update in _replay(camera))
            else:
                tasks = ((camera, task) for camera in group for task in plan(camera.items))
                yield from self._run_tasks(tasks)


def _run_here(cameras: Sequence[Camera], tasks: Iterable[tuple[Camera, Task]]) -> Updates:
    """Run tasks side by side, with a worker for each core, and at least two for each GPU.

    So one decodes while the other waits. Workers share the detectors' threads, which even out
    tasks of unequal length.
    """
    count = max(get_threads(), sum(1 + one.device.is_gpu for one in cameras[0].detectors))
    holds_frames = any(camera.needs.frames and not camera.is_stream for camera in cameras)

    def new_pipe() -> Pipe[Update]:
        return Pipe(HELD_PIXELS // (count + 1), _pixels) if holds_frames else Pipe(UPDATES_AHEAD)

    with closing(IdleVideos()) as idle:
        workers = [partial(_run_task, turn, idle) for turn in range(count)]
        ahead = count if holds_frames else TASKS_PER_WORKER * count
        yield from in_workers(workers, tasks, ahead, new_pipe)


def _run_task(turn: int, idle: IdleVideos | None, work: tuple[Camera, Task]) -> Updates:
    camera, task = work
    detector = camera.detectors[turn % len(camera.detectors)]
    with closing(Worker(detector, camera.options, camera.needs, idle).run(task)) as updates:
        for update in updates:
            update.camera = camera
            yield update


def _pixels(update: Update) -> int:
    return sum(frame.size[0] * frame.size[1] for frame in update.frames)


def _readers(streams: Sequence[Camera]) -> list[Iterator[Update]]:
    """Deal the streams out among their devices. A device's live cameras take turns on it."""
    readers: list[Iterator[Update]] = []
    by_device: dict[str, dict[Camera, Worker]] = {}
    for turn, camera in enumerate(streams):
        if camera.options.live:
            detector = camera.detectors[turn % len(camera.detectors)]
            worker = Worker(detector, camera.options, camera.needs)
            by_device.setdefault(detector.device.name, {})[camera] = worker
        else:
            readers.append(_run_task(turn, None, (camera, Task(tuple(camera.items)))))
    return [*readers, *map(watch, by_device.values())]


def _replay(camera: Camera) -> Updates:
    """Yield saved records as if they had just been found. Each source is one segment."""
    assert camera.replay
    for item in camera.items:
        records: list[Record] = []
        update = Update(item, records)
        for place, record in enumerate(camera.replay(item.source)):
            if len(records) == REPLAYED_RECORDS:
                update.camera = camera
                yield update
                update = Update(item, records := [])
            update.until = record.time or 0.0
            if place >= item.written and item.since <= item.camera_time(record.time) < item.until:
                records.append(record)
        update.camera, update.segment_frames, update.ends_source = camera, 0, True
        yield update
