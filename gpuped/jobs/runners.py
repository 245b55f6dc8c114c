"""Where a job's steps come from: this machine's lanes, a cluster, streams or saved results."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import cycle, islice

from gpuped.api.detector import Detector
from gpuped.api.scenes import limited
from gpuped.api.videos import BATCHES_AHEAD, TASKS_PER_LANE, Searcher, lane_count
from gpuped.detectors import load_model
from gpuped.errors import InputError
from gpuped.io.ahead import Ahead, Pipe, in_lanes
from gpuped.io.containers import IdleVideos
from gpuped.io.formats import Record
from gpuped.io.sources import Source
from gpuped.jobs.cluster import connect, run_on_cluster
from gpuped.jobs.follower import Saved
from gpuped.jobs.job import Job
from gpuped.jobs.live import watch
from gpuped.jobs.tasks import Item, Step, Task, plan
from gpuped.jobs.worker import Needs, Worker

STEP_RECORDS = 256  # of saved results
STOP_PATIENCE = 1.0  # seconds to wait for streams, which may be silent, when a job is stopped

Steps = Generator[Step, None, None]
Runner = Callable[[Sequence[Item]], Steps]


def runner(job: Job, sources: Sequence[Source], needs: Needs, stack: ExitStack) -> Runner:
    """Check the options, and make the detectors ready or reach the cluster."""
    model = limited(load_model(job.model), job.ignore, job.scene)
    Detector(model, "cpu").search(**job.search)
    if job.scheduler is None:
        idle = stack.enter_context(closing(IdleVideos()))
        detectors = [Detector(model, name, full_search=job.full_search) for name in job.devices]
        searchers = [Searcher(detector, job.search) for detector in detectors]
        return partial(_run_here, [Worker(job, searcher, needs, idle) for searcher in searchers])
    if any(source.is_stream for source in sources):
        raise InputError("a stream cannot be shared among workers; leave out --scheduler")
    client = stack.enter_context(connect(job.scheduler, job.timeout))
    return lambda items: run_on_cluster(client, job, needs, plan(items))


def replay(saved: Saved, items: Sequence[Item]) -> Steps:
    """Yield saved records as if they had just been found. Each source is one segment."""
    for item in items:
        batch: list[Record] = []
        until, problem = 0.0, item.source.problem
        try:
            for place, record in enumerate(() if problem else saved.read(item.source)):
                until = record.time or 0.0
                if place >= item.written:
                    batch.append(record)
                if len(batch) == STEP_RECORDS:
                    yield Step(item.index, batch, until=until)
                    batch = []
        except InputError as error:
            problem = str(error)
        yield Step(item.index, batch, problem, 0, True, until)


def _run_here(workers: Sequence[Worker], items: Sequence[Item]) -> Steps:
    """Files go in order. All streams are read together, when the first of them has its turn."""
    streams = [item for item in items if item.source.is_stream]
    first = items.index(streams[0]) if streams else len(items)
    yield from _run_files(workers, items[:first])
    if streams:
        with Ahead(*_readers(workers, streams), size=1, patience=STOP_PATIENCE) as steps:
            yield from steps
        yield from _run_files(
            workers, [item for item in items[first:] if not item.source.is_stream]
        )


def _run_files(workers: Sequence[Worker], items: Sequence[Item]) -> Steps:
    count = lane_count(worker.searcher.detector for worker in workers)
    lanes = [worker.run for worker in islice(cycle(workers), count)]
    return in_lanes(lanes, plan(items), TASKS_PER_LANE * count, lambda: Pipe(BATCHES_AHEAD))


def _readers(workers: Sequence[Worker], streams: Sequence[Item]) -> list[Iterator[Step]]:
    """Deal the streams out among the devices."""
    if workers[0].job.live:
        shares = [streams[place :: len(workers)] for place in range(len(workers))]
        return [
            watch(worker, share) for worker, share in zip(workers, shares, strict=True) if share
        ]
    return [worker.run(Task((item,))) for worker, item in zip(cycle(workers), streams)]
