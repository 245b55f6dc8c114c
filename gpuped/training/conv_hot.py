"""The recipe of the default detector: its network, and then a judge of what that proposes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpuped.detectors.conv_hot import ConvHot
from gpuped.detectors.network_stage import NetworkStage
from gpuped.devices import Device
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.suppression import Overlap
from gpuped.training.boosting.losses import SCORE_ONE
from gpuped.training.network.recipe import NetworkRecipe

OVERLAP = Overlap(0.5, smaller=1.0, span=2 * SCORE_ONE)
FLOOR, SIZES, SMALLEST = -3 * SCORE_ONE, (40, 125), 27


@dataclass(frozen=True)
class ConvHotRecipe:
    network: NetworkRecipe = NetworkRecipe()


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
    """Train a network, which needs PyTorch."""
    from gpuped.training.network.trainer import fit_network

    recipe = recipe or ConvHotRecipe()
    network, head = fit_network(
        examples,
        negatives,
        replace(recipe.network, steps=steps or recipe.network.steps),
        seed=seed,
        device=device,
        progress=progress,
        checkpoint=checkpoint,
    )
    return ConvHot(first=NetworkStage(network, head, OVERLAP, FLOOR, SIZES, SMALLEST))
