"""Measure what each stage of the two-stage models, and each source of a last judge, adds.

Writes sources.json.
"""

from collections.abc import Iterator
from dataclasses import replace
from statistics import mean
from typing import Any

from bench.results import FACTORY, INRIA, PRW, Table, save_json, show, start
from gpuped import Detector
from gpuped.cli.terminal import progress_bar
from gpuped.detectors import load_model
from gpuped.detectors.model import LOWEST_SCORE
from gpuped.detectors.network_stage import NetworkStage
from gpuped.detectors.two_stage import TwoStage
from gpuped.evaluation import evaluate
from gpuped.io.datasets import read_dataset
from gpuped.stages.fusion import Blend
from gpuped.training.calibration import RawScores

SOURCES = {"own": "the stages before", "svm": "the SVM", "regions": "RRR", "trees": "its trees"}


def stages(name: str, model: TwoStage) -> Iterator[tuple[str, TwoStage]]:
    """The model cut short after each stage, which then suppresses as the last would."""
    if isinstance(model.first, NetworkStage):
        once = replace(model.first, close_ups=None)
        yield f"{name}: the network", replace(model, first=once, judges=())
        yield f"{name}: with close-ups", replace(model, judges=())
        yield name, model
        return
    overlap = model.judges[-1].overlap
    yield f"{name}: first stage", TwoStage(first=replace(model.first, overlap=overlap))
    for count in range(1, len(model.judges) + 1):
        *earlier, last = model.judges[:count]
        judges = (*earlier, replace(last, overlap=overlap))
        yield f"{name}: to judge {count}", replace(model, judges=judges)


def sources(name: str, model: TwoStage) -> Iterator[tuple[str, TwoStage]]:
    """The same candidates, ranked by all of the last judge's sources and then by each alone."""
    yield name, model
    *earlier, last = model.judges
    for source, weight in zip(SOURCES, last.blend.weights, strict=True):
        if weight:
            only: dict[str, Any] = {source: weight}
            alone = replace(last, blend=Blend(**only), bar=LOWEST_SCORE)
            yield f"{name}: {SOURCES[source]} alone", replace(model, judges=(*earlier, alone))
    if last.blend.regions:
        without = replace(last, blend=replace(last.blend, regions=0))
        yield f"{name}: all but RRR", replace(model, judges=(*earlier, without))


TRIALS = ("conv-hot", stages), ("cascade", stages), ("hot-haar", sources), ("fused", sources)


def main(arguments: list[str] | None = None) -> None:
    data, output = start("sources", __doc__, arguments)
    inria, *cameras = (
        [replace(one, read_image=one.read_image().view) for one in read_dataset(data / folder)]
        for folder in (INRIA, FACTORY, PRW)  # decoded once
    )
    table: Table = {}
    with progress_bar() as progress:
        for name, trials in TRIALS:
            shipped = load_model(name)
            assert isinstance(shipped, TwoStage)
            for title, model in trials(name, shipped):
                detector = Detector(replace(model, calibration=RawScores()))
                figures = evaluate(detector, inria, min_height=100, progress=progress)
                unseen = mean(evaluate(detector, one, progress=progress).ap50 for one in cameras)
                table[title] = {"INRIA miss rate": figures.miss_rate, "cameras AP50": unseen}
                save_json(output / "sources.json", table)
    show("detector", table)


if __name__ == "__main__":
    main()
