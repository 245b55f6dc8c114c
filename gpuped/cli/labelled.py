"""What `train` and `evaluate` share: choosing labelled images, and showing figures."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gpuped.cli.terminal import print_table, say
from gpuped.errors import InputError

if TYPE_CHECKING:
    from gpuped.io.datasets import Example

DataArgument = Annotated[
    list[Path],
    Argument(
        metavar="DATA...",
        help="Datasets: COCO, CVAT, KITTI, LabelMe, MOT, PASCAL 1.00, VOC, YOLO or masks.",
    ),
]
ClassesOption = Annotated[
    list[str] | None,
    Option(
        "--classes",
        metavar="A,B",
        help="The classes that count as people, by name or number.  [default: person,pedestrian]",
    ),
]
SplitOption = Annotated[
    str, Option("--split", metavar="S", help="Of a dataset in parts: train, val, test or all.")
]
DrawnOnOption = Annotated[
    str | None,
    Option(
        "--drawn-on",
        metavar="stored|upright",
        help="How EXIF-rotated photos were labelled, if their labels leave that open.",
    ),
]
FramesOption = Annotated[
    str,
    Option(
        "--frames",
        metavar="START:STOP:STEP",
        show_default=False,
        help="Use only this slice of each dataset's images or frames, as in Python.",
    ),
]
NegativesOption = Annotated[
    list[Path] | None,
    Option(
        "--negatives",
        metavar="DIR",
        help="Images without people. May be repeated.",
    ),
]
SeedOption = Annotated[int, Option("--seed", metavar="N", min=0, help="Seeds every random choice.")]

_ROWS = {  # a figure's name, and its format
    "images": ("images", "d"),
    "people": ("people", "d"),
    "ap50": ("AP50", ".1%"),
    "coco_ap": ("COCO AP", ".1%"),
    "miss_rate": ("log-average miss rate", ".1%"),
    "mean_iou": ("mean IoU of correct boxes", ".3f"),
    "calibration_error": ("calibration error", ".3f"),
    "threshold": ("threshold", ".3f"),
    "recall": ("people found at the threshold", ".1%"),
    "false_per_image": ("false boxes per image", ".3f"),
    "negatives": ("images without people", "d"),
    "false_per_negative": ("false boxes per such image", ".3f"),
}


def read_examples(
    data: Sequence[Path],
    classes: Sequence[str] | None,
    split: str,
    frames: str,
    drawn_on: str | None = None,
) -> "list[Example]":
    """Read each dataset, say what was understood, and return the examples that `frames` picks."""
    return read_whole_and_part(data, classes, split, frames, drawn_on)[1]


def read_whole_and_part(
    data: Sequence[Path],
    classes: Sequence[str] | None,
    split: str,
    frames: str,
    drawn_on: str | None,
) -> "tuple[list[Example], list[Example]]":
    """As `read_examples`, but first return all the examples."""
    from gpuped.io.datasets.dataset import open_dataset

    bounds = re.fullmatch(r"(-?\d+)?:(-?\d+)?(?::([1-9]\d*)?)?", frames.replace(" ", ""))
    if not bounds:
        raise InputError(f"--frames takes a slice such as 0:400:4, -300: or ::10, not {frames!r}")
    picked = slice(*(int(bound) if bound else None for bound in bounds.groups()))
    names = [name for option in classes or () for name in option.split(",")]
    whole, part = [], []
    for path in data:
        dataset = open_dataset(path, names, split, drawn_on)
        if not (chosen := dataset.examples[picked]):
            count = len(dataset.examples)
            raise InputError(f"{path}: --frames {frames} picks none of its {count} images")
        for line in dataset.describe(chosen):
            say(line)
        whole += dataset.examples
        part += chosen
    return whole, part


def print_figures(results: Mapping[str, Mapping[str, float]], title: str | None = None) -> None:
    """Print a column of figures for each detector."""
    rows = [
        [name, *(format(figures[field], form) for figures in results.values())]
        for field, (name, form) in _ROWS.items()
        if all(field in figures for figures in results.values())
    ]
    print_table(["", *results], rows, title)
