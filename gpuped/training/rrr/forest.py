"""The shipped recipe's forest: boosted trees that see rays against the height being tried."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit
from sklearn.tree import ExtraTreeRegressor

from gpuped.detectors.rrr_regions import Classifier, log_height
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.stages.part_maps import LINK_SCORES
from gpuped.stages.planes import STEPS_PER_BAND, nearest_step
from gpuped.stages.rays import OCTAVE, RAY_FEATURES, RAYS
from gpuped.stages.superpixels import SHRINK
from gpuped.training.rrr.labels import LabelledRegions
from gpuped.training.rrr.scenes import HEIGHTS
from gpuped.training.rrr.sklearn_trees import differences, export_trees

DEPTH = 7
RATE = 0.25
SAMPLES = 80_000  # of body parts, and as many again of background
SAMPLES_PER_TREE = 30_000
LOGIT_ONE = 512
REACH = -6 * OCTAVE, -2 * OCTAVE  # mean rays from 1/64 to 1/4 of the height
SAME_HEIGHT = 0.4 * OCTAVE  # a person this near a band's height is an example for it

MEAN, HEIGHT = RAYS, RAY_FEATURES
PAIRS = np.array(
    [(ray, other) for ray in range(RAYS) for other in (MEAN, HEIGHT)]
    + [(ray, (ray + turn) % RAYS) for ray in range(RAYS) for turn in (2, 8)]
    + [(ray, RAYS - ray) for ray in range(1, RAYS // 2)]
    + [(MEAN, HEIGHT)] * 4  # each column gets one random threshold, and this one matters most
)


def fit_classifier(
    images: Sequence[LabelledRegions],
    parts: int,
    trees: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Classifier:
    """Boost one logistic score for each part; a tree's leaves serve all parts at once."""
    features, labels = _sample(images, rng)
    columns = np.ascontiguousarray(differences(features, PAIRS))
    targets = labels[:, None] == np.arange(parts)
    logits = np.zeros(targets.shape)
    start = np.log((targets.sum(axis=0) + 1) / ((~targets).sum(axis=0) + 1))
    logits += start
    fitted, values = [], []
    for done in range(trees):
        progress("growing the forest", done, trees)
        chances = expit(logits)
        rows = np.sort(rng.permutation(len(labels))[:SAMPLES_PER_TREE])
        tree = ExtraTreeRegressor(
            max_depth=DEPTH, min_samples_leaf=10, max_features=0.6, random_state=rng.integers(2**31)
        ).fit(columns[rows], (targets - chances)[rows])
        leaf = tree.apply(columns, check_input=False)
        slopes, curvatures = np.zeros((2, tree.tree_.node_count, parts))
        np.add.at(slopes, leaf, targets - chances)
        np.add.at(curvatures, leaf, chances * (1 - chances))
        steps = (RATE * slopes / (curvatures + 10)).clip(-0.5, 0.5)  # Newton's, from every sample
        logits += steps[leaf]
        fitted.append(tree)
        values.append(LOGIT_ONE * (steps + start * (done == 0)))
    link = np.rint(255 * expit(LINK_SCORES / LOGIT_ONE)).astype(np.uint8)
    return Classifier(export_trees(fitted, PAIRS, values, RAY_FEATURES), parts, link, REACH)


def _sample(
    images: Sequence[LabelledRegions], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw (region, height) pairs, favouring large regions, which cover more of a part map."""
    features, areas, parts, owners = (
        np.concatenate([getattr(image, name) for image in images])
        for name in ("features", "areas", "parts", "heights")
    )
    first, last = (nearest_step(height) // STEPS_PER_BAND for height in HEIGHTS)
    heights = np.array([log_height(band, SHRINK) for band in range(first, last + 1)], np.int16)
    size = features[:, MEAN, None] - heights
    judged = (size >= REACH[0]) & (size <= REACH[1])
    fitting = np.abs(OCTAVE * np.log2(owners / SHRINK)[:, None] - heights) <= SAME_HEIGHT
    person = (parts >= 0)[:, None]
    drawn = []
    for wanted in (judged & person & fitting, judged & ~person):
        row, band = np.nonzero(wanted)
        if not len(row):
            raise InputError("the masks must leave some regions on people and some off them")
        # Each band gets an equal share of both kinds, so that height alone predicts nothing.
        weights = np.sqrt(areas[row])
        weights /= np.bincount(band, weights)[band]
        picks = rng.choice(len(row), min(SAMPLES, 4 * len(row)), p=weights / weights.sum())
        drawn.append((row[picks], band[picks]))
    row, band = np.concatenate(drawn, axis=1)
    samples = np.column_stack([features[row], heights[band]])
    mirrored = rng.random(len(row)) < 0.5
    samples[mirrored, :RAYS] = samples[mirrored][:, -np.arange(RAYS) % RAYS]
    return samples, parts[row]
