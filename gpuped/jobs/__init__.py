"""Detect people in many images and videos, and lose nothing when something goes wrong.

A job is cut into `tasks`, and one of the `runners` has a `worker` run each, here or on a `cluster`;
`live` cameras take turns instead. The `writer` passes their steps in order through a `follower`,
puts the results where `outputs` says, and keeps a `checkpoint`.
"""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from gpuped.detectors import model_path
from gpuped.errors import InputError
from gpuped.io.sources import Source
from gpuped.io.targets import Rights
from gpuped.jobs.checkpoint import Checkpoint
from gpuped.jobs.follower import Follower, Saved
from gpuped.jobs.interrupts import Interrupts
from gpuped.jobs.job import Job, model_digest
from gpuped.jobs.outputs import Outputs, exclusive
from gpuped.jobs.runners import replay, runner
from gpuped.jobs.tasks import Item, Step
from gpuped.jobs.worker import Needs
from gpuped.jobs.writer import Writer

__all__ = ["Follower", "Job", "Saved", "Summary", "run_job"]

_log = logging.getLogger("gpuped")


class Summary(NamedTuple):
    """What a job's results hold, with those of the runs that it resumed."""

    records: int
    people: int
    problems: list[str]  # one for each source that could not be read in full
    dropped: dict[str, int]  # frames, by live camera


def run_job(
    job: Job,
    sources: Sequence[Source],
    progress: Callable[..., None],
    follower: Follower | None = None,
    saved: Saved | None = None,
) -> Summary:
    """Run a job. Bad sources are logged, and listed in the result.

    Everything that can be refused is refused before any file is touched. Ctrl-C and SIGTERM end a
    live job; in any other they raise `KeyboardInterrupt`, once its position is saved.
    """
    _check_sources(job, sources)
    layout = Outputs(job, sources, follower)
    checkpoint = Checkpoint(layout, _lasting_options(layout, follower, saved))
    needs = Needs(True, follower.wants_picture, follower.describe) if follower else Needs()
    follower = follower or Follower()
    with ExitStack() as stack:
        interrupts = stack.enter_context(Interrupts())
        output = job.output
        if is_there := bool(output and output.exists()):
            stack.enter_context(exclusive(output))
        goes_on = not job.overwrite and (job.live or (job.resume and is_there))
        if goes_on := goes_on and checkpoint.exists():
            checkpoint.load()
        rights = _rights(layout, checkpoint, [*follower.inputs, *(saved.paths if saved else ())])
        remaining = checkpoint.remaining()
        existing = layout.check(rights, remaining)
        run = partial(replay, saved) if saved else runner(job, sources, needs, stack)
        layout.make_folders(keep_drafts=goes_on)
        if output and not is_there:
            stack.enter_context(exclusive(output))
        if goes_on:
            follower.restore(checkpoint.follower_state)
            checkpoint.drop_outdated()
        if job.overwrite:
            checkpoint.seal(existing)  # so that it still covers them after a stop
        for problem in _summary(layout, checkpoint, {}).problems:
            _log.error(problem)
        items = [_item(layout, checkpoint, index) for index in remaining]
        writer = Writer(layout, checkpoint, rights, follower)
        report = _reporter(sources, remaining, writer, progress)
        stops = [KeyboardInterrupt] if job.live else []
        # The writer ends first, as the runner may have to wait for a stream.
        with suppress(*stops), closing(run(items)) as steps, writer:
            for step in steps:
                interrupts.hold()
                writer.write(step)
                interrupts.release()
                report(step)
    return _summary(layout, checkpoint, writer.dropped)


def _check_sources(job: Job, sources: Sequence[Source]) -> None:
    if all(source.problem for source in sources):
        raise InputError(sources[0].problem)
    for source in sources:
        if job.live and not source.is_stream:
            reason = f"{source.shown} is a file; --live watches URLs, pipes and capture devices"
            raise InputError(source.problem or reason)


def _lasting_options(
    layout: Outputs, follower: Follower | None, saved: Saved | None
) -> dict[str, Any]:
    """Return the options that must stay the same for a later run to add to the results."""
    job = layout.job
    options = {
        "format": layout.format_name,
        "live": job.live,
        **(follower.options if follower else {}),
    }
    options["command"] = follower and type(follower).__name__
    if job.live:  # whose records each stand alone
        return options
    if not saved:
        options["model"] = model_digest(job.model)
    places = {"ignore": [repr(polygon) for polygon in job.ignore], "no_scene": not job.scene}
    options["full_search"] = job.full_search
    return job.search | places | {"fps": job.fps, "frame_rate": job.frame_rate} | options


def _rights(layout: Outputs, checkpoint: Checkpoint, more_inputs: Sequence[Any]) -> Rights:
    job = layout.job
    names = [source.name for source in layout.sources if source.size]
    inputs = [model_path(job.model), *filter(None, [job.annotations]), *more_inputs, *names]
    if checkpoint.own:
        advice = "this job will not replace it, so move it away"
    else:
        is_resumable = job.output and not (job.resume or job.live)
        advice = "give --overwrite to replace it" + ", or --resume to complete its job" * bool(
            is_resumable
        )
    return Rights(job.overwrite, inputs, checkpoint.own, advice)


def _item(layout: Outputs, checkpoint: Checkpoint, index: int) -> Item:
    draft = layout.draft_path(index) if layout.workers_draw(index) else None
    entry = checkpoint.entry(index)
    done = (entry.segment, entry.written) if entry else (0, 0)
    return Item(index, layout.sources[index], draft, *done)


def _summary(layout: Outputs, checkpoint: Checkpoint, dropped: dict[int, int]) -> Summary:
    entries = checkpoint.entries.values()
    listed = map(checkpoint.entry, range(len(layout.sources)))
    return Summary(
        sum(entry.records for entry in entries),
        sum(entry.people for entry in entries),
        [entry.problem for entry in listed if entry and entry.problem],
        {layout.sources[index].shown: count for index, count in sorted(dropped.items())},
    )


def _reporter(
    sources: Sequence[Source], remaining: list[int], writer: Writer, progress: Callable[..., None]
) -> Callable[[Step], None]:
    """Measure progress in bytes of the sources, which are known without opening any."""
    sizes = [sources[index].size for index in remaining]
    before = dict(zip(remaining, accumulate(sizes, initial=0), strict=False))
    total = None if any(source.is_stream for source in sources) else sum(sizes)
    began = time.perf_counter()

    def report(step: Step) -> None:
        share = 1 if step.ends_source else min(1, step.until / step.length) if step.length else 0
        rate = writer.records / (time.perf_counter() - began)
        note = f"{writer.records:,} frames, {rate:,.1f} frames/s"
        if writer.dropped:
            note += f", {sum(writer.dropped.values()):,} dropped"
        progress("Detecting", before[step.source] + share * sources[step.source].size, total, note)

    progress("Detecting", 0, total)
    return report
