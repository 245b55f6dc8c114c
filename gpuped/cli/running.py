"""Run a job from the command line, as `detect`, `track` and `count` do."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from gpuped.cli.terminal import progress_bar, say
from gpuped.defaults import DEFAULT_MODEL
from gpuped.errors import InputError
from gpuped.io.text import counted

if TYPE_CHECKING:
    from gpuped.jobs.footage import Footage
    from gpuped.jobs.job import Job


def prepare_job(options: Mapping[str, Any]) -> "Job":
    """Return the job that a command's options ask for, given by name; and set its threads."""
    from gpuped.api.scenes import read_polygons
    from gpuped.devices.threads import set_threads
    from gpuped.jobs.job import Job

    given = {field.name: options[field.name] for field in fields(Job) if field.name in options}
    if len(models := options["model"] or [DEFAULT_MODEL]) > 1:
        raise InputError(f"give one --model, not {len(models)}; only evaluate compares several")
    given |= {
        "model": models[0],
        "devices": tuple(name.strip() for name in options["device"].split(",")),
        "ignore": read_polygons(options["ignore"], options.get("places")),
        "scene": not options["no_scene"],
        "output": None if options["output"] == Path("-") else options["output"],
        "format": options.get("format") and options["format"].lower(),
    }
    if options["threads"]:
        set_threads(options["threads"])
    return Job(**given)


@contextmanager
def running(job: "Job", footage: "Footage") -> Iterator[Callable[..., None]]:
    """Yield a progress bar for a job, and say what is left of the job if it is stopped."""
    try:
        with progress_bar() as progress:
            yield progress
    except KeyboardInterrupt:
        if not job.output:
            say("stopped")
        elif any(source.is_stream for source in footage.sources):
            say("stopped; the results so far are saved")
        else:
            say("stopped; finished work is saved, and --resume goes on")
        raise


def conclude(found: str, problems: Sequence[str], dropped: Mapping[str, int]) -> None:
    """Say what was `found` and what was missed, and fail if a source did."""
    for name, count in dropped.items():
        say(f"{name}: {counted(count, 'frame')} dropped to keep up")
    if problems:
        say(f"{found}; {counted(len(problems), 'source')} could not be read in full")
        raise typer.Exit(1)
    say(found)
