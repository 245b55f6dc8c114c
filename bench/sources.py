"""Measure what each stage of `hot-haar`, and each source of `fused`, adds on INRIA test.

Writes sources.json.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import combinations

import numpy as np

from bench.results import INRIA, Table, save_json, show, start
from gpuped import Detector
from gpuped.cli.terminal import progress_bar
from gpuped.detectors import load_model
from gpuped.detectors.fused import Fused
from gpuped.detectors.hot_haar import HotHaar
from gpuped.detectors.model import LOWEST_SCORE, Model
from gpuped.evaluation import evaluate
from gpuped.io.datasets import Example, read_dataset
from gpuped.stages.fusion import Blend
from gpuped.stages.suppression import Overlap
from gpuped.training.box_regression import centred_boxes
from gpuped.training.calibration import RawScores

SUBSET = 24  # of the smallest images, for the SVM on every window
SOURCES = {"own": "cascade", "svm": "SVM", "regions": "RRR"}

Trial = tuple[str, Model, list[Example]]


def on_every_window(model: HotHaar) -> HotHaar:
    """Swap the first stage for one that rejects, moves and suppresses nothing."""
    first, trees = model.first, model.first.trees
    floor = np.full(1, LOWEST_SCORE, np.int32)
    trees = replace(trees, splits=trees.splits[:1], leaves=trees.leaves[:1], floors=floor)
    boxes = centred_boxes(first.windows)
    return replace(model, first=replace(first, trees=trees, boxes=boxes, overlap=Overlap(1, 1)))


def hot_haar_trials(model: HotHaar, examples: list[Example]) -> Iterator[Trial]:
    first = replace(model.first, overlap=model.overlap)
    subset = sorted(examples, key=lambda example: example.size[0] * example.size[1])[:SUBSET]
    for images, where in ((examples, ""), (subset, ", subset")):
        yield f"hot-haar{where}", model, images
        yield f"hot-haar's first stage{where}", first, images
    yield "hot-haar's SVM on every window, subset", on_every_window(model), subset


def fused_trials(model: Fused, examples: list[Example]) -> Iterator[Trial]:
    """The same candidates, with the weights of the other sources set to 0."""
    for count in (1, 2, 3):
        for kept in combinations(SOURCES, count):
            weights = {
                name: weight * (name in kept) for name, weight in asdict(model.blend).items()
            }
            names = " + ".join(SOURCES[name] for name in kept)
            yield f"fused: {names}", replace(model, blend=Blend(**weights)), examples


def main(arguments: list[str] | None = None) -> None:
    data, output = start("sources", __doc__, arguments)
    examples, hot_haar, fused = read_dataset(data / INRIA), *map(load_model, ("hot-haar", "fused"))
    assert isinstance(hot_haar, HotHaar) and isinstance(fused, Fused)
    table: Table = {}
    with progress_bar() as progress:
        for name, model, images in (
            *fused_trials(fused, examples),
            *hot_haar_trials(hot_haar, examples),
        ):
            detector = Detector(replace(model, calibration=RawScores()))
            figures = evaluate(detector, images, min_height=100, progress=progress)
            table[name] = {
                "people": figures.people,
                "miss_rate": figures.miss_rate,
                "ap50": figures.ap50,
            }
            save_json(output / "sources.json", table)
    show("detector", table)


if __name__ == "__main__":
    main()
