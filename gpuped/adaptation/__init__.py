"""Learn a fixed camera from its own footage: pick frames, label them, train, and check."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gpuped.adaptation.contact_sheet import draw_contact_sheet
from gpuped.adaptation.fitting import ADAPTABLE, fit_and_check
from gpuped.adaptation.pseudo_labels import label_footage
from gpuped.adaptation.saved_labels import check_folder, write_labels
from gpuped.adaptation.teachers import find_teacher
from gpuped.api.detector import Detector
from gpuped.api.scenes import Places, read_polygons
from gpuped.defaults import DEFAULT_MODEL
from gpuped.detectors import load_model, shipped_models
from gpuped.detectors.model import Model
from gpuped.errors import InputError
from gpuped.evaluation import Progress, silent
from gpuped.io.containers import is_stream
from gpuped.io.datasets import Location
from gpuped.io.drawing import save_picture
from gpuped.io.model_file import write_model
from gpuped.io.sources import Source, find_sources
from gpuped.io.targets import check_target

SHEET_ENDING = "-sheet.jpg"  # after the name of the model
SHEET_SUFFIXES = (".jpg", ".jpeg", ".png")


def adapt(
    sources: Location | Iterable[Location],
    output: Location | None = None,
    *,
    teacher: Location | None = None,
    teacher_class: int | str | None = None,
    ignore: Places = (),
    save_labels: Location | None = None,
    sheet: Location | None = None,
    base: Location = DEFAULT_MODEL,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress = silent,
) -> Model:
    """Make a model for one fixed camera from its footage, with no labels.

    Parameters
    ----------
    sources : path or list of paths
        Videos, and folders of videos or of frames whose names are in time order.
    output : path, optional
        The model file. One that exists is replaced only with `overwrite`.
    teacher : str or path, optional
        "detr", another detector's name on the Hugging Face hub, or its folder; or any detector's
        saved boxes for this footage. Without one, gpuped labels the frames itself.
    teacher_class : int or str, optional
        The teacher's class of people, by number or by name, if that is not plain from its names.
    ignore : polygon, path, or a list of them
        Places in which the model will report nobody: lists of (x, y) corners, or LabelMe files.
    save_labels : path, optional
        A new folder for the frames and their labels, as COCO.
    sheet : path, optional
        The picture of what was learned. By default it lies beside `output`, if there is one.
    base : str or path
        The model to start from.
    seed : int
        The same footage, teacher and seed give the same model.
    progress : callable
        Called with a step's name, how much of it is done, and its total.

    Returns
    -------
    Model
        `provenance["agreement"]` says how well it and `base` agree with the labels of the last
        frames, which it was not trained on. That is not its accuracy: a model made those labels.

    Raises
    ------
    TrainingError
        If the footage shows too few people, its labels cannot be learned, or the result is worse
        than `base`.
    """
    model_file = None if output is None else Path(output)
    folder = None if save_labels is None else Path(save_labels)
    picture = sheet_path(output, sheet)
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    footage = _find_footage(sources)
    inputs = [*(source.name for source in footage), *filter(None, [teacher, base])]
    _check_outputs(model_file, picture, folder, inputs, overwrite)
    polygons, start = read_polygons(ignore), load_model(base)
    if start.method not in ADAPTABLE:
        methods = " or ".join(ADAPTABLE)
        raise InputError(f"adapting starts from a {methods} model, and {base} is {start.method}")
    polygons += start.scene.ignore if start.scene else ()
    detector = Detector(replace(start, scene=None), device)

    labelled = label_footage(
        footage, detector, find_teacher(teacher, teacher_class, footage, device), polygons, progress
    )
    if folder:
        write_labels(folder, labelled)
    outcome = fit_and_check(
        labelled, detector, Path(base).name, _fallback(base, start), seed, progress
    )
    if model_file:
        model_file.parent.mkdir(parents=True, exist_ok=True)
        write_model(outcome.model, model_file)
    if picture:
        save_picture(draw_contact_sheet(labelled, outcome), picture)
    return outcome.model


def sheet_path(output: Location | None, sheet: Location | None) -> Path | None:
    """Return where the picture of what was learned goes."""
    if sheet is None and output is not None:
        return Path(output).parent / f"{Path(output).stem}{SHEET_ENDING}"
    return None if sheet is None else Path(sheet)


def _fallback(name: Location, base: Model) -> str:
    """Return the shipped model that `base` is, or was adapted from; or "" if that is not known."""
    landmarks = base.scene and base.scene.landmarks
    return str(name) if name in shipped_models() else landmarks.fallback if landmarks else ""


def _find_footage(sources: Location | Iterable[Location]) -> list[Source]:
    """List each file once. An earlier run's sheet may lie among them, and is left out."""
    names = [sources] if isinstance(sources, str | os.PathLike) else sources
    footage = find_sources([os.fspath(name) for name in names], quietly=True)
    for source in footage:
        if source.problem:
            raise InputError(source.problem)
        if is_stream(source.name):
            raise InputError(f"{source.shown} is a stream; record it, and adapt on the recording")
    files = {
        Path(source.name).resolve(): source
        for source in footage
        if not source.name.endswith(SHEET_ENDING)
    }
    if not files:
        raise InputError("name the videos or frames to adapt on")
    return list(files.values())


def _check_outputs(
    model: Path | None,
    picture: Path | None,
    folder: Path | None,
    inputs: Sequence[Location],
    overwrite: bool,
) -> None:
    paths = [path.resolve() for path in (model, picture, folder) if path]
    if len(set(paths)) < len(paths):
        raise InputError("the model, the sheet and the labels each need a name of their own")
    if picture and picture.suffix.lower() not in SHEET_SUFFIXES:
        raise InputError(f"{picture}: the sheet's name must end in .jpg or .png")
    for path in filter(None, (model, picture)):
        check_target(path, overwrite, inputs)
    if folder:
        check_folder(folder)
