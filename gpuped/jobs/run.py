"""Run `gpuped detect` or `gpuped track`: check everything, and then drive the cameras."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from gpuped.api.detector import Detector
from gpuped.detectors import model_path
from gpuped.errors import InputError
from gpuped.io.sources import Source
from gpuped.io.targets import Rights, exclusive
from gpuped.jobs.camera import Camera, Item, Needs, Sink, Update
from gpuped.jobs.checkpoint import Checkpoint
from gpuped.jobs.cluster import connect
from gpuped.jobs.driver import Driver
from gpuped.jobs.footage import Footage
from gpuped.jobs.job import Job, model_digest
from gpuped.jobs.outputs import Outputs
from gpuped.jobs.tracking import Identities, TrackingInPlace, for_tracking
from gpuped.jobs.writer import Writer

_log = logging.getLogger("gpuped")


class Summary(NamedTuple):
    """What a job's results hold, with those of the runs that it resumed."""

    records: int
    people: int  # boxes; or if they were tracked, identities
    problems: list[str]  # one for each source that could not be read in full
    dropped: dict[str, int]  # frames, by live camera


class Progress(Sink):
    """Measures progress in bytes of the sources, which are known without opening any."""

    def __init__(self, cameras: Sequence[Camera], show: Callable[..., None]) -> None:
        items = [item for camera in cameras for item in camera.items]
        sizes = [item.source.size for item in items]
        self._before = dict(zip(map(id, items), accumulate(sizes, initial=0), strict=False))
        self._streams = [camera for camera in cameras if camera.is_stream]
        self._total = None if self._streams else sum(sizes)
        self._show, self._began, self._frames = show, time.perf_counter(), 0
        show("Detecting", 0, self._total)

    def write(self, update: Update) -> None:
        self._frames += len(update.records)
        if not (update.ends_source or update.length or self._streams):
            return
        share = 1 if update.ends_source else min(update.until / (update.length or 1), 1)
        rate = self._frames / (time.perf_counter() - self._began)
        note = f"{self._frames:,} frames, {rate:,.1f} frames/s"
        if dropped := sum(camera.status.dropped for camera in self._streams):
            note += f", {dropped:,} dropped"
        done = self._before[id(update.item)] + share * update.item.source.size
        self._show("Detecting", done, self._total, note)


def run_job(job: Job, footage: Footage, progress: Callable[..., None], tracks: bool) -> Summary:
    """Run a job. Bad sources are logged, and listed in the result.

    Everything that can be refused is refused before any file is touched. Ctrl-C and SIGTERM end a
    live job; in any other they raise `KeyboardInterrupt`, once its position is saved.
    """
    check_sources(job, footage.sources)
    layout = Outputs(job, footage.sources, tracks)
    checkpoint = Checkpoint(layout, _lasting_options(layout, footage))
    with ExitStack() as stack:
        output = job.output
        if is_there := bool(output and output.exists()):
            stack.enter_context(exclusive(output))
        goes_on = not job.overwrite and (job.live or (job.resume and is_there))
        if goes_on := goes_on and checkpoint.exists():
            checkpoint.load()
        rights = _rights(layout, checkpoint, footage)
        remaining = checkpoint.remaining()
        existing = layout.check(rights, remaining)
        identities = Identities((checkpoint.tracking_state or {}).get("issued", 0))
        items = [_item(layout, checkpoint, index) for index in remaining]
        detectors = job.load_detectors()
        if tracks:
            cameras = list(_tracked_cameras(job, footage, items, detectors, identities))
        else:
            cameras = list(_plain_cameras(job, items, detectors))
        run_tasks = None if footage.saved else stack.enter_context(connect(job, footage.sources))
        layout.make_folders(keep_drafts=goes_on)
        if output and not is_there:
            stack.enter_context(exclusive(output))
        if goes_on:
            checkpoint.drop_outdated()
        if job.overwrite:
            checkpoint.seal(existing)  # so that it still covers them after a stop
        for problem in _problems(layout, checkpoint):
            _log.error(problem)
        writer = Writer(layout, checkpoint, rights, identities)
        with suppress(KeyboardInterrupt) if job.live else nullcontext():
            Driver(cameras, [writer, Progress(cameras, progress)], run_tasks).run(
                takes_signals=True
            )
    entries = checkpoint.entries.values()
    people = identities.issued if tracks else sum(entry.people for entry in entries)
    records = sum(entry.records for entry in entries)
    return Summary(records, people, _problems(layout, checkpoint), dropped_frames(cameras))


