"""Adapt `conv-hot` to new images, with no PyTorch: tune its network, and grow its judges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from gpuped.detectors.conv_hot import ConvHot
from gpuped.detectors.network_stage import NetworkStage
from gpuped.devices.threads import parallel_map
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.training.boosting import Boosting
from gpuped.training.cascade import ADAPTATION
from gpuped.training.judges import JudgeRecipe, fit_judge
from gpuped.training.network.inputs import input_cells
from gpuped.training.samples.augmenter import Augmenter
from gpuped.training.tuning.adam import Adam
from gpuped.training.tuning.crops import TuningCropper
from gpuped.training.tuning.layers import TunableNetwork
from gpuped.training.tuning.targets import loss_gradient

GROUP = 4  # crops that a thread takes at once, so that their maps stay in its cache
WARM_UP = 10  # steps


@dataclass(frozen=True)
class Tuning:
    steps: tuple[int, int] = (1200, 6000)  # the least and the most; between them, one an image
    groups: int = 2  # in a step
    frozen: int = 4  # layers; the first ones are the slowest, and tuning them gained nothing
    rate: float = 0.007  # at first; it falls to nothing
    samples: int = 400  # for a judge's new trees
    scoring: Boosting = Boosting(64, rate=0.15, subsample=10_000)
    refining: Boosting = Boosting(32, rate=0.02, subsample=10_000)


TUNING = Tuning()


def adapt(
    base: ConvHot,
    examples: Sequence[Example],
    negatives: Sequence[Example],
    judging: JudgeRecipe,
    seed: int,
    progress: Progress,
    steps: int | None = None,
) -> ConvHot:
    """Return `base` as `TUNING` changes it, in at most `steps`. `judging` made its judges."""
    assert isinstance(base.first, NetworkStage)
    usual = int(np.clip(len(examples), *TUNING.steps))
    first = tune(base.first, examples, negatives, min(steps or usual, usual), seed, progress)
    augmenter = Augmenter(examples, negatives, ADAPTATION.augmentation, progress)
    recipe = replace(
        judging, samples=TUNING.samples, rounds=(TUNING.scoring,), refining=TUNING.refining
    )
    recipe = replace(recipe, capacity=TUNING.samples * (recipe.most + 2 * recipe.people))
    model = ConvHot(first=first)
    for number, judge in enumerate(base.judges, 1):
        grown = fit_judge(augmenter, model, recipe, (seed, number), judge)
        model = replace(model, judges=(*model.judges, grown))
    return model


def tune(
    base: NetworkStage,
    examples: Sequence[Example],
    negatives: Sequence[Example],
    steps: int,
    seed: int,
    progress: Progress,
) -> NetworkStage:
    """Train the later layers and the box head further. The number of threads changes nothing."""
    frozen = min(TUNING.frozen, len(base.network.layers))
    network = TunableNetwork(base.network, base.head, frozen)
    with TemporaryDirectory(prefix="gpuped-") as scratch, threadpool_limits(1, "blas"):
        cropper = TuningCropper.of(examples, negatives, Path(scratch), progress)

        def gradients(number: int) -> list[np.ndarray]:
            pixels, people, known = cropper.augmented(GROUP, base.stride, seed, number)
            trace = network.forward(input_cells(pixels))
            return network.backward(trace, loss_gradient(trace.outputs, people, known, base.stride))

        sample, _, _ = cropper.augmented(4 * GROUP, base.stride, seed, 0)
        means = [terms.mean(axis=0) for terms in network.forward(input_cells(sample)).terms]
        adam = Adam(network.matrices, means)
        for step in range(steps):
            parts = parallel_map(gradients, range(step * TUNING.groups, (step + 1) * TUNING.groups))
            rate = TUNING.rate * min((step + 1) / WARM_UP, 1 - step / steps)
            adam.step([np.sum(each, axis=0) for each in zip(*parts, strict=True)], rate)
            progress("tuning the network", step + 1, steps)
    tuned, head = network.rounded(means)
    return replace(base, network=tuned, head=head)
