"""The recipe of `hot-haar`: boosted trees on the HOT channels, then an SVM on what they pass."""

from collections.abc import Sequence
from dataclasses import replace

from gpuped.detectors.hot_haar import HotHaar
from gpuped.detectors.windows import Windows
from gpuped.devices import Device
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.suppression import Overlap
from gpuped.training import cascade, rescorer
from gpuped.training.boosting import Boosting

OVERLAP = Overlap(union=0.4, smaller=0.65)  # without votes, which did not help here
FIRST = cascade.CascadeRecipe(
    windows=Windows(("hot",)),
    people=16_000,
    random=12_000,
    mined=8000,
    first=Boosting(40, rate=0.6, features=4096, samples=12_288),
    rounds=(
        Boosting(128, rate=0.5),
        Boosting(320, rate=0.4),
        Boosting(984, rate=0.3, features=1024),
    ),
    floors=cascade.Floors(lost=0.04, slack=0.1),
    overlap=OVERLAP,
)
SECOND = rescorer.SvmRecipe()
# The HOT channels make a sample three times the size of the default cascade's.
FIRST_ADAPTATION = replace(cascade.ADAPTATION, people=6000, random=8000, mined=4000)


def fit(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    *,
    seed: int,
    device: Device,
    progress: Progress,
    base: HotHaar | None = None,
) -> HotHaar:
    """Train both stages, or adapt those of `base`."""
    first = cascade.fit(
        examples,
        negatives,
        seed=seed,
        device=device,
        progress=progress,
        base=base.first if base else None,
        recipe=FIRST_ADAPTATION if base else FIRST,
    )
    second = rescorer.fit_rescorer(
        first,
        examples,
        negatives,
        rescorer.ADAPTATION if base else SECOND,
        seed=seed,
        device=device,
        progress=progress,
        base=base.rescorer if base else None,
    )
    return HotHaar(first=first, rescorer=second, overlap=OVERLAP)
