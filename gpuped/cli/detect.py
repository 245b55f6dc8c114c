"""`gpuped detect`."""

from typing import Annotated

import typer

from gpuped.cli.options import (
    AnnotationsOption,
    DecoderOption,
    DevicesOption,
    DrawOption,
    FormatOption,
    FpsOption,
    FrameRateOption,
    FullSearchOption,
    IgnoreOption,
    JobModelOption,
    LiveOption,
    MaxHeightOption,
    MinHeightOption,
    NoSceneOption,
    OutputOption,
    OverwriteOption,
    ResumeOption,
    SchedulerOption,
    ThreadsOption,
    ThresholdOption,
    TimeoutOption,
)
from gpuped.cli.running import conclude, prepare_job, running
from gpuped.defaults import DEFAULT_DECODER, DEFAULT_TIMEOUT
from gpuped.io.text import counted

SourcesArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE",
        help="Images, videos, folders, globs, URLs, pipes, capture devices, or - for stdin.",
    ),
]


def detect(
    sources: SourcesArgument,
    model: JobModelOption = None,
    device: DevicesOption = "auto",
    min_height: MinHeightOption = None,
    max_height: MaxHeightOption = None,
    threshold: ThresholdOption = None,
    ignore: IgnoreOption = None,
    no_scene: NoSceneOption = False,
    full_search: FullSearchOption = False,
    fps: FpsOption = None,
    frame_rate: FrameRateOption = None,
    live: LiveOption = False,
    output: OutputOption = None,
    format: FormatOption = None,
    annotations: AnnotationsOption = None,
    draw: DrawOption = None,
    overwrite: OverwriteOption = False,
    resume: ResumeOption = False,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    decoder: DecoderOption = DEFAULT_DECODER,
    threads: ThreadsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Find the people in images, videos and streams."""
    job = prepare_job(locals())

    from gpuped.io.sources import find_sources
    from gpuped.jobs.footage import Footage
    from gpuped.jobs.run import run_job

    footage = Footage(find_sources(sources))
    with running(job, footage) as progress:
        end = run_job(job, footage, progress, tracks=False)
    people = counted(end.people, "person", "people")
    conclude(f"{people} in {counted(end.records, 'frame')}", end.problems, end.dropped)
