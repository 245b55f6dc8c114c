"""`gpuped train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from gpuped.cli.labelled import (
    ClassesOption,
    DataArgument,
    DrawnOnOption,
    FramesOption,
    NegativesOption,
    SeedOption,
    SplitOption,
    print_figures,
    read_examples,
)
from gpuped.cli.options import DeviceOption, OverwriteOption, ThreadsOption
from gpuped.cli.terminal import logged_progress, say


def train(
    data: DataArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model to write.")],
    method: Annotated[
        str | None,
        Option(
            "--method",
            metavar="METHOD",
            help="cascade, conv-hot, hot-haar, fused, rrr or rrr-paper.  "
            "[default: that of --from, or cascade]",
        ),
    ] = None,
    negatives: NegativesOption = None,
    bystanders: Annotated[
        list[Path] | None,
        Option(
            "--bystanders",
            metavar="DATA",
            help="A dataset in which some people have no label. May be repeated.",
        ),
    ] = None,
    base: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Adapt this model to the data.")
    ] = None,
    using: Annotated[
        list[str] | None,
        Option("--using", metavar="MODEL", help="For fused and hot-haar: build on this model."),
    ] = None,
    classes: ClassesOption = None,
    split: SplitOption = "train",
    frames: FramesOption = ":",
    drawn_on: DrawnOnOption = None,
    min_height: Annotated[
        float | None,
        Option(
            "--min-height",
            metavar="PX",
            help="The shortest person that the model will look for by default.  "
            "[default: 64, or less if the labelled people are shorter]",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        Option("--steps", metavar="N", help="For conv-hot: how long to train the network."),
    ] = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Train a model on labelled images, or adapt one to a new camera."""
    from gpuped.devices.threads import set_threads
    from gpuped.training import driver

    set_threads(threads)
    marked = {path.resolve(): path for path in bystanders or ()}
    complete = [path for path in data if path.resolve() not in marked]
    examples = read_examples(complete, classes, split, frames, drawn_on)
    incomplete = read_examples(list(marked.values()), classes, split, frames, drawn_on)
    with logged_progress() as progress:
        model = driver.train(
            examples,
            method,
            output,
            negatives=negatives or None,
            bystanders=incomplete,
            min_height=min_height,
            base=base,
            using=using or (),
            steps=steps,
            seed=seed,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    before = {f"{base}, recalibrated": model.provenance["before"]} if base else {}
    print_figures(
        before | {output.name: model.provenance["validation"]},
        "Against the labels of held-out images",
    )
    say(f"wrote {output}")
