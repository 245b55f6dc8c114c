"""Run tasks on this machine's cores and GPUs."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from queue import SimpleQueue

from gpuped.devices.threads import get_threads
from gpuped.io.ahead import Ahead
from gpuped.jobs.tasks import Step, Task
from gpuped.jobs.worker import Worker

STEPS_AHEAD = 4096  # that a task may finish while an earlier one is still being written


def run_locally(workers: Sequence[Worker], tasks: Iterable[Task]) -> Iterator[Step]:
    """Yield the tasks' steps in order, while a task runs in each lane.

    There is a lane for each core, and at least two for each GPU, so that one decodes while the
    other detects. Lanes share the detectors' threads, which even out tasks of unequal length.
    """
    gpus = sum(worker.detector.device.is_gpu for worker in workers)
    lanes = max(get_threads(), 2 * gpus, len(workers))
    idle: SimpleQueue[Worker | None] = SimpleQueue()
    for lane in range(lanes):
        idle.put(workers[lane % len(workers)])
    running: deque[Ahead[Step]] = deque()

    def run(worker: Worker, task: Task) -> Iterator[Step]:
        try:
            yield from worker.run(task)
        except BaseException:
            idle.put(None)  # the job is over, so start nothing more
            raise
        idle.put(worker)

    def start() -> Iterator[Ahead[Step]]:
        # Tasks get lanes in order, so the one being written never waits for a later one.
        for task in tasks:
            if (worker := idle.get()) is None:
                return
            running.append(steps := Ahead(run(worker, task), STEPS_AHEAD))
            yield steps

    with ExitStack() as unfinished, Ahead(start(), 4 * lanes) as started:
        try:
            for steps in started:
                yield from steps
                running.popleft()
        finally:
            started.stop()
            idle.put(None)
            started.join()
            for steps in running:
                unfinished.enter_context(steps).stop()
