"""From regions and the forest's scores to poses."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from scipy.ndimage import correlate, generic_filter, maximum_filter

from gpuped.devices import CPU
from gpuped.devices.simd import load, store
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from gpuped.stages import poses
from gpuped.stages.batch import Batch
from gpuped.stages.forest import SKIPPED
from gpuped.stages.look_up import EVIDENCE_COLUMNS, best_poses, find_sites
from gpuped.stages.part_maps import CHANNELS, LINK_SCORES, mix_levels, pool_maps, trace_outlines
from gpuped.stages.part_maps.cpu import finish_cell
from gpuped.stages.part_maps.layout import GAINS, MIRRORED, ROOTS, TOTAL, first_rank, outline_table
from gpuped.stages.part_scores import WINDOW, Filters, part_scores
from gpuped.stages.planes import CELL_ONE, CELL_SIDE, Planes
from gpuped.stages.poses.body import EDGE_ONE, root_last
from gpuped.stages.rows import CANDIDATE_COLUMNS, PARTS, SCORE, SUBPIXEL, X0, Rows
from gpuped.stages.superpixels import Hierarchy, label_maps, segment, shrink_map

PHOTO = as_rgb(sample_paths()[0])[280:400, 90:157].copy()
REGIONS = segment(Batch.pack([PHOTO], CPU), Hierarchy())
LEVELS = label_maps(REGIONS, PHOTO.shape[:2])[:, ::2, ::2]
SIZE = np.array([LEVELS.shape[1:]])


def test_outline_codes_are_the_coarsest_sobel_response():
    across = np.array([-1, 0, 1, -2, 0, 2, -1, 0, 1])
    sobel = across + 9 * across.reshape(3, 3).T.ravel()
    expected = np.zeros(LEVELS.shape[1:])
    for rank, labels in enumerate(LEVELS, first_rank(len(LEVELS))):
        response = generic_filter(labels, lambda near: (near != near[4]) @ sobel, 3, mode="nearest")
        expected = np.where(response, 41 + 81 * rank + response, expected)
    assert np.array_equal(trace_outlines(REGIONS), expected.ravel())


def test_levels_are_averaged_where_the_forest_judged():
    rng = np.random.default_rng(0)
    scores = rng.integers(-9000, 9000, (1, REGIONS.slots, 4), np.int16)
    scores[0, rng.random(REGIONS.slots) < 0.5] = SKIPPED
    link = rng.integers(0, 256, len(LINK_SCORES), np.uint8)
    own = scores[0, REGIONS.ancestors, :2]
    verdicts = link[np.abs(own[..., None] + 0.5 - LINK_SCORES).argmin(axis=-1)] * (own != SKIPPED)
    expected = verdicts.sum(axis=1) // (own != SKIPPED).sum(axis=1).clip(1)
    gains = mix_levels(REGIONS, scores, link, parts=2)[0]
    assert np.array_equal(gains[:, :2], expected) and not gains[:, 2].any()
    assert np.array_equal(gains[:, 3], expected.sum(axis=1).clip(max=255))


@pytest.mark.parametrize("step", [0, 4, 11])
def test_cells_are_means_under_a_triangular_window(step):
    planes, codes = Planes.over(SIZE, [step], 2), trace_outlines(REGIONS)
    gains = np.random.default_rng(0).integers(0, 256, (1, REGIONS.slots, GAINS), np.uint8)
    factors = np.append(gains[0], np.full((REGIONS.slots, 1), 255), axis=1)
    factors = factors[:, [0, 1, 2, *[4] * 6, *[3] * 6, 4]]
    pixels = outline_table(planes.bands)[0, codes] / 255 * factors[REGIONS.labels] / 255
    side = planes.table[0, CELL_SIDE] / CELL_ONE
    down, across = (
        (1 - np.abs((np.arange(length) + 0.5) / side - np.arange(cells)[:, None] - 0.5)).clip(0)
        for length, cells in zip(SIZE[0], planes.shapes[0], strict=True)
    )
    sums = np.einsum("ry,cx,yxk->rck", down, across, pixels.reshape(*SIZE[0], -1), optimize=True)
    means = sums / sums[..., TOTAL:]
    (maps,) = planes.split(pool_maps(REGIONS, planes, codes, gains))
    assert np.abs(maps[..., :3] - 128 * means[..., :3]).max() < 5  # weights have 5 bits
    lengths = np.dstack([means[..., 3:TOTAL], means[..., 3:9].sum(axis=2) / 2]) * side / 4
    assert np.abs((maps[..., 3:] / 127) ** 2 - lengths.clip(max=1)).max() < 0.02
    assert lengths.max() > 0.15


def test_a_mirrored_map_swaps_channels():
    def maps(labels):
        regions = shrink_map(labels[:, :32].copy(), labels.max() + 1, 1)
        planes = Planes.over(np.array([[60, 32]]), [6], 1)
        gains = np.full((1, regions.slots, GAINS), 255, np.uint8)
        return planes.split(pool_maps(regions, planes, trace_outlines(regions), gains))[0]

    straight, flipped = maps(LEVELS[1]), maps(LEVELS[1, :, 31::-1])
    assert np.array_equal(flipped[:, ::-1, MIRRORED], straight)


@pytest.mark.parametrize("shrink", [4, 2])
def test_huge_cells_do_not_overflow(fast_gpu, shrink):
    def maps(device):
        size = 4200 // shrink, 800 // shrink
        regions = shrink_map(device.upload(np.zeros(size, np.int32)), 1, 1)
        planes = Planes.over(np.array([size]), [42], shrink)
        gains = device.upload(np.full((1, 1, GAINS), 255, np.uint8))
        return device.download(pool_maps(regions, planes, trace_outlines(regions), gains))

    assert (maps(CPU) == [127] * 3 + [0] * 13).all()
    assert np.array_equal(maps(fast_gpu), maps(CPU))


@pytest.mark.parametrize("size, steps", [((40, 600), [0, 1, 7]), ((1900, 420), [42])])
def test_planes_of_several_tiles_on_the_gpu(fast_gpu, size, steps):
    rng = np.random.default_rng(0)
    patches = rng.integers(0, 9, (size[0] // 20, size[1] // 20), np.int32)
    labels, planes = patches.repeat(20, 0).repeat(20, 1), Planes.over(np.array([size]), steps, 2)
    gains = rng.integers(0, 256, (len(planes.bands), 9, GAINS), np.uint8)

    def maps(device):
        regions = shrink_map(device.upload(labels), 9, 1)
        codes = trace_outlines(regions)
        return device.download(pool_maps(regions, planes, codes, device.upload(gains)))

    assert maps(CPU).std(axis=0)[:3].all() and np.array_equal(maps(fast_gpu), maps(CPU))


def test_rows_that_overhang_a_map_are_empty_and_move_no_others(gpu):
    def maps(device, overhang):
        regions = segment(Batch.pack([PHOTO], device), Hierarchy())
        planes = Planes.over(SIZE, [0, 11], 2, overhang)
        gains = device.upload(np.full((len(planes.bands), regions.slots, GAINS), 99, np.uint8))
        return planes.split(
            device.download(pool_maps(regions, planes, trace_outlines(regions), gains))
        )

    for plain, longer, on_gpu in zip(maps(CPU, 0), maps(CPU, 4), maps(gpu, 4), strict=True):
        assert np.array_equal(longer[:-4], plain) and not longer[-3:].any()
        assert np.array_equal(on_gpu, longer)


PLANES = Planes.over(np.array([[37, 21], [15, 4]]), [0, 5], 2)


def random_filters(*shape):
    rng = np.random.default_rng(1)
    return Filters(rng.integers(-127, 128, (*shape, WINDOW, WINDOW, CHANNELS), np.int8), 999)


def random_maps():
    return np.random.default_rng(2).integers(0, 128, (PLANES.cells, CHANNELS), np.int8)


@pytest.mark.parametrize("parts", [1, 3])
def test_part_scores_are_correlations(parts):
    maps, filters = random_maps(), random_filters(parts)
    for scores, weights in zip(part_scores(PLANES, maps, filters), filters.weights, strict=True):
        for ours, cells in zip(PLANES.split(scores), PLANES.split(maps), strict=True):
            dots = correlate(cells.astype(int), weights, mode="constant")[..., CHANNELS // 2]
            assert np.array_equal(ours, dots * filters.scale >> 16)


def body(parts, nudge=1):
    offsets = np.array([(5 * (part - parts // 2), 0) for part in root_last(parts)], np.int32)
    edges = np.array([[-3, -8, 3, 8], [0, 0, 0, 0]], np.int32) * EDGE_ONE
    nudges = Filters(random_filters(4, parts).weights * nudge, 60)
    stiffness = np.full((parts - 1, 2), 100, np.int32)
    return poses.Body(random_filters(parts), offsets, stiffness, -5, -(10**6), edges, nudges)


@pytest.mark.parametrize("down, across", [(0, 0), (1, -2), (-3, 3)])
def test_the_score_and_the_parts_move_with_the_evidence(down, across):
    scores = np.zeros((3, PLANES.cells), np.int32)
    upper, lower, middle = (PLANES.split(layer)[0] for layer in scores)
    upper[13 + down, 10 + across] = lower[23, 10] = middle[18, 10] = 5000
    found, model = Rows(CPU, 0, CANDIDATE_COLUMNS), body(3, nudge=0)
    response = poses.respond(PLANES, random_maps(), scores, model)
    poses.find_peaks(response, model, 11000, found)
    (row,) = found.data
    assert row[SCORE] == 15000 - 5 - 100 * (down**2 + across**2)
    cells = row[X0:] / (2 * SUBPIXEL)
    assert cells[4:].tolist() == [10 + across, 13 + down, 10, 18, 10, 23]
    centre = np.array([10 + across / 3, 18 + down / 3] * 2)
    assert cells[:4] == pytest.approx(centre + np.array([-3, -8, 3, 8]), abs=0.04)


@pytest.mark.parametrize("parts, stiffness", [(1, 100), (2, 100), (3, 1), (3, 9000)])
def test_a_look_up_without_a_leash_finds_what_the_distance_transform_does(parts, stiffness):
    model = replace(body(parts), stiffness=np.full((parts - 1, 2), stiffness, np.int32))
    maps, found = random_maps(), Rows(CPU, 0, CANDIDATE_COLUMNS)
    response = poses.respond(PLANES, maps, part_scores(PLANES, maps, model.filters), model)
    poses.find_peaks(response, model, -(2**31), found)
    sites, evidence = [], np.zeros((len(found.data), EVIDENCE_COLUMNS), np.int32)
    for plane, totals in enumerate(PLANES.split(response.totals)):
        is_peak = (totals == maximum_filter(totals, 3)) & (totals >= model.floor)
        sites += [(plane, y, y, x, x) for y, x in np.argwhere(is_peak)]
    best_poses(PLANES, maps, model, np.int32(sites), evidence)
    assert np.array_equal(evidence, found.data[:, [SCORE, *range(PARTS, CANDIDATE_COLUMNS)]])


def test_vector_roots_equal_the_table():
    sums = np.zeros(CHANNELS, np.int32)
    sums[TOTAL] = 1 << 16

    @numba.njit
    def root(sums, out):
        store(out, 0, finish_cell(load(sums, 0, 16), 1 << 16))
        return out[TOTAL - 1]

    lengths = np.arange(len(ROOTS))[:, None] * (np.arange(CHANNELS) == TOTAL - 1)
    roots = [root(np.int32(sums + length), np.empty(CHANNELS, np.int8)) for length in lengths]
    assert roots == ROOTS.tolist()


@pytest.mark.parametrize("parts", [1, 2, 3])
def test_poses_and_look_ups_on_the_gpu(gpu, parts):
    model = body(parts)

    def run(device):
        maps, found = device.upload(random_maps()), Rows(device, 400, CANDIDATE_COLUMNS)
        response = poses.respond(PLANES, maps, part_scores(PLANES, maps, model.filters), model)
        poses.find_peaks(response, model, -(2**31), found)
        evidence = device.zeros((found.capacity, EVIDENCE_COLUMNS), np.int32)
        best_poses(PLANES, response.maps, model, find_sites(PLANES, PLANES, model, found), evidence)
        rows = np.hstack([device.download(found.data), device.download(evidence)])
        return np.unique(rows[: device.download(found.count)[0]], axis=0)

    expected = run(CPU)
    assert len(expected) > 30 and np.array_equal(run(gpu), expected)
