"""`gpuped count`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gpuped.cli.options import (
    DevicesOption,
    FootageArgument,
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
    OverwriteOption,
    ResumeOption,
    SchedulerOption,
    ThreadsOption,
    TimeoutOption,
)
from gpuped.cli.running import conclude, prepare_job, run_command
from gpuped.cli.terminal import print_table, say
from gpuped.defaults import DEFAULT_INTERVAL, DEFAULT_MODEL, DEFAULT_TIMEOUT
from gpuped.errors import InputError

if TYPE_CHECKING:
    from gpuped.counting.places import Place
    from gpuped.tracking.footage import Footage

LineOption = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]X,Y,X,Y",
        help="Count crossings of this line. Drawn down the picture, `in` is left to right.",
    ),
]
ZoneOption = Annotated[
    list[str] | None,
    Option(metavar="[NAME=]X,Y,X,Y,X,Y", help="Count visits to the zone with these corners."),
]
PlacesOption = Annotated[
    list[str] | None, Option(metavar="FILE", help="Take lines and zones from a LabelMe file.")
]
EveryOption = Annotated[
    str, Option(metavar="LENGTH", help="The interval of the totals, as in 30s, 15min or 1h.")
]
StartOption = Annotated[
    list[str] | None,
    Option(metavar="TIME", help='When a recording began, as in "2026-05-04 08:30"; one for each.'),
]
FolderOption = Annotated[
    Path | None,
    Option("--output", "-o", metavar="DIR", help="For events.csv, totals.csv and report.html."),
]
PreviewOption = Annotated[
    bool,
    Option("--preview", help="Count nothing: save a frame with a pixel grid and the places on it."),
]


def count(
    sources: FootageArgument,
    line: LineOption = None,
    zone: ZoneOption = None,
    places: PlacesOption = None,
    every: EveryOption = DEFAULT_INTERVAL,
    start: StartOption = None,
    output: FolderOption = None,
    preview: PreviewOption = False,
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
    overwrite: OverwriteOption = False,
    resume: ResumeOption = False,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    threads: ThreadsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Count the people who cross lines and visit zones."""
    job = prepare_job(locals())
    if not (job.output or preview):
        raise InputError("give the folder for the results, as in --output counts/")

    from gpuped.counting.clock import read_interval, read_starts
    from gpuped.counting.follower import Counting
    from gpuped.counting.framing import check_places
    from gpuped.counting.places import extent, read_places
    from gpuped.tracking.follower import Tracking
    from gpuped.tracking.footage import open_footage

    wanted, seconds = read_places(line, zone, places), read_interval(every)
    if start and live:
        raise InputError("--start is for recordings; --live goes by this machine's clock")
    with open_footage(job, sources, extent(wanted)) as footage:
        if preview:
            return _save_previews(footage, wanted)
        tracking = Tracking(job, footage.sources, writes_records=False)
        clips = [source for source in footage.sources if tracking.starts_clip(source)]
        starts = read_starts(start or (), [tracking.clip_of(source) for source in clips])
        check_places(wanted, clips, footage)
        counting = Counting(tracking, wanted, seconds, starts)
        end = run_command(tracking.job, footage.sources, counting, footage.replay)
    print_table(("place", "in", "out"), counting.summary())
    conclude(f"saved events.csv, totals.csv and report.html in {job.output}", end)


def _save_previews(footage: "Footage", places: Sequence["Place"]) -> None:
    """Save one for each camera, or else for the first file. Each replaces an earlier preview."""
    from gpuped.counting.framing import preview_of
    from gpuped.io.drawing import save_picture
    from gpuped.io.signature import is_drawing
    from gpuped.io.targets import check_target

    job, sources = footage.job, footage.sources
    for source in sources:
        if source.problem:
            raise InputError(source.problem)
    shown = [source for source in sources if source.is_stream] or sources[:1]
    for number, source in enumerate(shown, 1):
        path = (job.output or Path()) / f"preview{f'-{number}' if len(shown) > 1 else ''}.png"
        is_replaceable = job.overwrite or (path.is_file() and is_drawing(str(path)))
        check_target(path, is_replaceable, [source.name])
        save_picture(preview_of(source, places, footage), path)
        say(f"saved {path}, of {source.shown}")
