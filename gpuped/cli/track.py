"""`gpuped track`."""

from gpuped.cli.options import (
    AnnotationsOption,
    DevicesOption,
    DrawOption,
    FootageArgument,
    FormatOption,
    FpsOption,
    FrameRateOption,
    FullSearchOption,
    IgnoreOption,
    LiveOption,
    MaxHeightOption,
    MinHeightOption,
    ModelOption,
    NewPersonOption,
    NoSceneOption,
    OutputOption,
    OverwriteOption,
    ResumeOption,
    SchedulerOption,
    ThreadsOption,
    TimeoutOption,
)
from gpuped.cli.running import conclude, prepare_job, run_command
from gpuped.defaults import DEFAULT_MODEL, DEFAULT_TIMEOUT
from gpuped.io.text import counted


def track(
    sources: FootageArgument,
    model: ModelOption = DEFAULT_MODEL,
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
    threads: ThreadsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Follow people through video, giving each an identity."""
    job = prepare_job(locals())

    from gpuped.tracking.follower import Tracking
    from gpuped.tracking.footage import open_footage

    with open_footage(job, sources) as footage:
        tracking = Tracking(job, footage.sources)
        end = run_command(tracking.job, footage.sources, tracking, footage.replay)
    people = counted(tracking.issued, "person", "people")
    conclude(f"{people} tracked in {counted(end.records, 'frame')}", end)
