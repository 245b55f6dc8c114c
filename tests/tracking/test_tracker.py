import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import gpuped
from bench.counting import crowd, tracked
from bench.tracks import crossings, idf1, visits
from gpuped.errors import InputError
from gpuped.io.drawing import Trails, draw
from gpuped.tracking.appearance import describe_rgb, describe_yuv
from gpuped.tracking.matching import PAIR, assign
from gpuped.tracking.tracker import RecordTracker
from tests.walkers import BLUE, RED, SIZE, film, seconds, walk

THRESHOLD = 0.4
ACROSS = (0, 50, 300), (6, 530, 300)


def paths(records):
    """Each identity's (time, x) pairs."""
    found = {}
    for record in records:
        for person, box in zip(record.found.tracker_id, record.found.xyxy, strict=True):
            found.setdefault(person, []).append((record.time, (box[0] + box[2]) / 2))
    return {person: np.array(path) for person, path in found.items()}


def ends(records):
    """Where each identity starts and ends, to 10 pixels."""
    return sorted(tuple(path[[0, -1], 1].round(-1)) for path in paths(records).values())


@pytest.mark.parametrize("seed", range(40))
def test_the_assignment_is_the_best_there_is(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 12, 2)
    gains = random.integers(1, 9, shape) * (random.random(shape) < random.uniform(0.1, 0.6))
    pairs = np.array([(*at, gains[at]) for at in zip(*gains.nonzero(), strict=True)], PAIR)
    owners = assign(pairs, *gains.shape)
    boxes = np.flatnonzero(owners >= 0)
    assert len(set(owners[boxes])) == len(boxes)
    assert gains[owners[boxes], boxes].all()
    assert gains[owners[boxes], boxes].sum() == gains[linear_sum_assignment(gains, True)].sum()


@pytest.mark.parametrize(
    "times",
    [seconds(6, 30), seconds(6, 10), seconds(6, 2), np.cumsum(np.tile([0.02, 0.45, 0.13], 10))],
    ids=["30", "10", "2", "variable"],
)
def test_people_who_pass_behind_each_other_keep_their_identities(times):
    people = [walk(*ACROSS), walk((0, 530, 305), (6, 50, 305), hidden=(2.4, 3.6))]
    results = tracked(film(people, times, jitter=2), THRESHOLD)
    assert [record.time for record in results] == times.tolist()
    found = sorted(paths(results).values(), key=lambda path: path[0, 1])
    assert [len(path) for path in found] == [len(times)] * 2
    np.testing.assert_allclose(found[0][:, 1], 50 + 80 * times, atol=6)
    np.testing.assert_allclose(found[1][:, 1], 530 - 80 * times, atol=6)


def test_appearances_tell_who_turned_back_while_hidden():
    people = [
        walk((0, 100, 300), (3, 310, 300), (6, 100, 300), hidden=(2.5, 3.5)),
        walk((0, 540, 300), (3, 330, 300), (6, 540, 300), hidden=(2.5, 3.5)),
    ]
    blind = tracked(film(people, seconds(6.1)), THRESHOLD)
    seeing = tracked(film(people, seconds(6.1), [RED, BLUE]), THRESHOLD)
    assert ends(seeing) == [(100, 100), (540, 540)] != ends(blind)


def test_whoever_comes_in_after_someone_left_is_someone_new():
    people = [walk((0, 460, 300), (2, 620, 300)), walk((4, 620, 300), (6, 460, 300))]
    records = film(people, seconds(6.1), [RED, RED])
    assert ends(tracked(records, THRESHOLD)) == [(460, 620), (620, 460)]
    wider = [record._replace(width=2000) for record in records]
    assert ends(tracked(wider, THRESHOLD)) == [(460, 460)]


def test_a_track_outlasts_a_change_of_light():
    person = walk(*ACROSS)
    records = film([person], seconds(6), [RED])[:30] + film([person], seconds(6), [(70,) * 3])[30:]
    assert len(paths(tracked(records, THRESHOLD))) == 1


def test_faint_boxes_keep_a_person_but_show_no_one_new():
    fading = walk((0, 100, 300), (20, 100, 300), confidence=lambda time: 0.9 if time < 1 else 0.2)
    poster = walk((0, 400, 300), (20, 400, 300), confidence=0.3)
    blip = walk((5, 550, 300), (5, 550, 300))
    results = tracked(film([fading, poster, blip], seconds(20), [RED, BLUE, BLUE]), THRESHOLD)
    assert ends(results) == [(100, 100)]
    assert all(len(record.found) == 1 and record.found.confidence[0] for record in results)


@pytest.mark.parametrize(
    ("gap", "live", "people", "filled"),
    [(2, False, 1, 19), (2, True, 1, 0), (4, False, 1, 0), (9, False, 2, 0)],
)
def test_only_a_recordings_short_gaps_are_filled(gap, live, people, filled):
    person = walk((0, 100, 300), (12, 220, 300), hidden=(2, 2 + gap))
    results = tracked(film([person], seconds(12), [RED]), THRESHOLD, live)
    assert len(paths(results)) == people
    assert sum((record.found.confidence == 0).sum() for record in results) == filled


def test_a_recordings_boxes_and_parts_are_steadied_and_come_best_first():
    people = [walk(*ACROSS, confidence=0.7), walk((0, 50, 450), (6, 500, 450))]
    records = [
        record._replace(found=replace(record.found, parts=record.found.xyxy.reshape(-1, 2, 2)))
        for record in film(people, seconds(6), jitter=2)
    ]
    results = [record.found for record in tracked(records, THRESHOLD)]
    truth = [record.found.xyxy[::-1] for record in film(people, seconds(6))]
    assert np.std(np.subtract([found.xyxy for found in results], truth)) < 1
    for found in results:
        assert found.tracker_id.tolist() == [2, 1]
        assert found.confidence.tolist() == pytest.approx([0.9, 0.7])
        np.testing.assert_array_equal(found.parts.reshape(-1, 4), found.xyxy)


