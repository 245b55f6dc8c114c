"""Run a job from the command line, as `detect`, `track` and `count` do."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from gpuped.cli.terminal import progress_bar, say
from gpuped.io.text import counted

if TYPE_CHECKING:
    from gpuped.io.sources import Source
    from gpuped.jobs import Follower, Job, Saved, Summary


def prepare_job(options: Mapping[str, Any]) -> "Job":
    """Return the job that a command's options ask for, given by name; and set its threads."""
    from gpuped.api.scenes import read_polygons
    from gpuped.devices.threads import set_threads
    from gpuped.jobs import Job

    given = {field.name: options[field.name] for field in fields(Job) if field.name in options}
    given |= {
        "devices": tuple(name.strip() for name in options["device"].split(",")),
        "ignore": read_polygons(options["ignore"], options.get("places")),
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
