"""`gpuped detect`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from gpuped.cli.options import (
    FullSearchOption,
    IgnoreOption,
    MaxHeightOption,
    MinHeightOption,
    ModelOption,
    NoSceneOption,
    OverwriteOption,
    ThreadsOption,
    ThresholdOption,
)
from gpuped.cli.terminal import progress_bar, say
from gpuped.defaults import DEFAULT_MODEL, DEFAULT_TIMEOUT
from gpuped.io.text import counted

if TYPE_CHECKING:
    from gpuped.io.sources import Source
    from gpuped.jobs import Follower, Job, Saved, Summary

SourcesArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE",
        help="Images, videos, folders, globs, URLs, pipes, capture devices, or - for stdin.",
    ),
]
DevicesOption = Annotated[
    str,
    Option("--device", "-d", metavar="D", help="auto, cpu, cuda, cuda-sim, or cuda:0,cuda:1,..."),
]
FpsOption = Annotated[
    float | None,
    Option(
        metavar="N",
        help="Take only N frames of each second. Tracking and counting need about 2.",
    ),
]
FrameRateOption = Annotated[
    float | None,
    Option(metavar="R", help="Frames a second, for a video that has no timestamps of its own."),
]
LiveOption = Annotated[
    bool,
    Option(
        "--live",
        help="Watch cameras until stopped: reconnect, drop frames rather than fall behind, "
        "and add to the output with the clock time.",
    ),
]
OutputOption = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write results here, not to stdout.")
]
FormatOption = Annotated[
    str | None,
    Option(
        "--format",
        "-f",
        metavar="F",
        help="table, jsonl, csv, coco, mot or yolo. By default it follows the output's extension; "
        "stdout gets a table on a terminal, else jsonl.",
    ),
]
AnnotationsOption = Annotated[
    Path | None, Option(metavar="FILE", help="A COCO file whose image ids the results should use.")
]
DrawOption = Annotated[
    Path | None, Option(metavar="DIR", help="Also save pictures and videos with the boxes drawn.")
]
ResumeOption = Annotated[bool, Option("--resume", help="Complete the job that wrote --output.")]
TimeoutOption = Annotated[
    float, Option(metavar="S", help="Give up on a stream or cluster that is silent this long.")
]
SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]


def detect(
    sources: SourcesArgument,
    model: ModelOption = DEFAULT_MODEL,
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
    threads: ThreadsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Find the people in images, videos and streams."""
    job = prepare_job(locals())

    from gpuped.io.sources import find_sources

    end = run_command(job, find_sources(sources))
    conclude(f"{counted(end.people, 'person', 'people')} in {counted(end.records, 'frame')}", end)


def prepare_job(options: Mapping[str, Any]) -> "Job":
    """Return the job that a command's options ask for, given by name; and set its threads."""
    from gpuped.api.scenes import read_polygons
    from gpuped.devices.threads import set_threads
    from gpuped.jobs import Job

    given = {field.name: options[field.name] for field in fields(Job) if field.name in options}
    given |= {
        "devices": tuple(name.strip() for name in options["device"].split(",")),
        "ignore": read_polygons(options["ignore"] or ()),
        "scene": not options["no_scene"],
        "output": None if options["output"] == Path("-") else options["output"],
        "format": options.get("format") and options["format"].lower(),
    }
    if options["threads"]:
        set_threads(options["threads"])
    return Job(**given)


def run_command(
    job: "Job",
    sources: Sequence["Source"],
    follower: "Follower | None" = None,
    saved: "Saved | None" = None,
) -> "Summary":
    """Run a job with a progress bar, and say what is left of it if it is stopped."""
    from gpuped.jobs import run_job

    try:
        with progress_bar() as progress:
            return run_job(job, sources, progress, follower, saved)
    except KeyboardInterrupt:
        if not job.output:
            say("stopped")
        elif any(source.is_stream for source in sources):
            say("stopped; the results so far are saved")
        else:
            say("stopped; finished work is saved, and --resume goes on")
        raise


def conclude(found: str, end: "Summary") -> None:
    """Say what was `found` and what was missed, and fail if a source did."""
    for name, count in end.dropped.items():
        say(f"{name}: {counted(count, 'frame')} dropped to keep up")
    if end.problems:
        say(f"{found}; {counted(len(end.problems), 'source')} could not be read in full")
        raise typer.Exit(1)
    say(found)
