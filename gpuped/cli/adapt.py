"""`gpuped adapt`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpuped.cli.labelled import SeedOption
from gpuped.cli.options import DeviceOption, IgnoreOption, OverwriteOption, ThreadsOption
from gpuped.cli.terminal import logged_progress, print_table, say
from gpuped.defaults import DEFAULT_MODEL
from gpuped.io.text import counted

_ROWS = {  # a figure's name, and its format
    "ap50": ("agreement, as AP50", ".1%"),
    "recall": ("labelled people found", ".1%"),
    "false_per_image": ("wrong boxes per frame", ".2f"),
}


def adapt(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="One camera's videos, or folders of frames in order."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model to write.")],
    teacher: Annotated[
        str | None,
        Option(
            "--teacher",
            metavar="T",
            help="What labels the frames: detr, another detector on the Hugging Face hub or in a "
            "folder, or a file of any detector's boxes.  [default: gpuped itself]",
        ),
    ] = None,
    teacher_class: Annotated[
        str | None,
        Option(metavar="CLASS", help="The teacher's class of people, by number or by name."),
    ] = None,
    ignore: IgnoreOption = None,
    save_labels: Annotated[
        Path | None, Option(metavar="DIR", help="Also save the frames and their labels, as COCO.")
    ] = None,
    sheet: Annotated[
        Path | None,
        Option(metavar="FILE", help="The picture of what was learned.  [default: NAME-sheet.jpg]"),
    ] = None,
    base: Annotated[
        str, Option("--from", metavar="MODEL", help="The model to start from.")
    ] = DEFAULT_MODEL,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Make a model for one fixed camera from its footage, with no labelling."""
    from gpuped import adaptation
    from gpuped.devices.threads import set_threads

    set_threads(threads)
    with logged_progress() as progress:
        model = adaptation.adapt(
            sources,
            output,
            teacher=teacher,
            teacher_class=teacher_class,
            ignore=ignore or (),
            save_labels=save_labels,
            sheet=sheet,
            base=base,
            seed=seed,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    labels, agreement = model.provenance["labels"], model.provenance["agreement"]
    people = counted(labels["people"], "person", "people")
    say(f"{people} in {counted(labels['frames'], 'frame')}, model-labelled by {labels['by']}")
    before, after = agreement["before"], agreement["after"]
    print_table(
        ["", base, output.name],
        [
            [name, f"{before[key]:{form}}", f"{after[key]:{form}}"]
            for key, (name, form) in _ROWS.items()
        ],
        f"On the last {counted(after['images'], 'frame')}, which were held out",
    )
    say("This is agreement with a model's labels, not accuracy; look at the sheet to judge them.")
    say(f"wrote {output} and {adaptation.sheet_path(output, sheet)}")
