"""Run tasks on this machine's cores and GPUs."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from queue import SimpleQueue
from threading import Thread

from gpuped.devices.threads import get_threads
from gpuped.io.ahead import PATIENCE, Ahead, Pipe
from gpuped.jobs.tasks import Step, Task
from gpuped.jobs.worker import Worker

TASKS_PER_LANE = 4  # that may be planned, running or finished, but not yet written
STEPS_AHEAD = 4096  # that one of them may hold


def run_locally(workers: Sequence[Worker], tasks: Iterable[Task]) -> Iterator[Step]:
    """Yield the tasks' steps in order, while a task runs in each lane.

    There is a lane for each core, and at least two for each GPU, so that one decodes while the
    other detects. Lanes share the detectors' threads, which even out tasks of unequal length.
    """
    # Lanes take tasks in order, so the one being written never waits for a later one.
    waiting: SimpleQueue[tuple[Task, Pipe[Step]] | None] = SimpleQueue()
    unwritten: deque[Pipe[Step]] = deque()

    def serve(worker: Worker) -> None:
        for task, steps in iter(waiting.get, None):
            steps.fill(worker.run(task))

    def submit() -> Iterator[Pipe[Step]]:
        for task in tasks:
            steps: Pipe[Step] = Pipe(STEPS_AHEAD)
            unwritten.append(steps)
            waiting.put((task, steps))
            yield steps

    gpus = sum(worker.detector.device.is_gpu for worker in workers)
    shares = islice(cycle(workers), max(get_threads(), 2 * gpus, len(workers)))
    lanes = [Thread(target=serve, args=(worker,), daemon=True) for worker in shares]
    for lane in lanes:
        lane.start()
    try:
        with Ahead(submit(), TASKS_PER_LANE * len(lanes)) as submitted:
            for steps in submitted:
                yield from steps
                unwritten.popleft()
    finally:
        for steps in unwritten.copy():
            steps.stop()
        for _ in lanes:
            waiting.put(None)
        for lane in lanes:
            lane.join(PATIENCE)
