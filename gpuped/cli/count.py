"""`gpuped count`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gpuped.cli.options import (
    DecoderOption,
    DevicesOption,
    FootageArgument,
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
    OverwriteOption,
    ResumeOption,
    SchedulerOption,
    ThreadsOption,
    TimeoutOption,
)
from gpuped.cli.running import conclude, prepare_job, running
from gpuped.cli.terminal import print_table, say
from gpuped.defaults import DEFAULT_DECODER, DEFAULT_INTERVAL, DEFAULT_TIMEOUT
from gpuped.errors import InputError

if TYPE_CHECKING:
    from gpuped.counting.history import History
    from gpuped.counting.places import Place
    from gpuped.jobs.footage import Footage
    from gpuped.jobs.job import Job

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
    Option(
        metavar="TIME",
        help='When the recordings began, as in "2026-05-04 08:30": once, or once for each. Or a '
        'pattern for their names, as in "%Y%m%d_%H%M%S"; or none.  [default: as their names say]',
    ),
]
TimezoneOption = Annotated[
    str | None,
    Option(metavar="ZONE", help="The camera's, as in Europe/Berlin.  [default: this machine's]"),
]
CameraOption = Annotated[
    str | None, Option(metavar="NAME", help="Count all the sources as one camera, of this name.")
]
VideoOption = Annotated[
    Path | None,
    Option(metavar="DIR", help="Also save a video with the places, trails and running counts."),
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
    timezone: TimezoneOption = None,
    camera: CameraOption = None,
    output: FolderOption = None,
    draw: VideoOption = None,
    preview: PreviewOption = False,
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
    overwrite: OverwriteOption = False,
    resume: ResumeOption = False,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    decoder: DecoderOption = DEFAULT_DECODER,
    threads: ThreadsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Count the people who cross lines and visit zones."""
    job = prepare_job(locals())
    if not (job.output or preview):
        raise InputError("give the folder for the results, as in --output counts/")

    from gpuped.counting.clock import read_interval
    from gpuped.counting.listing import Starts
    from gpuped.counting.places import extent, read_places
    from gpuped.counting.report import warnings
    from gpuped.counting.run import Count
    from gpuped.jobs.footage import open_footage

    wanted, seconds = read_places(line, zone, places), read_interval(every)
    if start and live:
        raise InputError("--start is for recordings; --live goes by this machine's clock")
    starts = Starts.read(start or (), timezone, camera)
    with open_footage(job, sources, extent(wanted)) as footage:
        if preview:
            return _save_previews(job, footage, wanted)
        with running(job, footage) as progress:
            work = Count(job, footage, job.load_detectors(), wanted, seconds, starts, say, progress)
            end = work.run(takes_signals=True)
    _print_totals(end.histories)
    for history in end.histories:
        for warning in warnings(history):
            say(f"{history.name}: {warning}")
    conclude(
        f"saved events.csv, totals.csv and report.html in {job.output}", end.problems, end.dropped
    )


def _print_totals(histories: Sequence["History"]) -> None:
    """Print all that the folder holds, by place."""
    totals: dict[str, tuple[int, int]] = {}
    for history in histories:
        for place, tally in history.summary().items():
            inward, outward = totals.get(place, (0, 0))
            totals[place] = inward + tally.inward, outward + tally.outward
    print_table(("place", "in", "out"), [(place, *counts) for place, counts in totals.items()])


def _save_previews(job: "Job", footage: "Footage", places: Sequence["Place"]) -> None:
    """Save one for each camera, or else for the first file. Each replaces an earlier preview."""
    from gpuped.counting.pictures import preview
    from gpuped.counting.places import fit_places
    from gpuped.io.drawing import save_picture
    from gpuped.io.signature import is_drawing
    from gpuped.io.targets import check_target

    sources = footage.sources
    for source in sources:
        if source.problem:
            raise InputError(source.problem)
    shown = [source for source in sources if source.is_stream] or sources[:1]
    for number, source in enumerate(shown, 1):
        path = (job.output or Path()) / f"preview{f'-{number}' if len(shown) > 1 else ''}.png"
        is_replaceable = job.overwrite or (path.is_file() and is_drawing(str(path)))
        check_target(path, is_replaceable, [source.name])
        pixels = footage.first_pixels(source, job.timeout)
        save_picture(preview(pixels, fit_places(places, pixels.shape[:2]) if places else ()), path)
        say(f"saved {path}, of {source.shown}")
