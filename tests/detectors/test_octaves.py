"""Which parts of which octaves the network searches for a scene."""

import numpy as np
import pytest

from gpuped.adaptation.perspective import Perspective
from gpuped.detectors.model import Search
from gpuped.detectors.octaves import Octaves
from gpuped.detectors.scene import SHORTEST_SEARCH, Scene
from gpuped.stages.network_input import views as column
from gpuped.stages.rows import SUBPIXEL

OCTAVES, SIZE = Octaves((40, 125), 27, reach=160, bytes_per_pixel=12), (1080, 1920)


def people(count, usual, share=1.0):
    """Return boxes all over the frame, `share` as tall as is usual at the top and the bottom."""
    x, y = np.random.default_rng(count).uniform((100, 0), (1820, 1080), (count, 2)).T
    height = share * np.interp(y, (0, 1080), usual)
    boxes = np.column_stack([x - 0.2 * height, y - height, x + 0.2 * height, y])
    return boxes[boxes[:, 1] > 0]


def scene_of(usual):
    adults = people(500, usual)
    return Scene(Perspective.fit(adults, SIZE).height_map(adults))


def table_of(search, budget=1 << 28):
    return np.vstack([views.table for views in OCTAVES.views((SIZE,), search, budget)])


def is_searched(box, table):
    """Tell whether some view shows a person whole, owns their middle, and takes their size."""
    corners = box / 2.0 ** table[:, [column.OCTAVE]] - table[:, [column.LEFT, column.TOP] * 2]
    (x0, y0, x1, y1), of = corners.T, table.T
    x, y, size = (x0 + x1) / 2, (y0 + y1) / 2, y1 - y0
    is_whole = (x0 >= 0) & (y0 >= 0) & (x1 <= of[column.WIDTH]) & (y1 <= of[column.HEIGHT])
    is_own = (of[column.OWN_LEFT] <= x) & (x < of[column.OWN_RIGHT])
    is_own &= (of[column.OWN_TOP] <= y) & (y < of[column.OWN_BOTTOM])
    is_taken = (of[column.LEAST] <= SUBPIXEL * size) & (SUBPIXEL * size <= of[column.GREATEST])
    return (is_whole & is_own & is_taken & (size >= 22) & (size <= 125)).any()


@pytest.mark.parametrize("usual", [(30, 200), (100, 160), (150, 600), (400, 450)])
@pytest.mark.parametrize("share", [0.45, 0.7, 1, 1.25], ids=["toddler", "child", "adult", "tall"])
def test_a_scene_of_adults_hides_nobody_whom_the_default_would_find(usual, share):
    scene, boxes = scene_of(usual), people(200, usual, share)
    boxes = boxes[boxes[:, 3] - boxes[:, 1] >= 54]
    assert len(boxes) > 30 and scene.allows(boxes, SIZE).all()
    for budget in (1 << 28, 1 << 20):
        table = table_of(Search(SHORTEST_SEARCH, scene=scene), budget)
        assert all(is_searched(box, table) for box in boxes)


def test_fine_octaves_are_searched_only_where_people_are_small():
    def pixels(search):
        return table_of(search)[:, [column.HEIGHT, column.WIDTH]].prod(axis=1).sum()

    near, far = scene_of((400, 450)), scene_of((20, 130))
    assert pixels(Search(SHORTEST_SEARCH, scene=near)) < 0.75 * pixels(Search(64))
    assert far.heights.least < 40
    assert pixels(Search(SHORTEST_SEARCH, scene=far)) < 0.75 * pixels(Search(far.heights.least))


def test_no_cell_near_a_views_cut_edge_proposes_a_box():
    table = table_of(Search(SHORTEST_SEARCH, scene=scene_of((20, 130))))
    bottoms = (table[:, column.TOP] + table[:, column.HEIGHT]) << table[:, column.OCTAVE]
    cut = table[bottoms < SIZE[0]]
    assert len(cut) and (cut[:, column.HEIGHT] - cut[:, column.OWN_BOTTOM] >= 125 / 2).all()
