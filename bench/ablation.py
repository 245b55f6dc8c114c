"""Train small cascades on each set of features, and compare them on validation images.

Writes ablation.json. No test image is read.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

from bench.results import CCP, INRIA_TRAIN, NEGATIVES, Table, save_json, show, start
from gpuped import Detector
from gpuped.cli.terminal import progress_bar
from gpuped.detectors.model import Model
from gpuped.detectors.windows import Windows
from gpuped.devices import CPU
from gpuped.evaluation import detect_all, score
from gpuped.evaluation.protocols import rescaled
from gpuped.io.datasets import Example, read_datasets, read_negatives
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from gpuped.training import cascade
from gpuped.training.boosting import Boosting
from gpuped.training.boosting.haar_pool import KIND_SHARES
from gpuped.training.calibration import RawScores, on_people
from gpuped.training.split import hold_out

SUMS_ONLY = 1.0, 0.0, 0.0, 0.0, 0.0
VARIANTS = {
    "colour and gradient, sums only": (("gradient",), SUMS_ONLY),
    "colour and gradient, with Haar-like differences": (("gradient",), KIND_SHARES),
    "the same, and HOT": (("hot", "gradient"), KIND_SHARES),
    "HOT and brightness, with Haar-like differences": (("hot",), KIND_SHARES),
}
MIN_HEIGHT = 100


def small_recipe(groups: tuple[str, ...], kinds: tuple[float, ...]) -> cascade.CascadeRecipe:
    """The default recipe at a third of its size, which leaves room for the HOT channels."""
    rounds = Boosting(96), Boosting(256), Boosting(744, rate=0.35)
    return cascade.CascadeRecipe(
        windows=Windows(groups),
        people=10_000,
        random=10_000,
        mined=6000,
        first=replace(cascade.CascadeRecipe().first, kinds=kinds),
        rounds=tuple(replace(boosting, kinds=kinds) for boosting in rounds),
    )


def validate(
    model: Model, examples: Sequence[Example], negatives: Sequence[Example]
) -> dict[str, float]:
    """Score a model as calibration does: the negatives alone speak for the background."""
    detector = Detector(replace(model, calibration=RawScores()), CPU)
    found, alarms = (
        detect_all(detector, images, min_height=MIN_HEIGHT) for images in (examples, negatives)
    )
    figures = score([*examples, *negatives], [*map(on_people, examples, found), *alarms])
    frame, seconds = as_rgb(sample_paths()[0])[:480, :640], []
    for _ in range(20):
        before = time.process_time()
        detector.detect(frame, MIN_HEIGHT)
        seconds.append(time.process_time() - before)
    return {"miss_rate": figures.miss_rate, "ap50": figures.ap50, "cpu_ms": 1000 * min(seconds)}


def main(arguments: list[str] | None = None) -> None:
    data, output = start("ablation", __doc__, arguments)
    examples = read_datasets([data / INRIA_TRAIN, data / CCP], None, "train")
    split = hold_out(examples, read_negatives(data / NEGATIVES))
    held = [example for example in split.held_examples if example.dataset != CCP]
    held += [*rescaled(held, 0), *rescaled(held, 1)]
    table: Table = {}
    with progress_bar() as progress:
        for name, variant in VARIANTS.items():
            model = cascade.fit(
                split.examples,
                split.negatives,
                seed=0,
                device=CPU,
                progress=progress,
                recipe=small_recipe(*variant),
            )
            table[name] = validate(model, held, split.held_negatives)
            save_json(output / "ablation.json", table)
    show("features", table)


if __name__ == "__main__":
    main()
