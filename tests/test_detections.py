import numpy as np
import pytest

from gpuped import Detections

FOUND = Detections(
    np.arange(12, dtype="f4").reshape(3, 4),
    np.array([0.9, 0.6, 0.2], "f4"),
    np.arange(18, dtype="f4").reshape(3, 3, 2),
    np.array([7, 8, 9]),
)


@pytest.mark.parametrize(
    ("index", "rows"),
    [
        (FOUND.confidence > 0.5, [0, 1]),
        (slice(1, None), [1, 2]),
        ([2, 0], [2, 0]),
        (-1, [2]),
        ([], []),
    ],
)
def test_indexing_keeps_the_arrays_parallel(index, rows):
    arrays = FOUND.xyxy, FOUND.confidence, FOUND.parts, FOUND.tracker_id
    assert FOUND[index] == Detections(*(array[rows] for array in arrays))
    assert FOUND[index] != FOUND
    assert len(FOUND[index]) == len(rows)


def test_mismatched_arrays_are_refused():
    with pytest.raises(ValueError, match=r"shape \(2, 4\), not \(3, 4\)"):
        Detections(FOUND.xyxy, FOUND.confidence[:2])


@pytest.mark.parametrize("count", [0, 3])
def test_to_supervision(count):
    pytest.importorskip("supervision")
    converted = FOUND[:count].to_supervision()
    np.testing.assert_array_equal(converted.xyxy, FOUND.xyxy[:count])
    assert converted.class_id.tolist() == [0] * count
    assert converted.tracker_id.tolist() == [7, 8, 9][:count]
