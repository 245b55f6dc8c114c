"""`gpuped evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gpuped.atomic import atomic_path
from gpuped.cli.labelled import (
    ClassesOption,
    DataArgument,
    DrawnOnOption,
    FramesOption,
    NegativesOption,
    SeedOption,
    SplitOption,
    print_figures,
    read_whole_and_part,
)
from gpuped.cli.options import (
    DeviceOption,
    JsonOption,
    MaxHeightOption,
    MinHeightOption,
    OverwriteOption,
    ThreadsOption,
)
from gpuped.cli.terminal import progress_bar, say
from gpuped.defaults import DEFAULT_MODEL
from gpuped.errors import InputError
from gpuped.io.targets import check_target
from gpuped.io.text import counted

if TYPE_CHECKING:
    from gpuped.detections import Detections
    from gpuped.evaluation import Figures
    from gpuped.io.datasets import Example

PICTURE_SUFFIXES = (".png", ".jpg", ".svg", ".pdf")


def evaluate(
    data: DataArgument,
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            metavar="M",
            help=f"A shipped name or a model file; may be repeated.  [default: {DEFAULT_MODEL}]",
        ),
    ] = None,
    results: Annotated[
        list[Path] | None,
        Option(
            "--results", metavar="FILE", help="Score a detector's saved boxes; may be repeated."
        ),
    ] = None,
    results_class: Annotated[
        int | None, Option(metavar="N", help="The class that is people, in results with several.")
    ] = None,
    results_ids: Annotated[
        str | None,
        Option(metavar="id|name", help="What a COCO image_id is, where it could be either."),
    ] = None,
    results_frames: Annotated[
        str | None,
        Option(metavar="all|listed", help="The frames searched, where the results do not say."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="METHOD", help="Cross-validate a method; may be repeated."),
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="K", min=2, help="The folds for --method.  [default: 5]")
    ] = None,
    leave_one_out: Annotated[
        bool, Option("--leave-one-out", help="As many folds as there are images.")
    ] = False,
    negatives: NegativesOption = None,
    rescale: Annotated[
        bool, Option("--rescale", help="First resize each image at random, by 0.44 to 1.46.")
    ] = False,
    classes: ClassesOption = None,
    split: SplitOption = "test",
    frames: FramesOption = ":",
    drawn_on: DrawnOnOption = None,
    min_height: MinHeightOption = None,
    max_height: MaxHeightOption = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw ROC, precision-recall and miss-rate curves.")
    ] = None,
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the worst misses and false alarms.")
    ] = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Measure models, saved results or training methods against labelled images."""
    import gpuped
    from gpuped.devices.threads import set_threads
    from gpuped.evaluation.protocols import cross_validate, rescaled
    from gpuped.io.datasets.files import Folder
    from gpuped.io.datasets.names import is_mask
    from gpuped.io.datasets.results import read_results
    from gpuped.training.driver import recipe_for, trained_on

    set_threads(threads)
    if (folds or leave_one_out or negatives) and not methods:
        raise InputError("cross-validation trains a model for each fold; name its --method")
    if (folds and leave_one_out) or (rescale and results):
        clash = "--rescale and --results" if results and rescale else "--folds and --leave-one-out"
        raise InputError(f"{clash} cannot be used together")
    for method in methods or ():
        recipe_for(method)
    pictures = [path for path in (plot, sheet) if path]
    _check_pictures(pictures, overwrite)
    names = models or ([] if results or methods else [DEFAULT_MODEL])
    detectors = {name: gpuped.load(name, device) for name in names}
    whole, examples = read_whole_and_part(data, classes, split, frames, drawn_on)
    if not any(len(example.boxes) for example in examples):
        raise InputError("these images have no labelled people to find")
    for path in filter(Path.exists, pictures):
        masks = (mask for item in data for mask in Folder.around(item).files if is_mask(mask))
        inputs: list[str | Path] = [
            *(example.name for example in whole),
            *masks,
            *names,
            *(results or ()),
        ]
        check_target(path, overwrite, inputs)
    examples = rescaled(examples, seed) if rescale else examples
    saved = {}
    for path in results or ():
        found = read_results(
            path, examples, results_class, ids=results_ids, searched=results_frames, among=whole
        )
        saved[str(path)] = _score_saved(path, examples, found)

    search: dict[str, Any] = {"min_height": min_height, "max_height": max_height}
    count = len({example.original for example in examples}) if leave_one_out else folds or 5
    figures = {}
    with progress_bar() as progress:
        for name, detector in detectors.items():
            for seen in {example.dataset for example in examples} & trained_on(detector.model):
                say(f"warning: {name} was trained on {seen}; images that it saw will flatter it")
            _say_who_is_unsought(name, detector, examples, min_height)
            figures[name] = gpuped.evaluate(detector, examples, progress=progress, **search)
        for method in methods or ():

            def fit(training: list[Any], method: str = method) -> Any:
                model = gpuped.train(
                    training, method, negatives=negatives or None, seed=seed, device=device
                )
                return gpuped.Detector(model, device)

            figures[f"{method}, {count} folds"] = cross_validate(
                _for_folds(examples), fit, count, seed=seed, progress=progress, **search
            )
    figures |= saved
    summaries = {name: result.summary() for name, result in figures.items()}
    if as_json:
        print(json.dumps(summaries, indent=2))
    else:
        print_figures(summaries)
    _draw(figures, plot, sheet)


