import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from gpuped.errors import InputError
from gpuped.stages.distance_transform import distance_transform, transform_maps


def brute_force(scores, stiffness, y, x):
    rows, columns = np.ogrid[: scores.shape[0], : scores.shape[1]]
    reach = scores - stiffness[0] * (rows - y) ** 2 - stiffness[1] * (columns - x) ** 2
    column, row = divmod(reach.T.argmax(), scores.shape[0])
    return reach[row, column], row * scores.shape[1] + column


def random_scores(shape, spread):
    return np.random.default_rng(0).integers(-spread, spread // 4 + 1, shape, np.int32)


@pytest.mark.parametrize("stiffness", [(1, 1), (0, 3), (7, 2), (10**6, 1)])
@pytest.mark.parametrize("spread", [0, 4, 300, 2**31])  # from many ties to the ends of int32
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (11, 1), (13, 17), (19, 35)])
def test_every_place_equals_brute_force(shape, spread, stiffness):
    scores = random_scores(shape, spread)
    best, argmax = distance_transform(scores, stiffness=stiffness)
    for place in np.ndindex(shape):
        assert (best[place], argmax[place]) == brute_force(scores, stiffness, *place)


@pytest.mark.parametrize("shape", [(1200, 1200), (3, 1025), (8, 4100)])
def test_large_maps(shape):
    scores = random_scores(shape, 10**6)
    marked = scores > 0.249 * 10**6
    best, _ = distance_transform(np.where(marked, 0, -(2**30)).astype(np.int32))
    assert np.array_equal(-best, np.rint(distance_transform_edt(~marked) ** 2))
    best, argmax = distance_transform(scores, stiffness=(3, 2))
    for place in np.linspace(0, np.subtract(shape, 1), 12).astype(int):
        assert (best[*place], argmax[*place]) == brute_force(scores, (3, 2), *place)


@pytest.mark.parametrize("spread", [4, 2**31])
def test_packed_maps_on_the_gpu(gpu, spread):
    shapes = np.array([(1, 1), (33, 31), (3, 1025), (8, 4100), (64, 2), (40, 70)])
    stiffness = np.array([(1, 1), (0, 3), (7, 2), (5, 10**5), (1, 0), (2, 2)])
    values = random_scores(shapes.prod(axis=1).sum(), spread)
    expected = transform_maps(values, shapes, stiffness)
    result = transform_maps(gpu.upload(values), shapes, stiffness)
    assert all(map(np.array_equal, expected, map(gpu.download, result)))


@pytest.mark.parametrize(
    "scores, stiffness, cause",
    [
        (np.zeros((3, 3)), (1, 1), "int32"),
        (np.zeros((0, 3), np.int32), (1, 1), "int32"),
        (np.zeros((3, 3), np.int32), (0.5, 1), "two integers"),
        (np.zeros((3, 3), np.int32), (-1, 1), "two integers"),
        (np.zeros((1, 5000), np.int32), (1, 10**8), "too long"),
    ],
)
def test_what_it_cannot_do_exactly_is_refused(scores, stiffness, cause):
    with pytest.raises(InputError, match=cause):
        distance_transform(scores, stiffness=stiffness)
