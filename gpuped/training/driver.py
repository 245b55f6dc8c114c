"""From labelled images to a calibrated model file, whatever the method."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.detectors import load_model
from gpuped.detectors.model import Model
from gpuped.detectors.scene import Scene
from gpuped.devices import get_device
from gpuped.errors import InputError, TrainingError
from gpuped.evaluation import Progress, silent
from gpuped.io.datasets import Data, Example, Location, read_datasets, read_negatives
from gpuped.io.model_file import write_model
from gpuped.io.targets import check_target
from gpuped.training.calibration import balance, calibrate, search_height
from gpuped.training.chunked import map_with_progress
from gpuped.training.likeness import thumbnail
from gpuped.training.split import hold_out

LEAST_TO_ADAPT = 20  # images with people; with fewer, a gain cannot be told from luck
LEAST_TO_TRUST = 50  # held-out people


@dataclass(frozen=True)
class Recipe:
    module: str  # in gpuped.training; it holds `fit`
    makes: str  # the `Model.method` of its result
    needs_masks: bool = False
    balances: bool = False  # its scores mean other odds in a crowd, so crowds must not set them
    combines: bool = False  # its `fit` takes other models as `using`, and weighs them on `held`
    has_network: bool = False  # its `fit` takes the network's `steps` and `checkpoint`
    boxed_share: float = 1.0  # of any set of negatives, that may get a box; see `calibrate`


RECIPES = {
    "conv-hot": Recipe("conv_hot", "conv-hot", has_network=True, boxed_share=0.04),
    "cascade": Recipe("cascade", "cascade"),
    "hot-haar": Recipe("hot_haar", "hot-haar", combines=True),
    "fused": Recipe("fused", "fused", combines=True, boxed_share=0.04),
    "rrr": Recipe("rrr", "rrr", needs_masks=True, balances=True),
    "rrr-paper": Recipe("rrr.paper", "rrr", needs_masks=True),
}


def train(
    data: Data,
    method: str | None = None,
    output: Location | None = None,
    *,
    negatives: Data | None = None,
    bystanders: Data = (),
    base: Location | None = None,
    using: Sequence[Location] = (),
    classes: Iterable[str] | None = None,
    min_height: float | None = None,
    steps: int | None = None,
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
    method : {"cascade", "conv-hot", "hot-haar", "fused", "rrr", "rrr-paper"}, optional
        By default that of `base`, or else "cascade".
    output : path, optional
        The model file. One that exists is replaced only with `overwrite`.
    negatives : path, or list of paths or of Example, optional
        Images without people. The labelled images' backgrounds serve as well.
    bystanders : path, or list of paths or of Example
        More labelled images, in which some people have no label. Their backgrounds do not serve.
    base : str or path, optional
        A shipped name or a model file to adapt.
    using : list of str or path
        Models to build on: for "fused" in place of the shipped ones, and a cascade for "hot-haar".
    classes : list of str, optional
        The classes that count as people; by default "person" and "pedestrian".
    min_height : float, optional
        The shortest person that the model will look for by default: 64 px, or as little as 32
        if the labelled people are shorter.
    steps : int, optional
        How long "conv-hot" trains a new network. It keeps a checkpoint beside `output`, from which
        the same call goes on if it was stopped.
    seed : int
        The same data and seed give the same model.
    progress : callable
        Called with a step's name, how much of it is done, and its total.

    Returns
    -------
    Model
        `provenance["validation"]` holds its figures on the held-out images, and
        `provenance["before"]` those of `base`.

    Raises
    ------
    TrainingError
        If there are too few images to adapt `base`, or the result is no better than it.
    """
    start = None if base is None else load_model(base)
    method = method or (start.provenance.get("recipe", start.method) if start else "cascade")
    recipe = recipe_for(method, start, bool(using))
    extra: dict[str, Any] = {"using": [load_model(model) for model in using]} if using else {}
    trains_network = recipe.has_network and not start
    if steps is not None and not (trains_network and steps >= 1):
        raise InputError("steps must be 1 or more, and is only for a new conv-hot model")
    if trains_network and not find_spec("torch"):
        raise InputError('training a network needs PyTorch; run pip install "gpuped[train]"')
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    if min_height is not None and not 1 <= min_height <= 2**31:
        raise InputError(f"min_height must be 1 pixel or more, not {min_height!r}")
    if output is not None:
        check_target(Path(output), overwrite)
    target = get_device(device)

    examples = read_datasets(data, classes, "train")
    examples += [
        replace(e, has_bystanders=True) for e in read_datasets(bystanders, classes, "train")
    ]
    empty = [] if negatives is None else read_negatives(negatives)
    _check_apart(examples, empty)
    if output is not None:
        check_target(Path(output), overwrite, [image.name for image in (*examples, *empty)])
    if empty:
        names = {negative.name for negative in empty}
        empty += [e for e in examples if _is_empty(e) and e.name not in names]
        examples = [example for example in examples if not _is_empty(example)]
    elif examples and all(example.has_bystanders for example in examples):
        raise InputError("every dataset has bystanders, so none shows background; give --negatives")
    thumbnails = _check_files([*examples, *empty], method, progress)
    split = hold_out(examples, empty, seed, thumbnails)
    if start:
        _check_enough(examples)

    held_examples = balance(split.held_examples) if recipe.balances else split.held_examples
    held = held_examples, split.held_negatives
    if recipe.combines:
        extra["held"] = held
    checkpoint = Path(f"{output}.checkpoint") if output and trains_network else None
    if trains_network:
        extra |= {"steps": steps, "checkpoint": checkpoint}
    model = import_module(f"gpuped.training.{recipe.module}").fit(
        split.examples,
        split.negatives,
        seed=seed,
        device=target,
        progress=progress,
        base=start,
        **extra,
    )
    search: dict[str, Any] = {"min_height": min_height or search_height(examples), "scene": None}
    calibrated = partial(
        calibrate, boxed_share=recipe.boxed_share, device=device, progress=progress
    )
    model, figures = calibrated(replace(model, **search), *held)
    provenance = model.provenance | {
        "recipe": method,
        "seed": seed,
        "data": dict(Counter(example.dataset for example in split.examples)),
        "negatives": dict(Counter(example.dataset for example in split.negatives)),
        "order_of_negatives": list(dict.fromkeys(example.dataset for example in empty)),
        "validation": figures,
    }
    if base and start:
        provenance["adapted_from"] = Path(base).name
        _, before = calibrated(replace(start, **search), *held)
        _check_gain(Path(base).name, before, figures)
        provenance["before"] = before
    scene = _scene_to_keep(start.scene, examples) if start and start.scene else None
    model = replace(model, provenance=provenance, scene=scene)
    if output is not None:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        write_model(model, Path(output))
    if checkpoint:
        checkpoint.unlink()
    return model


