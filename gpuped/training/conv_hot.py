"""The recipe of the default detector: its network, and then a judge of what that proposes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpuped.detectors.channels import Channels
from gpuped.detectors.close_ups import CloseUps
from gpuped.detectors.conv_hot import ConvHot
from gpuped.detectors.network_stage import NetworkStage
from gpuped.devices import Device
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.box_head import BoxHead
from gpuped.stages.close_ups import Framing
from gpuped.stages.convolution import Network
from gpuped.stages.fusion import Blend
from gpuped.stages.suppression import KEEP_ALL, Overlap
from gpuped.stages.window import Window
from gpuped.training.boosting import Boosting
from gpuped.training.boosting.losses import SCORE_ONE
from gpuped.training.judges import JudgeRecipe, fit_judge
from gpuped.training.network.recipe import NetworkRecipe
from gpuped.training.samples.augmenter import Augmenter
from gpuped.training.samples.sample import Augmentation
from gpuped.training.tuning import adapt

OVERLAP = Overlap(0.5, smaller=1.0, span=2 * SCORE_ONE, nested=0.8, penalty=SCORE_ONE)
SUPPORTED = replace(OVERLAP, quorum=7 * OVERLAP.span, doubt=3 * SCORE_ONE // 2)
CLOSE_UPS = CloseUps(Framing(96, 64, 86, 54), margin=SCORE_ONE, sure=-SCORE_ONE // 4)
FLOOR, SIZES, SMALLEST = -4 * SCORE_ONE, (40, 125), 27
AUGMENTATION = Augmentation(heights=(56, 300), collages=0.16, overheads=0.5, max_aspect=2.5)
JUDGE = JudgeRecipe(
    channels=Channels(("hot", "gradient")),
    window=Window(rows=20, cols=12, person=16, per_width=1.7),
    refining=Boosting(32, rate=0.1, depth=4),
    rounds=tuple(Boosting(256, rate, 7, subsample=40_000) for rate in (0.25, 0.2)),
    samples=10_000,
    capacity=250_000,
    blend=Blend(own=1.0, trees=0.2, most_gain=SCORE_ONE // 4),
    overlap=KEEP_ALL,
    floor=-12.0,
    bar=-7.0,
    sure=-0.25,
    people=3,
    fits=(0.4, 0.6),
)


@dataclass(frozen=True)
class ConvHotRecipe:
    network: NetworkRecipe = NetworkRecipe()
    judge: JudgeRecipe = JUDGE


def bare_stage(network: Network, head: BoxHead) -> NetworkStage:
    """Return a first stage that runs its network once, and reports what that says."""
    return NetworkStage(network, head, OVERLAP, FLOOR, SIZES, SMALLEST)


def fit(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    *,
    seed: int,
    device: Device,
    progress: Progress,
    base: ConvHot | None = None,
    steps: int | None = None,
    checkpoint: Path | None = None,
    recipe: ConvHotRecipe | None = None,
) -> ConvHot:
    """Train a network, which needs PyTorch, and then its judge on the CPU; or adapt `base`."""
    if base:
        return adapt(base, examples, negatives, JUDGE, seed, progress, steps)
    from gpuped.training.network.trainer import fit_network

    recipe = recipe or ConvHotRecipe()
    first = fit_network(
        examples,
        negatives,
        replace(recipe.network, steps=steps or recipe.network.steps),
        bare_stage,
        seed=seed,
        device=device,
        progress=progress,
        checkpoint=checkpoint,
    )
    first = replace(first, overlap=SUPPORTED, close_ups=CLOSE_UPS)
    augmenter = Augmenter(examples, negatives, AUGMENTATION, progress)
    return ConvHot(
        first=first, judges=(fit_judge(augmenter, ConvHot(first=first), recipe.judge, (seed, 1)),)
    )
