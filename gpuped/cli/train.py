"""`gpuped train`."""

import sys
from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Option

from gpuped.cli.labelled import (
    ClassesOption,
    DataArgument,
    FramesOption,
    NegativesOption,
    SeedOption,
    SplitOption,
    print_figures,
    read_examples,
)
from gpuped.cli.options import DeviceOption, OverwriteOption, ThreadsOption
from gpuped.cli.terminal import progress_bar, say


def train(
    data: DataArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model to write.")],
    method: Annotated[
        str | None,
        Option(
            "--method",
            metavar="METHOD",
            help="cascade, hot-haar, fused, rrr or rrr-paper.  "
            "[default: that of --from, or cascade]",
        ),
    ] = None,
    negatives: NegativesOption = None,
    base: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Adapt this model to the data.")
    ] = None,
    using: Annotated[
        list[str] | None,
        Option("--using", metavar="MODEL", help="For fused: combine this, not the shipped model."),
    ] = None,
    classes: ClassesOption = None,
    split: SplitOption = "train",
    frames: FramesOption = ":",
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Train a model on labelled images, or adapt one to a new camera."""
    from gpuped.devices.threads import set_threads
    from gpuped.training import driver

    set_threads(threads)
    examples = read_examples(data, classes, split, frames)
    with progress_bar() as bar:
        log = cache(say)  # a log has no bar, and gets each step's name once

        def progress(step: str, done: int, total: int) -> None:
            bar(step, done, total)
            if not sys.stderr.isatty():
                log(step)

        model = driver.train(
            examples,
            method,
            output,
            negatives=negatives or None,
            base=base,
            using=using or (),
            seed=seed,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    before = {f"{base}, recalibrated": model.provenance["before"]} if base else {}
    print_figures(before | {output.name: model.provenance["validation"]}, "On held-out images")
    say(f"wrote {output}")
