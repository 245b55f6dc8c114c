"""The recipe of `cascade`: the first stage, and then each judge on what reaches it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpuped.detectors.cascade import Cascade
from gpuped.detectors.channels import Channels
from gpuped.detectors.network_stage import NetworkStage
from gpuped.detectors.two_stage import TwoStage
from gpuped.devices import Device
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.cascade.trees import DEPTH
from gpuped.stages.fusion import Blend
from gpuped.stages.suppression import Overlap
from gpuped.stages.window import Window
from gpuped.training.boosting import Boosting
from gpuped.training.boosting.losses import SCORE_ONE
from gpuped.training.first_stage import FirstRecipe, fit_first_stage
from gpuped.training.judges import JudgeRecipe, fit_judge
from gpuped.training.samples.augmenter import Augmenter
from gpuped.training.samples.sample import Augmentation

QUICK = JudgeRecipe(
    channels=Channels(("gradient",)),
    window=Window(rows=20, cols=13, person=15, per_width=1.9),
    refining=Boosting(384, rate=0.5, subsample=50_000),
    rounds=tuple(Boosting(256, rate, 7, subsample=40_000) for rate in (0.4, 0.3, 0.25, 0.2)),
    samples=10_000,
    capacity=600_000,
    blend=Blend(own=0.1, trees=1.0),
    overlap=Overlap(union=0.75, smaller=1.0, span=SCORE_ONE),
    floor=-5.0,
    bar=-3.25,
)
THOROUGH = JudgeRecipe(
    channels=Channels(("hot", "gradient")),
    window=Window(rows=24, cols=13, person=20, per_width=1.9),
    refining=Boosting(320, rate=0.3, subsample=50_000),
    rounds=tuple(
        Boosting(512, rate, 7, subsample=50_000) for rate in (0.25, 0.2, 0.17, 0.14, 0.12, 0.1)
    ),
    samples=14_000,
    capacity=370_000,
    blend=Blend(own=0.3, trees=0.7),
    overlap=Overlap(0.58, smaller=1.0, span=3 * SCORE_ONE, nested=0.7, penalty=5 * SCORE_ONE // 2),
    floor=-5.5,
    bar=-5.0,
)


@dataclass(frozen=True)
class CascadeRecipe:
    augmentation: Augmentation = Augmentation()
    first: FirstRecipe = FirstRecipe()
    judges: tuple[JudgeRecipe, ...] = (QUICK, THOROUGH)


# A camera's frames show the same few people again and again. Many samples are degraded and the new
# trees are few and timid, or those people's clothes would be learned, and all others forgotten.
# Most forgetting would be in the first stage, whose floors therefore leave strangers some slack.
ADAPTATION = CascadeRecipe(
    augmentation=Augmentation(
        leaning=0.2,
        lean=12,
        squashed=0.1,
        cut=0.15,
        hidden=0.2,
        degraded=0.4,
        night=0.06,
        collages=0,
    ),
    first=FirstRecipe(
        samples=400, capacity=50_000, rounds=(Boosting(32, 0.3, DEPTH),), lost=0.03, slack=3.0
    ),
    judges=tuple(
        replace(
            judge,
            refining=Boosting(64, rate=0.1, subsample=10_000),
            rounds=(Boosting(128, rate=0.1, subsample=10_000),),
            samples=800,
            capacity=60_000,
        )
        for judge in (QUICK, THOROUGH)
    ),
)


def fit(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    *,
    seed: int,
    device: Device,
    progress: Progress,
    base: TwoStage | None = None,
    recipe: CascadeRecipe | None = None,
) -> Cascade:
    """Train a cascade, or adapt `base` by adding trees to each stage. It runs on the CPU."""
    recipe = recipe or (ADAPTATION if base else CascadeRecipe())
    augmenter = Augmenter(examples, negatives, recipe.augmentation, progress)
    first = base.first if base else None
    assert not isinstance(first, NetworkStage)
    model = Cascade(first=fit_first_stage(augmenter, recipe.first, (seed, 0), first))
    earlier_judges = base.judges if base else ()
    # A cascade from a version 1 file has no judges, and gains them; another model keeps its number.
    count = None if base is None or isinstance(base, Cascade) else len(earlier_judges)
    for number, settings in enumerate(recipe.judges[:count]):
        earlier = earlier_judges[number] if number < len(earlier_judges) else None
        judge = fit_judge(augmenter, model, settings, (seed, 1 + number), earlier)
        model = replace(model, judges=(*model.judges, judge))
    return model
