"""The detector's own work, whatever its model: options, order, video and label maps."""

import numpy as np
import pytest
from PIL import Image

from gpuped import Detector
from gpuped.api import inputs
from gpuped.api.label_maps import connected_regions
from gpuped.detectors.model import Search
from gpuped.devices import CPU
from gpuped.errors import InputError
from tests.dots import Dots, noise
from tests.foreign import on_device

DETECTOR = Detector(Dots(), "cpu")


def test_boxes_come_best_first_and_a_threshold_keeps_its_equals():
    image = np.zeros((5, 8, 3), np.uint8)
    image[[1, 4, 2, 2], [6, 7, 3, 0]] = [(255, 10, 0), (255, 200, 0), (255, 90, 0), (255, 90, 0)]
    found = DETECTOR.detect(image)
    assert found.xyxy.tolist() == [[7, 4, 8, 5], [0, 2, 1, 3], [3, 2, 4, 3], [6, 1, 7, 2]]
    logits = 1e-4 * 256 * np.array([200, 90, 90, 10]) - 3
    np.testing.assert_allclose(found.confidence, 1 / (1 + np.exp(-logits)), rtol=1e-6)
    assert found.xyxy.dtype == found.confidence.dtype == np.float32 and found.parts is None
    assert DETECTOR.detect(image, threshold=found.confidence[1]) == found[:3]


@pytest.mark.parametrize(
    "options",
    [
        *({"min_height": value} for value in (0, -5, np.nan, np.inf, "64", True)),
        *({"max_height": value} for value in (63, np.nan, "tall")),
        *({"threshold": value} for value in (-0.1, 50, np.nan, "0.5")),
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=f"^{next(iter(options))} must be"):
        DETECTOR.detect(noise(1)[0], **options)


@pytest.mark.parametrize("budget", [0, -1, "1 GB"])
def test_a_bad_memory_budget_is_named(budget):
    with pytest.raises(InputError, match="memory_budget"):
        Detector(Dots(), "cpu", budget)


@pytest.mark.parametrize("one", [noise(1)[0], noise(1)[0, ..., 0], "a.jpg", Image.new("L", (4, 4))])
def test_one_image_is_not_taken_for_a_batch(one):
    with pytest.raises(InputError, match="detect takes one"):
        DETECTOR.detect_batch(one)


def test_long_batches_of_any_kind_keep_their_order(fast_gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "GROUP_IMAGES", 4)
    monkeypatch.setattr(inputs, "IMAGES_PER_THREAD", 2)
    images = noise(11)
    expected = [DETECTOR.detect(image) for image in images]
    paths = [tmp_path / f"{number}.png" for number in range(11)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    for detector in (DETECTOR, Detector(Dots(), fast_gpu)):
        for batch in (images, iter(images), paths, map(Image.fromarray, images)):
            assert detector.detect_batch(batch) == expected
        assert detector.detect_batch([]) == detector.detect_batch(images[:0]) == []
        rows = detector.candidates(images, Search(64))
        assert [block[:, 0].tolist() for block in rows] == [
            [n] * len(expected[n]) for n in range(11)
        ]


def test_a_model_that_needs_pixels_refuses_a_label_map():
    with pytest.raises(InputError, match="needs pixels"):
        DETECTOR.detect_regions(np.zeros((4, 4), int))


@pytest.mark.parametrize(
    "values", [(0, 1, 2), (-(2**63), 0, 2**63 - 1), (2**64 - 1, 2**32, 2**33), (False, True, True)]
)
def test_every_connected_piece_of_every_value_is_a_region(fast_gpu, values):
    from scipy.ndimage import label

    choice = np.random.default_rng(0).integers(0, 3, (20, 31))
    label_map = np.array(values, np.uint64 if max(values) > 2**63 else None)[choice].T
    expected, total = np.zeros(label_map.shape, int), 0
    for value in set(values):
        pieces, count = label(label_map == value)
        expected, total = expected + (pieces + total) * (pieces > 0), total + count
    for device in (CPU, fast_gpu):
        for given in (label_map, on_device(fast_gpu, label_map)):
            labels, count = connected_regions(given, device)
            labels = device.download(labels)
            assert labels.dtype == np.int32 and labels.flags.c_contiguous
            assert np.unique(labels).tolist() == list(range(1, total + 1))
            assert count == total == len(set(zip(labels.flat, expected.flat, strict=True)))


@pytest.mark.parametrize(
    "bad", [np.ones((3, 3)), np.ones((3, 3, 3), int), np.ones((0, 3), int), "a"]
)
def test_what_is_not_a_label_map_is_refused(bad):
    with pytest.raises(InputError):
        connected_regions(bad, CPU)
