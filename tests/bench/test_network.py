"""How the rival network's frames are tiled, with a stand-in that sees white rectangles."""

import numpy as np
import pytest
from scipy import ndimage

pytest.importorskip("cv2")

from bench.network import OVERLAP, TILE, Network


class Rectangles(Network):
    """It overlooks whatever is under a tenth of its view's height, as the network would."""

    def _infer(self, crops):
        outputs = []
        for crop in crops:
            height, width = crop.shape[:2]
            rows = [
                (0.9, x.start / width, y.start / height, x.stop / width, y.stop / height)
                for y, x in ndimage.find_objects(ndimage.label(crop[..., 0])[0])
                if y.stop - y.start >= height / 10
            ]
            outputs.append(np.float32(rows).reshape(-1, 5))
        return outputs


@pytest.mark.parametrize(
    ("size", "count"), [((480, 640), 0), ((540, 960), 2), ((1080, 1920), 6), ((50, 2000), 4)]
)
def test_tiles_cover_the_frame_and_overlap(size, count):
    tiles = np.reshape(Network(None).tiles(size), (-1, 4))
    assert len(tiles) == count
    for axis, length in enumerate(size[::-1] if count else ()):
        starts, stops = np.unique(tiles[:, axis::2], axis=0).T
        assert (starts[0], stops[-1]) == (0, length) and max(stops - starts) <= TILE
        assert all(stops[:-1] - starts[1:] == OVERLAP)


def test_each_person_is_found_once_and_whole():
    # In a corner, in two tiles, cut by one tile's edge, and too tall for any tile.
    people = [[0, 0, 26, 64], [640, 100, 670, 170], [1300, 560, 1340, 650], [900, 200, 1100, 900]]
    frame = np.zeros((1080, 1920, 3), np.uint8)
    for left, top, right, bottom in people:
        frame[top:bottom, left:right] = 255
    tiled, empty = Rectangles(None).detect_batch([frame, frame * 0])
    np.testing.assert_allclose(sorted(tiled.xyxy.tolist()), sorted(people), atol=0.01)
    assert not len(empty)
    np.testing.assert_allclose(
        Rectangles(None, tile=None).detect(frame).xyxy, people[3:], atol=0.01
    )
