"""`gpuped track`."""

from gpuped.cli.options import (
    AnnotationsOption,
    DecoderOption,
    DevicesOption,
    DrawOption,
    FootageArgument,
    FormatOption,
    FpsOption,
    FrameRateOption,
    FullSearchOption,
    IgnoreOption,
    JobModelOption,
    LiveOption,
    MaxHeightOption,
    MinHeightOption,
    NewPersonOption,
    NoSceneOption,
    OutputOption,
    OverwriteOption,
    ResumeOption,
    SchedulerOption,
    ThreadsOption,
    TimeoutOption,
)
from gpuped.cli.running import conclude, prepare_job, running
from gpuped.defaults import DEFAULT_DECODER, DEFAULT_TIMEOUT
from gpuped.io.text import counted


def track(
    sources: FootageArgument,
    model: JobModelOption = None,
    device: DevicesOption = "auto",
    min_height: MinHeightOption = None,
    max_height: MaxHeightOption = None,
    threshold: NewPersonOption = None,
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
    """Follow people through video, giving each an identity."""
    job = prepare_job(locals())

    from gpuped.jobs.footage import open_footage
    from gpuped.jobs.run import run_job

    with open_footage(job, sources) as footage, running(job, footage) as progress:
        end = run_job(job, footage, progress, tracks=True)
    people = counted(end.people, "person", "people")
    conclude(f"{people} tracked in {counted(end.records, 'frame')}", end.problems, end.dropped)
