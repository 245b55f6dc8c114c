import numpy as np

from gpuped.devices.foreign import borrow
from gpuped.tracking.appearance import describe_yuv
from tests.foreign import on_device


def test_the_kernel_equals_its_twin(gpu):
    random = np.random.default_rng(0)
    luma = random.integers(0, 256, (90, 128), np.uint8)[:, :120]
    pairs = random.integers(0, 256, (45, 64, 2), np.uint8)[:, :60]
    pairs[:20] = random.integers(118, 138, (20, 60, 2))  # as faint as most clothes' colours are
    corners = random.uniform(-20, 120, (40, 2))
    boxes = np.hstack([corners, corners + random.uniform(0, 70, (40, 2))]).astype(np.float32)
    planes = [borrow(on_device(gpu, plane)) for plane in (luma, pairs)]
    expected = describe_yuv((luma, pairs[..., 0], pairs[..., 1]), boxes)
    assert np.array_equal(describe_yuv(planes, boxes), expected)
    assert describe_yuv(planes, boxes[:0]).shape == expected[:0].shape
