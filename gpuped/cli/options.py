"""Options that several commands share. Each command gives the default."""

from typing import Annotated

from typer import Option

ModelOption = Annotated[
    str,
    Option("--model", "-m", metavar="M", help="cascade, fused, hot-haar, rrr, or a model file."),
]
DeviceOption = Annotated[
    str, Option("--device", "-d", metavar="D", help="auto, cpu, cuda, cuda:N or cuda-sim.")
]
MinHeightOption = Annotated[
    float | None,
    Option(
        "--min-height",
        metavar="PX",
        help="The shortest person to look for.  [default: the model's own; 64 for those shipped]",
    ),
]
MaxHeightOption = Annotated[
    float | None, Option("--max-height", metavar="PX", help="The tallest person to look for.")
]
IgnoreOption = Annotated[
    list[str] | None,
    Option(
        "--ignore",
        metavar="X,Y,X,Y,X,Y",
        help="Leave out people who stand in this polygon, or in those of a LabelMe file. "
        "May be repeated.",
    ),
]
NoSceneOption = Annotated[
    bool, Option("--no-scene", help="Set aside the scene that a camera's model has learned.")
]
FullSearchOption = Annotated[
    bool,
    Option(
        "--full-search",
        help="With a camera's model, search all of every frame, and not only what has changed.",
    ),
]
ThresholdOption = Annotated[
    float | None,
    Option(
        "--threshold",
        metavar="T",
        min=0,
        max=1,
        help="The least confidence to report.  [default: the model's own]",
    ),
]
ThreadsOption = Annotated[
    int | None,
    Option("--threads", metavar="N", min=1, help="CPU threads to use.  [default: every core]"),
]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace existing results.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
