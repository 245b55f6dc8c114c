"""From labelled images to a calibrated model file, whatever the method."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from gpuped.detectors import load_model
from gpuped.detectors.model import Model
from gpuped.devices import get_device
from gpuped.errors import InputError
from gpuped.evaluation import Progress, silent
from gpuped.io.datasets import Data, Example, Location, read_datasets, read_negatives
from gpuped.io.model_file import write_model
from gpuped.io.targets import check_target
from gpuped.training.calibration import calibrate
from gpuped.training.chunked import map_with_progress
from gpuped.training.split import hold_out


@dataclass(frozen=True)
class Recipe:
    module: str  # in gpuped.training; it holds `fit`
    makes: str  # the `Model.method` of its result
    needs_masks: bool = False
    combines: bool = False  # its `fit` takes other models as `using`, and weighs them on `held`


RECIPES = {
    "cascade": Recipe("cascade", "cascade"),
    "hot-haar": Recipe("hot_haar", "hot-haar"),
    "fused": Recipe("fused", "fused", combines=True),
    "rrr": Recipe("rrr", "rrr", needs_masks=True),
    "rrr-paper": Recipe("rrr.paper", "rrr", needs_masks=True),
}


def train(
    data: Data,
    method: str | None = None,
    output: Location | None = None,
    *,
    negatives: Data | None = None,
    base: Location | None = None,
    using: Sequence[Location] = (),
    classes: Iterable[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress = silent,
) -> Model:
    """Train a model, calibrate it on images held out of training, and save it.

    Parameters
    ----------
    data : path, or list of paths or of Example
        Labelled images, in any layout that `read_dataset` knows.
    method : {"cascade", "hot-haar", "fused", "rrr", "rrr-paper"}, optional
        By default that of `base`, or else "cascade".
    output : path, optional
        The model file. One that exists is replaced only with `overwrite`.
    negatives : path, or list of paths or of Example, optional
        Images without people. If there are none, the labelled images' backgrounds serve.
    base : str or path, optional
        A shipped name or a model file to adapt.
    using : list of str or path
        The models that "fused" combines, in place of the shipped ones.
    classes : list of str, optional
        The classes that count as people; by default "person" and "pedestrian".
    seed : int
        The same data and seed give the same model.
    progress : callable
        Called with a step's name, how much of it is done, and its total.

    Returns
    -------
    Model
        `provenance["validation"]` holds its figures on the held-out images, and
        `provenance["before"]` those of `base`.
    """
    start = None if base is None else load_model(base)
    method = method or (start.provenance.get("recipe", start.method) if start else "cascade")
    recipe = recipe_for(method, start, bool(using))
    extra: dict[str, Any] = {"using": [load_model(model) for model in using]} if using else {}
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    if output is not None:
        check_target(Path(output), overwrite)
    target = get_device(device)

    examples = read_datasets(data, classes, "train")
    empty = [] if negatives is None else read_negatives(negatives)
    _check_apart(examples, empty)
    if empty:
        names = {negative.name for negative in empty}
        empty += [e for e in examples if not e.is_occupied and e.name not in names]
        examples = [example for example in examples if example.is_occupied]
    split = hold_out(examples, empty, seed)
    _check_files([*examples, *empty], method, progress)

    held = split.held_examples, split.held_negatives
    if recipe.combines:
        extra["held"] = held
    model = import_module(f"gpuped.training.{recipe.module}").fit(
        split.examples,
        split.negatives,
        seed=seed,
        device=target,
        progress=progress,
        base=start,
        **extra,
    )
    model, figures = calibrate(model, *held, device=device, progress=progress)
    provenance = model.provenance | {
        "recipe": method,
        "seed": seed,
        "data": dict(Counter(example.dataset for example in split.examples)),
        "negatives": dict(Counter(example.dataset for example in split.negatives)),
        "validation": figures,
    }
    if base and start:
        provenance["adapted_from"] = Path(base).name
        provenance["before"] = calibrate(start, *held, device=device, progress=progress)[1]
    model = dataclasses.replace(model, provenance=provenance)
    if output is not None:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        write_model(model, Path(output))
    return model


def trained_on(model: Model) -> set[str]:
    """Return the names of the datasets that a model, or any model inside it, has learned from."""
    inner = (value for value in vars(model).values() if isinstance(value, Model))
    return set(model.provenance.get("data", ())).union(*map(trained_on, inner))


def recipe_for(method: str, base: Model | None = None, combining: bool = False) -> Recipe:
    """Return a method's recipe, or say why it cannot be used."""
    if method not in RECIPES:
        raise InputError(f"the method must be one of {', '.join(RECIPES)}, not {method!r}")
    recipe = RECIPES[method]
    if base and base.method != recipe.makes:
        raise InputError(f"a {base.method} model cannot be adapted by the method {method}")
    if combining and not recipe.combines:
        raise InputError(f"the method {method} does not build on other models")
    return recipe


def _check_apart(examples: Sequence[Example], negatives: Sequence[Example]) -> None:
    """Refuse an image that could end up on both sides of the split, or teach both lessons."""
    seen: dict[tuple[Path, int | None], Example] = {}
    for example in examples:
        if seen.setdefault((Path(example.name).resolve(), example.frame), example) is not example:
            raise InputError(f"{example.name} is given twice")
    for negative in negatives:
        if seen.get((Path(negative.name).resolve(), negative.frame), negative).is_occupied:
            raise InputError(f"{negative.name} is among the negatives, but has people labelled")


def _check_files(examples: Sequence[Example], method: str, progress: Progress) -> None:
    """Read everything once, so that a bad file stops the run now and not after half an hour."""
    needs_masks = RECIPES[method].needs_masks
    for example in examples:
        if needs_masks and len(example.boxes) and example.read_masks is None:
            raise InputError(
                f"{example.name}: its people have boxes but no masks, which {method} needs; "
                "label outlines, or train cascade"
            )

    def read(example: Example) -> None:
        example.read_image()
        if needs_masks and example.read_masks:
            example.read_masks()

    map_with_progress(read, examples, "checking images", progress)