def test_a_steadied_box_stays_inside_the_frame():
    records = film([walk((0, 200, 300), (2, 20, 300), (2.3, 20, 300))], seconds(2.3))
    assert min(record.found.xyxy.min() for record in tracked(records, THRESHOLD)) == 0


def test_a_time_lapse_still_shows_its_people():
    people = [walk((10 * n, 100 + 200 * n, 300), (10 * n, 100 + 200 * n, 300)) for n in (1, 2)]
    results = tracked(film(people, [0, 10, 20, 30]), THRESHOLD)
    assert [record.found.tracker_id.tolist() for record in results] == [[], [1], [2], []]


def test_the_size_of_the_picture_changes_nothing():
    records = list(crowd(10, 200))
    larger = [one._replace(found=replace(one.found, xyxy=4 * one.found.xyxy)) for one in records]
    for small, large in zip(tracked(records, THRESHOLD), tracked(larger, THRESHOLD), strict=True):
        assert small.found.tracker_id.tolist() == large.found.tracker_id.tolist()


def test_a_tracker_that_is_saved_and_restored_goes_on_the_same():
    records, results = list(crowd(8, 300)), []
    tracker = RecordTracker(THRESHOLD, live=False)
    for record in records:
        results += tracker.push(record)
        tracker = RecordTracker.restored(THRESHOLD, json.loads(json.dumps(tracker.save())))
    assert results + tracker.finish() == tracked(records, THRESHOLD)


def test_the_state_does_not_grow_with_time():
    tracker, sizes = RecordTracker(THRESHOLD, live=False), []
    for record in crowd(5, 4000):
        tracker.push(record)
        if record.frame in (999, 3999):
            sizes.append(len(json.dumps(tracker.save())))
    assert tracker.table.identities > 30
    assert sizes[1] < 1.3 * sizes[0]


def test_an_appearance_is_the_same_from_planes_and_from_rgb():
    random = np.random.default_rng(0)
    y = random.integers(60, 200, (64, 64), np.uint8)
    u, v = random.integers(110, 146, (2, 4, 4), np.uint8).repeat(8, 1).repeat(8, 2)
    boxes = np.array([[4, 4, 30, 60], [-9, 20, 90, 99]], np.float32)
    from_planes = describe_yuv((y, u, v), boxes).astype(int)
    from_rgb = describe_rgb(gpuped.Yuv((y, u, v)).rgb(), boxes)
    assert abs(from_planes - from_rgb).mean() < 2 < abs(from_planes - from_rgb[::-1]).mean()


def test_the_frame_by_frame_tracker_answers_at_once():
    tracker, image = gpuped.Tracker(), np.zeros((*SIZE, 3), np.uint8)
    records = film([walk(*ACROSS)], seconds(1))
    found = [tracker.update(record.found, record.time, image) for record in records]
    assert not len(found[0])
    assert found[4:] == [replace(one.found, tracker_id=np.array([1])) for one in records[4:]]
    for time in (0.5, float("nan")):
        with pytest.raises(InputError, match=r"no earlier than the last frame's 0\.9"):
            tracker.update(records[0].found, time)
    with pytest.raises(InputError, match="from 0 to 1"):
        gpuped.Tracker(40)


def test_a_trail_is_drawn_for_three_seconds_in_its_persons_colour():
    trails, records = Trails(), film([walk(*ACROSS)], seconds(6), ids=True)
    for record in records:
        trails.add(record.found, record.time)
    picture = draw(np.zeros((*SIZE, 3), np.uint8), records[-1].found, trails=trails)
    left, top = records[-1].found.xyxy[0, :2].round().astype(int)
    assert picture[300, 400].tolist() == picture[top + 50, left].tolist() != [0, 0, 0]
    assert not picture[300, 200].any()


def test_the_benchmarks_figures():
    """One person goes right and comes back, and their track changes after three frames of four."""
    boxes = np.array([[x, 0, x + 10, 30] for x in (10, 90, 95, 20)])
    truth, tracks = (np.c_[range(4), ids, boxes] for ids in ([1, 1, 1, 1], [5, 5, 5, 6]))
    assert idf1(truth, tracks) == 0.75
    assert [crossings(rows, (50, 0, 50, 99)) for rows in (truth, tracks)] == [(1, 1), (1, 0)]
    assert visits(truth, (0, 0, 50, 99)) == (2, 2)


@pytest.mark.parametrize("live", [False, True])
def test_a_middling_box_is_a_person_only_once_it_has_moved(live):
    tripod = walk((0, 500, 300), (20, 500, 300), confidence=0.6)
    waiting = walk((0, 100, 300), (15, 100, 300), (16, 200, 300), (20, 200, 300), confidence=0.6)
    [path] = paths(
        tracked(film([tripod, waiting], seconds(20), jitter=2), THRESHOLD, live)
    ).values()
    assert path[0, 0] < 15.6 and path[-1, 1] == pytest.approx(200, abs=5)


def test_a_second_box_with_someones_head_is_nobody_new():
    records = film([walk(*ACROSS), walk((2, 210, 300), (6, 530, 300))], seconds(6))
    for record in records:
        record.found.xyxy[1:, 3] -= 25
    assert ends(tracked(records, THRESHOLD)) == [(50, 520)]
