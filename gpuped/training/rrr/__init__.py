"""The `rrr` recipe: the best detector that gpuped makes from region shapes alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gpuped.detectors.model import Calibration, Model
from gpuped.detectors.rrr import Rrr
from gpuped.detectors.rrr_regions import Classifier, Segmenter
from gpuped.devices import Device
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.batch import Batch
from gpuped.stages.part_maps import pool_maps, trace_outlines
from gpuped.stages.planes import LAST_STEP, Planes, nearest_step
from gpuped.stages.poses import SCORE_ONE
from gpuped.stages.rays import rays_of
from gpuped.stages.regions import FIRST_PIXEL, Regions
from gpuped.stages.superpixels import SHRINK, Hierarchy, segment
from gpuped.training.chunked import map_with_progress
from gpuped.training.rrr.body import MappedScene, fit_body
from gpuped.training.rrr.forest import fit_classifier
from gpuped.training.rrr.labels import (
    label_regions,
    learn_layout,
    refuse_adaptation,
    with_masks,
)
from gpuped.training.rrr.scenes import HEIGHTS, MaskedScene, plan_scenes

SLACK = 2  # the filters are softened by their penalty, so the springs are softened to match
OVERHANG = 4  # a body then fits with its root on the last row of the image
FOREST_COLLAGES = 0.35  # of its scenes; more than the filters have, since masks are scarce
SINGLE_LEVEL_SHARE = 0.08  # of scenes that have no hierarchy, like a user's own region map


@dataclass(frozen=True)
class RrrRecipe:
    parts: int = 3
    trees: int = 48
    forest_scenes: int = 700
    body_scenes: int = 2000  # fresh ones, on which the forest is no surer than it will be in use
    mining_rounds: int = 3


def fit(
    examples: Sequence[Example],
    negatives: Sequence[Example],
    *,
    seed: int,
    device: Device,
    progress: Progress,
    base: Model | None = None,
    settings: RrrRecipe | None = None,
) -> Rrr:
    """Fit the forest, the Gaussian part model and the part filters.

    Only the filters can learn from people who have no mask.
    """
    refuse_adaptation(base)
    settings, rng = settings or RrrRecipe(), np.random.default_rng(seed)

    def over_scenes(
        work: Callable[[MaskedScene, Regions], Any],
        plan: list[Callable[[], MaskedScene]],
        step: str,
    ) -> list[Any]:
        def run(job: tuple[Callable[[], MaskedScene], Hierarchy]) -> Any:
            make, hierarchy = job
            scene = make()
            return work(scene, segment(Batch.pack([scene.image], device), hierarchy))

        jobs = [(make, _hierarchy(rng)) for make in plan]
        return map_with_progress(run, jobs, step, progress)

    label = partial(label_regions, parts=settings.parts)
    plan = plan_scenes(
        with_masks(examples), negatives, settings.forest_scenes, rng, FOREST_COLLAGES
    )
    labelled = over_scenes(label, plan, "labelling regions")
    layout = learn_layout(labelled, SLACK)
    classifier = fit_classifier(labelled, settings.parts, settings.trees, rng, progress)
    plan = plan_scenes(examples, negatives, settings.body_scenes, rng)
    mapped = over_scenes(partial(_map_scene, classifier), plan, "making part maps")
    scenes = [scene for scene in mapped if scene is not None]
    with threadpool_limits(1):  # BLAS adds in another order on another number of threads
        body = fit_body(scenes, layout, settings.mining_rounds, device, rng, progress)
    return Rrr(
        segmenter=Segmenter(),
        classifier=classifier,
        body=body,
        overhang=OVERHANG,
        calibration=Calibration(slope=1 / SCORE_ONE),
    )


def _hierarchy(rng: np.random.Generator) -> Hierarchy:
    whole = Hierarchy()
    if rng.random() >= SINGLE_LEVEL_SHARE:
        return whole
    level = rng.integers(1, 3)
    return Hierarchy((whole.areas[level],), (whole.thresholds[level],))


def _map_scene(classifier: Classifier, scene: MaskedScene, regions: Regions) -> MappedScene | None:
    steps = range(nearest_step(HEIGHTS[0]), LAST_STEP + 1)
    planes = Planes.over(regions.frames[:-1, :FIRST_PIXEL], steps, SHRINK, OVERHANG)
    if not len(planes):
        return None
    gains = classifier.mix(regions, classifier.judge(rays_of(regions), planes))
    maps = regions.device.download(pool_maps(regions, planes, trace_outlines(regions), gains))
    return MappedScene(planes, maps, scene.boxes, scene.ignore, scene.has_bystanders)
