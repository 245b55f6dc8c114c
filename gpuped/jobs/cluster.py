"""Run tasks on a Dask cluster. Paths go out and boxes come back."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from gpuped.api import load
from gpuped.api.scenes import Places
from gpuped.api.videos import Searcher
from gpuped.detectors import shipped_models
from gpuped.errors import GpupedError, ModelError
from gpuped.jobs.cards import device_of_worker
from gpuped.jobs.job import Job, model_digest
from gpuped.jobs.tasks import Item, Step, Task
from gpuped.jobs.worker import Needs, Worker

TASKS_PER_THREAD = 3  # submitted ahead, so that no worker waits for the slowest


@contextmanager
def connect(address: str, timeout: float) -> Iterator[Any]:
    """Yield a client of the scheduler at `address`, once it has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise GpupedError("--scheduler needs Dask: install gpuped's `distributed` extra") from None
    try:
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GpupedError(f"cannot reach a scheduler at {address}: {error}") from None
    with client:
        _await_workers(client, timeout)
        yield client


def run_on_cluster(
    client: Any, job: Job, needs: Needs, tasks: Iterable[Task]
) -> Generator[Step, None, None]:
    """Yield the tasks' steps in order. Dask reruns the tasks of a worker that dies."""
    from distributed import KilledWorker

    digest = model_digest(job.model)
    if job.model not in shipped_models():
        job = replace(job, model=str(Path(job.model).absolute()))
    pending: deque[tuple[Task, Any]] = deque()
    tasks = iter(tasks)
    try:
        while True:
            room = TASKS_PER_THREAD * _await_workers(client, job.timeout)
            while len(pending) < room and (task := next(tasks, None)):
                task = replace(task, items=tuple(map(_absolute, task.items)))
                pending.append((task, client.submit(_run, job, digest, needs, task, pure=False)))
            if not pending:
                return
            try:
                steps = pending[0][1].result(timeout=1)
            except TimeoutError:
                continue
            pending.popleft()
            yield from steps
    except KilledWorker:
        name = pending[0][0].items[0].source.shown
        raise GpupedError(f"every worker that took up {name} died; see their logs") from None
    except (CancelledError, ConnectionError, RuntimeError) as error:
        if isinstance(error, GpupedError):
            raise
        raise GpupedError(f"the cluster failed: {error}") from None


def _await_workers(client: Any, timeout: float) -> int:
    """Return how many tasks the cluster can run at once."""
    deadline = time.monotonic() + timeout
    while client.status == "running" and time.monotonic() < deadline:
        if threads := sum(client.nthreads().values()):
            return threads
        time.sleep(0.1)
    if client.status != "running":
        raise GpupedError("the connection to the scheduler was lost")
    raise GpupedError(f"the cluster has had no workers for {timeout:g} s")


def _absolute(item: Item) -> Item:
    source = replace(item.source, name=str(Path(item.source.name).absolute()))
    return replace(item, source=source, draft=item.draft and item.draft.absolute())


def _run(job: Job, digest: str, needs: Needs, task: Task) -> list[Step]:
    """Runs on a worker."""
    for item in task.items:
        if not (item.source.problem or Path(item.source.name).exists()):  # no fault of the file's
            raise GpupedError(f"a worker cannot see {item.source.name}; all need the same paths")
    device = device_of_worker(job.devices[0])
    detector = _detector(job.model, digest, device, job.ignore, job.scene, job.full_search)
    return list(Worker(job, Searcher(detector, job.search), needs).run(task))


@lru_cache(maxsize=4)
def _detector(
    model: str, digest: str, device: str, ignore: Places, scene: bool, full_search: bool
) -> Any:
    if model_digest(model) != digest:
        raise ModelError(f"a worker's copy of the model {model} differs from this one")
    return load(model, device, ignore=ignore, scene=scene, full_search=full_search)
