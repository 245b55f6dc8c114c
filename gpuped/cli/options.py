"""Options that several commands share. Each command gives the default."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpuped.defaults import DEFAULT_MODEL

_MODELS = "conv-hot, fused, cascade, hot-haar, rrr, or a model file."
ModelOption = Annotated[str, Option("--model", "-m", metavar="M", help=_MODELS)]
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

# For the commands that run jobs.
JobModelOption = Annotated[
    list[str] | None,  # so that a second one is noticed
    Option("--model", "-m", metavar="M", help=f"{_MODELS}  [default: {DEFAULT_MODEL}]"),
]
DevicesOption = Annotated[
    str,
    Option("--device", "-d", metavar="D", help="auto, cpu, cuda, cuda-sim, or cuda:0,cuda:1,..."),
]
DecoderOption = Annotated[
    str, Option(metavar="D", help="cpu, or cuda to decode video on the card that searches it.")
]
FpsOption = Annotated[
    float | None,
    Option(
        metavar="N",
        help="Take only N frames of each second. Tracking and counting need 1, and better 2.",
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
ResumeOption = Annotated[
    bool, Option("--resume", help="Complete the job that wrote --output, and add new files.")
]
TimeoutOption = Annotated[
    float, Option(metavar="S", help="Give up on a stream or cluster that is silent this long.")
]
SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]

# For those that follow people.
FootageArgument = Annotated[
    list[str],
    Argument(
        metavar="SOURCE",
        help="Videos, folders, globs, streams and cameras as for detect, or its saved results.",
    ),
]
NewPersonOption = Annotated[
    float | None,
    Option(
        "--threshold",
        metavar="T",
        min=0,
        max=1,
        help="The least confidence that shows a new person; fainter boxes keep one who is known."
        "  [default: the model's own]",
    ),
]