def _for_folds(examples: "list[Example]") -> "list[Example]":
    """Frames that were saved as images must stay in runs too, or each fold has seen its test."""
    from gpuped.training.likeness import thumbnail
    from gpuped.training.split import mark_footage

    thumbnails = {e: thumbnail(e.read_image()) for e in examples if not e.video}
    marked = mark_footage(examples, thumbnails)
    return marked if any(example.video for example in marked) else examples


def _say_who_is_unsought(
    name: str, detector: Any, examples: "list[Example]", min_height: float | None
) -> None:
    least = detector.search(min_height, None, None)[0].min_height
    heights = [height for e in examples for height in e.boxes[:, 3] - e.boxes[:, 1]]
    if short := sum(height < least for height in heights):
        people = f"{short:,} of {counted(len(heights), 'person', 'people')}"
        say(f"{name}: {people} are under the {least:g} px that it searches from; they still count")


def _score_saved(
    path: Path, examples: "list[Example]", results: "list[Detections | None]"
) -> "Figures":
    """Score the images that were searched, and say which those are."""
    from gpuped.evaluation import score

    searched = {e: found for e, found in zip(examples, results, strict=True) if found is not None}
    boxes = counted(sum(map(len, searched.values())), "box", "boxes")
    skipped = len(examples) - len(searched)
    others = f"; {skipped:,} more were not searched, and are not scored" if skipped else ""
    say(f"{path}: {boxes} in {counted(len(searched), 'image')}{others}")
    return score(list(searched), list(searched.values()))


def _check_pictures(paths: list[Path], overwrite: bool) -> None:
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--plot and --sheet name the same file")
    for path in paths:
        if path.suffix.lower() not in PICTURE_SUFFIXES:
            raise InputError(f"{path}: a picture's name must end in {', '.join(PICTURE_SUFFIXES)}")
        check_target(path, overwrite)


def _draw(figures: "dict[str, Figures]", plot: Path | None, sheet: Path | None) -> None:
    if not (plot or sheet):
        return  # Matplotlib is slow to import
    from gpuped.evaluation.contact_sheet import contact_sheet
    from gpuped.evaluation.plots import plot_curves

    for path, draw in ((plot, plot_curves), (sheet, contact_sheet)):
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(path) as draft:
                draw(figures).savefig(draft)
            say(f"wrote {path}")
