import numpy as np
import pytest
from skimage.draw import line
from skimage.segmentation import slic
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingRegressor

from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from gpuped.stages.batch import Batch
from gpuped.stages.forest import SKIPPED, Forest, evaluate_forest, forest_scores
from gpuped.stages.rays import DIRECTIONS, OCTAVE, RAYS, UNUSED, cast_rays, rays_of
from gpuped.stages.superpixels import Hierarchy, segment, shrink_map, superpixels
from gpuped.training.rrr.sklearn_trees import differences, export_trees

PHOTO = as_rgb(sample_paths()[0])[270:411, 60:193].copy()


def awkward_map():
    """A ring, whose centroid is not in it; one pixel; a missing id; and ids out of range."""
    labels = np.zeros((45, 70), np.int32)
    labels[5:40, 10:50] = 1
    labels[9:36, 14:46] = 2
    labels[0, 69] = 4
    labels[41:, :5], labels[41:, 60:] = -7, 99
    return labels


def brute_force(labels, region):
    ys, xs = np.nonzero(labels == region)
    centroid = np.floor(np.array([xs.mean(), ys.mean()]) + 0.5)
    nearest = np.argmin((xs - centroid[0]) ** 2 + (ys - centroid[1]) ** 2)
    x, y = xs[nearest], ys[nearest]
    inside, lengths = np.pad(labels == region, 1), []
    for direction in DIRECTIONS:
        far_x, far_y = np.rint(direction / np.abs(direction).max() * 2**14).astype(int)
        path = zip(*line(y + 1, x + 1, y + 1 + far_y, x + 1 + far_x), strict=True)
        steps = next(step for step, pixel in enumerate(path) if not inside[pixel])
        lengths.append((steps, steps / np.abs(direction).max()))
    steps, lengths = np.transpose(lengths)
    return [x, y], [*lengths, np.floor(4 * steps.mean()) / 4]


@pytest.mark.parametrize("labels", [awkward_map(), superpixels(PHOTO)[3, ::2, ::2]])
def test_rays_follow_bresenhams_lines(labels):
    rays = cast_rays(labels, 5)
    for region in np.intersect1d(labels, range(5)):
        centre, lengths = brute_force(labels, region)
        assert rays.centres[region].tolist() == centre
        assert 2 ** (rays.log_lengths[region] / OCTAVE) == pytest.approx(lengths, rel=0.003)


@pytest.mark.parametrize("start", [0, 1])
def test_scikit_images_label_maps_are_taken_as_they_come(gpu, start):
    labels = slic(PHOTO, 20, start_label=start)
    expected = cast_rays(labels.astype(np.int32), int(labels.max()) + 1)
    assert labels.dtype == np.int64 and (expected.centres[start:] >= 0).all()
    for given in (labels, labels.astype(np.uint8), labels.astype(np.int16)):
        assert all(map(np.array_equal, cast_rays(given), expected))
        assert all(map(np.array_equal, map(gpu.download, cast_rays(gpu.upload(given))), expected))


@pytest.mark.parametrize("outside", [np.int8(-128), np.int64(2**32), np.uint64(2**63)])
def test_a_label_outside_the_count_is_not_wrapped_into_it(gpu, outside):
    labels = np.full((3, 3), outside)
    assert (cast_rays(labels, 200).centres == -1).all()
    assert (gpu.download(cast_rays(gpu.upload(labels), 200).centres) == -1).all()


def test_a_huge_label_is_refused_unless_counted():
    with pytest.raises(InputError, match="relabel_sequential"):
        cast_rays(np.full((3, 3), 10**9))


def test_a_missing_region_has_no_rays():
    rays = cast_rays(awkward_map(), 5)
    assert (rays.centres[3] == -1).all() and (rays.log_lengths[3] == UNUSED).all()


def test_each_level_of_a_hierarchy_gets_its_own_rays():
    regions = segment(Batch.pack([PHOTO[:30], PHOTO], CPU), Hierarchy())
    together = rays_of(regions)
    for first, labels in zip(regions.starts[1], superpixels(PHOTO)[:, ::2, ::2], strict=False):
        count = labels.max() + 1
        for whole, alone in zip(together, cast_rays(labels, count), strict=True):
            assert np.array_equal(whole[first : first + count], alone)


