import numpy as np

from gpuped.io.privacy import pixelated


def test_only_the_boxes_lose_their_detail():
    pixels = np.random.default_rng(0).integers(0, 256, (80, 60, 3), np.uint8)
    hidden = pixelated(pixels, np.float32([[10, 20, 29.5, 59.5], [50, 70, 60, 80]]))
    assert len(np.unique(hidden[20:60, 10:30].reshape(-1, 3), axis=0)) <= 8
    assert np.array_equal(hidden[:20], pixels[:20])
    assert np.array_equal(hidden[:70, 30:], pixels[:70, 30:])
