"""Detect people in many images and videos, and lose nothing when something goes wrong.

A job is cut into `tasks`. A `worker` runs each, in a `local` lane or on a `cluster`. The `writer`
takes their results in order, puts them where the `layout` says, and keeps a `checkpoint`.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import accumulate
from typing import Any

from gpuped.api.detector import Detector
from gpuped.api.scenes import limited
from gpuped.detectors import load_model, model_path
from gpuped.errors import InputError
from gpuped.io.containers import is_url
from gpuped.io.sources import Source
from gpuped.jobs.checkpoint import Checkpoint, Position, exclusive
from gpuped.jobs.cluster import connect, run_on_cluster
from gpuped.jobs.job import Job, model_digest
from gpuped.jobs.local import run_locally
from gpuped.jobs.outputs import Outputs
from gpuped.jobs.tasks import Step, Task, plan
from gpuped.jobs.worker import Worker
from gpuped.jobs.writer import Writer

__all__ = ["Job", "Position", "run_job"]

_log = logging.getLogger("gpuped")


def run_job(job: Job, sources: Sequence[Source], progress: Callable[..., None]) -> Position:
    """Run a job and return where it ended. Bad sources are logged, and listed in the result.

    Everything that can be refused is refused before any file is touched.
    """
    if all(source.problem for source in sources):
        raise InputError(sources[0].problem)
    layout = Outputs(job, sources)
    checkpoint = Checkpoint(job.output, layout, model_digest(job.model)) if job.output else None
    resuming = bool(job.resume and checkpoint and checkpoint.exists())
    inputs = [model_path(job.model), *filter(None, [job.annotations])]
    layout.check(inputs, may_replace=job.overwrite or resuming)
    with ExitStack() as stack:
        run = _runner(job, sources, stack)
        layout.make_folders()
        if job.output:
            if not job.output.exists():
                job.output.touch()
            stack.enter_context(exclusive(job.output))
        start = checkpoint.load() if checkpoint and resuming else Position()
        for _, problem in start.problems:
            _log.error(problem)
        if start.source == len(sources):
            return start
        writer = stack.enter_context(Writer(layout, checkpoint, start))
        report = _reporter(sources, start, progress)
        for step in stack.enter_context(closing(run(plan(layout, start)))):
            known = len(writer.position.problems)
            writer.write(step)
            if len(writer.position.problems) > known:
                _log.error(step.problem)
            report(step, writer.position)
    return writer.position


def _runner(
    job: Job, sources: Sequence[Source], stack: ExitStack
) -> Callable[[Iterator[Task]], Any]:
    """Return a generator function from tasks to their steps, in order."""
    model = limited(load_model(job.model), job.ignore, job.scene)
    Detector(model, "cpu").search(**job.search)  # checks the options
    if job.scheduler is None:
        return partial(run_locally, [Worker(job, Detector(model, name)) for name in job.devices])
    if any(is_url(source.name) for source in sources):
        raise InputError("a stream cannot be shared among workers; leave out --scheduler")
    client = stack.enter_context(connect(job.scheduler, job.timeout))
    return partial(run_on_cluster, client, job, model_digest(job.model))


def _reporter(
    sources: Sequence[Source], start: Position, progress: Callable[..., None]
) -> Callable[[Step, Position], None]:
    """Measure progress in bytes of the sources, which are known without opening any."""
    before = [0, *accumulate(source.size for source in sources)]
    total = None if any(is_url(source.name) for source in sources) else before[-1]
    began = time.perf_counter()

    def report(step: Step, position: Position) -> None:
        share = 1 if step.ends_source else min(step.until / step.length, 1) if step.length else 0
        done = before[step.index] + share * sources[step.index].size
        rate = (position.records - start.records) / (time.perf_counter() - began)
        progress("Detecting", done, total, f"{position.records:,} frames, {rate:,.1f} frames/s")

    progress("Detecting", before[start.source], total)
    return report