def trained_on(model: Model) -> set[str]:
    """Return the names of the datasets that a model, or any model inside it, has learned from."""
    records = [model.provenance, *model.provenance.get("built_on", ())]
    inner = (value for value in vars(model).values() if isinstance(value, Model))
    return set().union(*(record.get("data", ()) for record in records), *map(trained_on, inner))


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


def _is_empty(example: Example) -> bool:
    return not (example.is_occupied or example.has_bystanders)


def _check_enough(examples: Sequence[Example]) -> None:
    count = len({example.original for example in examples if len(example.boxes)})
    if count < LEAST_TO_ADAPT:
        raise TrainingError(
            f"{count} images with people are too few to adapt a model, which would likely come out "
            f"worse. Label at least {LEAST_TO_ADAPT}, and 100 or more if you can; or give the "
            "camera's footage to `gpuped adapt`, which needs no labels"
        )


def is_gain(before: dict[str, float], after: dict[str, float]) -> bool:
    """Compare two models' figures by AP50. Closer boxes break a tie."""
    return (after["ap50"], after["coco_ap"]) > (before["ap50"], before["coco_ap"])


def _check_gain(base: str, before: dict[str, float], after: dict[str, float]) -> None:
    """Refuse a model that the held-out images do not favour."""
    change = (
        f"AP50 went from {before['ap50']:.1%} to {after['ap50']:.1%} "
        f"on {after['people']} held-out people"
    )
    if not is_gain(before, after):
        raise TrainingError(
            f"the adapted model is no better than {base}, and was not saved: {change}. "
            f"Keep {base}, or label more images, with other people and at other times of day"
        )
    if after["people"] < LEAST_TO_TRUST:
        logging.getLogger("gpuped").warning(
            f"warning: {change}, who are too few to be sure of a gain; "
            "compare both models on other footage with `gpuped evaluate`"
        )


def _scene_to_keep(scene: Scene, examples: Sequence[Example]) -> Scene | None:
    """Return a scene if these images bear it out, and else say why it goes."""
    try:
        for size in {example.size for example in examples}:
            scene.check_size(size)
    except InputError:
        cause = "these images have another shape"
    else:
        heights, landmarks = Scene(scene.heights), scene.landmarks
        if landmarks and np.mean([landmarks.are_in(e.read_image()) for e in examples]) < 0.9:
            cause = "these images show another view, or other light"
        elif np.concatenate([heights.allows(e.boxes, e.size) for e in examples]).mean() >= 0.98:
            return scene
        else:
            cause = "labelled people lie outside it"
    logging.getLogger("gpuped").warning(f"warning: the model's scene is dropped, since {cause}")
    return None


def _check_apart(examples: Sequence[Example], negatives: Sequence[Example]) -> None:
    """Refuse an image that could be on both sides of the split, or both positive and negative."""
    seen: dict[tuple[Path, int | None], Example] = {}
    for example in examples:
        if seen.setdefault((Path(example.name).resolve(), example.frame), example) is not example:
            raise InputError(f"{example.name} is given twice")
    for negative in negatives:
        if seen.get((Path(negative.name).resolve(), negative.frame), negative).is_occupied:
            raise InputError(f"{negative.name} is among the negatives, but has people labelled")


def _check_files(
    examples: Sequence[Example], method: str, progress: Progress
) -> dict[Example, np.ndarray]:
    """Read everything once, so that a bad file stops the run at its start. Return thumbnails."""
    needs_masks = RECIPES[method].needs_masks
    labelled = [example for example in examples if len(example.boxes)]
    if needs_masks and labelled and not any(example.read_masks for example in labelled):
        raise InputError(
            f"{labelled[0].name}: its people have boxes but no masks, which {method} needs for "
            "some images; label outlines, add a dataset that has them, or train cascade"
        )

    def read(example: Example) -> np.ndarray:
        if needs_masks and example.read_masks:
            example.read_masks()
        return thumbnail(example.read_image())

    thumbnails = map_with_progress(read, examples, "checking images", progress)
    return dict(zip(examples, thumbnails, strict=True))
