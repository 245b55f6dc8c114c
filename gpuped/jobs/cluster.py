"""Run tasks on a Dask cluster. Paths go out and boxes come back."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from gpuped.api import load
from gpuped.api.scenes import Places
from gpuped.detectors import shipped_models
from gpuped.errors import GpupedError, InputError, ModelError
from gpuped.io.sources import Source
from gpuped.jobs.camera import Camera, Item, Needs, Options, Update
from gpuped.jobs.cards import device_of_worker
from gpuped.jobs.driver import TaskRunner, Updates
from gpuped.jobs.job import Job, model_digest
from gpuped.jobs.tasks import Task
from gpuped.jobs.worker import Worker

TASKS_PER_THREAD = 3  # submitted ahead, so that no worker waits for the slowest


@contextmanager
def connect(job: Job, sources: Sequence[Source]) -> Iterator[TaskRunner | None]:
    """Yield what runs tasks on the job's scheduler, once that has a worker; None if it has none."""
    address, timeout = job.scheduler, job.timeout
    if address is None:
        yield None
        return
    if any(source.is_stream for source in sources):
        raise InputError("a stream cannot be shared among workers; leave out --scheduler")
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
        yield partial(_run_on_cluster, client, job)


def _run_on_cluster(client: Any, job: Job, tasks: Iterable[tuple[Camera, Task]]) -> Updates:
    """Yield the tasks' updates in order. Dask reruns the tasks of a worker that dies."""
    from distributed import KilledWorker

    digest = model_digest(job.model)
    if job.model not in shipped_models():
        job = replace(job, model=str(Path(job.model).absolute()))
    pending: deque[tuple[Camera, Task, Any]] = deque()
    tasks = iter(tasks)
    try:
        while True:
            room = TASKS_PER_THREAD * _await_workers(client, job.timeout)
            while len(pending) < room and (work := next(tasks, None)):
                camera, task = work
                sent = replace(task, items=tuple(map(_absolute, task.items)))
                arguments = job, digest, camera.options, camera.needs, sent
                pending.append((camera, task, client.submit(_run, *arguments, pure=False)))
            if not pending:
                return
            try:
                updates = pending[0][2].result(timeout=1)
            except TimeoutError:
                continue
            camera, task, _ = pending.popleft()
            items = {_absolute(item): item for item in task.items}
            for update in updates:
                update.camera, update.item = camera, items[update.item]
                yield update
    except KilledWorker:
        name = pending[0][1].items[0].source.shown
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


def _run(job: Job, digest: str, options: Options, needs: Needs, task: Task) -> list[Update]:
    """Runs on a worker."""
    for item in task.items:
        if not (item.source.problem or Path(item.source.name).exists()):  # no fault of the file's
            raise GpupedError(f"a worker cannot see {item.source.name}; all need the same paths")
    device = device_of_worker(job.devices[0])
    detector = _detector(job.model, digest, device, job.ignore, job.scene, job.full_search)
    return list(Worker(detector, options, needs).run(task))


@lru_cache(maxsize=4)
def _detector(
    model: str, digest: str, device: str, ignore: Places, scene: bool, full_search: bool
) -> Any:
    if model_digest(model) != digest:
        raise ModelError(f"a worker's copy of the model {model} differs from this one")
    return load(model, device, ignore=ignore, scene=scene, full_search=full_search)