def check_sources(job: Job, sources: Sequence[Source]) -> None:
    """Refuse a job that has nothing to read, or a file where a camera is meant."""
    if all(source.problem for source in sources):
        raise InputError(sources[0].problem)
    for source in sources:
        if job.live and not source.is_stream:
            reason = f"{source.shown} is a file; --live watches URLs, pipes and capture devices"
            raise InputError(source.problem or reason)


def dropped_frames(cameras: Sequence[Camera]) -> dict[str, int]:
    return {camera.name: camera.status.dropped for camera in cameras if camera.status.dropped}


def _plain_cameras(job: Job, items: list[Item], detectors: list[Detector]) -> Iterator[Camera]:
    """With no step to keep them apart, all files in a row are read as one camera's."""
    for _, group in groupby(items, lambda item: item.source.is_stream and item.source.shown):
        first, *rest = group
        needs = Needs(frames=first.source.is_stream and bool(job.draw))
        yield Camera(first.source.shown, [first, *rest], detectors, job, needs)


def _tracked_cameras(
    job: Job, footage: Footage, items: list[Item], detectors: list[Detector], identities: Identities
) -> Iterator[Camera]:
    options, threshold = for_tracking(job, detectors[0])
    for clip in footage.clips([item.source for item in items]):
        first = clip[0][0]
        own, items = items[: len(clip)], items[len(clip) :]
        own = [replace(item, offset=offset) for item, (_, offset) in zip(own, clip, strict=True)]
        # Images are written one by one, so none can be held back.
        step = TrackingInPlace(threshold, job.live or not first.is_video, identities)
        needs = Needs(appearance=True, frames=first.is_stream and bool(job.draw))
        yield Camera(first.shown, own, detectors, options, needs, [step], replay=footage.replay)


def _lasting_options(layout: Outputs, footage: Footage) -> dict[str, Any]:
    """Return the options that must stay the same for a later run to add to the results."""
    job = layout.job
    command = "Tracking" if layout.is_tracked else None
    options = {"format": layout.format_name, "live": job.live, "command": command}
    if job.live:  # whose records each stand alone
        return options
    if not footage.saved:
        options["model"] = model_digest(job.model)
    places = {"ignore": [repr(polygon) for polygon in job.ignore], "no_scene": not job.scene}
    options["full_search"] = job.full_search
    return job.search | places | {"fps": job.fps, "frame_rate": job.frame_rate} | options


def _rights(layout: Outputs, checkpoint: Checkpoint, footage: Footage) -> Rights:
    job = layout.job
    inputs = [model_path(job.model), *filter(None, [job.annotations]), *footage.paths]
    if checkpoint.own:
        advice = "this job will not replace it, so move it away"
    else:
        advice = "give --overwrite to replace it"
        if job.output and not (job.resume or job.live):
            advice += ", or --resume to complete its job"
    return Rights(job.overwrite, inputs, checkpoint.own, advice)


def _item(layout: Outputs, checkpoint: Checkpoint, index: int) -> Item:
    draft = layout.draft_path(index) if layout.workers_draw(index) else None
    item = Item(layout.sources[index], index, draft=draft)
    if entry := checkpoint.entry(index):
        return replace(
            item, segment=entry.segment, first_frame=entry.first_frame, written=entry.written
        )
    return item


def _problems(layout: Outputs, checkpoint: Checkpoint) -> list[str]:
    entries = map(checkpoint.entry, range(len(layout.sources)))
    return [entry.problem for entry in entries if entry and entry.problem]