def test_rays_on_the_gpu(gpu):
    def both(device):
        yield shrink_map(device.upload(awkward_map()), 5, 1)
        yield shrink_map(device.upload(np.zeros((3, 9001), np.int32)), 1, 1)
        yield segment(Batch.pack([PHOTO[:1, :1], PHOTO[:61, :77]], device), Hierarchy())

    for ours, theirs in zip(map(rays_of, both(CPU)), map(rays_of, both(gpu)), strict=True):
        assert all(map(np.array_equal, ours, map(gpu.download, theirs)))


def samples(count=600):
    rng = np.random.default_rng(0)
    return rng.integers(-40, 40, (count, RAYS + 1), np.int16), rng.integers(0, RAYS + 1, (50, 2))


def classifier(parts):
    x, pairs = samples()
    labels = (x[:, 0] > x[:, 1]) * (1 + np.arange(len(x)) % parts)
    comparisons = differences(x, pairs) > 0
    learner = ExtraTreesClassifier(40, max_depth=9, random_state=0).fit(comparisons, labels)
    votes = [tree.tree_.value[:, 0] * 400 for tree in learner.estimators_]
    forest = export_trees(learner.estimators_, pairs, votes, RAYS + 1)
    return forest, learner.predict_proba(comparisons)


@pytest.mark.parametrize("parts", [1, 2, 3])
def test_the_forest_gives_scikit_learns_probabilities(parts):
    forest, expected = classifier(parts)
    scores = forest_scores(forest, samples()[0])
    assert np.abs(scores[:, : parts + 1] - expected * 400 * 40).max() <= 40 / 2
    assert not scores[:, parts + 1 :].any()


def test_thresholds_of_either_sign_and_the_height():
    x, pairs = samples()
    pairs[:5, 1] = RAYS + 1
    columns = differences(np.column_stack([x, np.full(len(x), 7)]), pairs)
    learner = GradientBoostingRegressor(n_estimators=12, max_depth=5, init="zero", random_state=0)
    learner.fit(columns, np.sin(columns[:, :8] / 9).sum(axis=1))
    trees = learner.estimators_[:, 0]
    values = [tree.tree_.value[:, 0] * 1000 * learner.learning_rate for tree in trees]
    scores = forest_scores(export_trees(trees, pairs, values, RAYS + 1), x, height=7)
    assert np.abs(scores[:, 0] - 1000 * learner.predict(columns)).max() <= 12 / 2


@pytest.mark.parametrize("rows", [0, 1, 131])
def test_the_forest_on_the_gpu_skips_the_same_rows(gpu, rows):
    forest, x = classifier(3)[0], samples()[0][:rows]
    expected = evaluate_forest(forest, x, [-9, 30], -20, 5)
    sizes = x[:, -1] - np.array([[-9], [30]])
    assert np.array_equal(expected[..., 0] == SKIPPED, (sizes < -20) | (sizes > 5))
    scores = evaluate_forest(forest, gpu.upload(x), [-9, 30], -20, 5)
    assert np.array_equal(gpu.download(scores), expected)


def test_bad_forests_and_features_are_refused():
    nodes, leaves = np.zeros((2, 3), np.int32), np.zeros((2, 4, 4), np.int16)
    for arguments, cause in [
        ((nodes + 6, leaves, 5), "feature"),
        ((nodes[:, :2], leaves, 5), "complete"),
        ((nodes, leaves[:, :2], 5), "leaves"),
        ((nodes, leaves + 20000, 5), "overflow"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Forest(*arguments)
    with pytest.raises(InputError, match=r"\(N, 5\) int16"):
        forest_scores(Forest(nodes, leaves, 5), np.zeros((3, 4), np.int16))
    with pytest.raises(InputError, match="integer map"):
        cast_rays(np.zeros((4, 4)), 1)
