"""Limits, today's counts and snapshots, on made-up people."""

import os
import threading
import time
from datetime import date
from types import SimpleNamespace

import numpy as np
from PIL import Image

from gpuped.counting.clock import Clock
from gpuped.counting.counter import Counter, Event
from gpuped.counting.places import read_places
from gpuped.counting.store import Store
from gpuped.io.frames import Frame
from gpuped.jobs.camera import Update
from gpuped.site.limits import Limits
from gpuped.site.pictures import Snapshots
from gpuped.site.settings import Outline
from gpuped.site.today import Today
from tests.walkers import SIZE, film, seconds, walk

ROOM = [(200, 100), (600, 100), (600, 450), (200, 450)]


def visit(start, end, y):
    """In the room from a second after `start` until a second before `end`."""
    return walk((start, 100, y), (start + 2, 300, y), (end - 2, 310, y), (end, 90, y))


def alarms(people, **limits):
    counter, visits, found = Counter(SIZE, zones={"room": ROOM}), {}, []
    step = Limits({"room": Outline(points=ROOM, **limits)}, lambda: {"room": visits})
    for record in film(people, seconds(40), ids=True):
        for event in counter.update(record.found, record.time):
            visits[event.person] = event.time
            if event.event == "leave":
                del visits[event.person]
        found += step.take(Update(None, [record]))[0].events
    return [(round(event.time), event.person, event.event) for event in found]


def test_a_zone_is_crowded_once_each_time_that_it_passes_its_limit():
    people = [visit(0, 39, 200), visit(4, 14, 300), visit(6, 12, 350), visit(20, 30, 400)]
    assert alarms(people, max_occupancy=1) == [(5, 2, "crowded"), (21, 4, "crowded")]
    assert alarms(people, max_occupancy=3) == []
    assert alarms(people, max_occupancy=0) == [(1, 1, "crowded")]


def test_each_visit_that_lasts_too_long_lingers_once():
    people = [visit(0, 30, 200), visit(4, 12, 300), visit(10, 39, 400)]
    assert alarms(people, max_dwell=10) == [(11, 1, "lingering"), (21, 3, "lingering")]


def test_someone_who_has_vanished_passes_no_limit():
    vanishes = walk((0, 100, 200), (2, 300, 200), (5, 310, 200))
    assert alarms([vanishes, visit(4.5, 10, 300)], max_occupancy=1, max_dwell=4.5) == []


def test_a_change_of_places_disturbs_no_visit_to_a_zone_that_stays():
    wider = [(150, 100), *ROOM[1:]]
    counter, events = Counter(SIZE, zones={"gone": ROOM, "room": ROOM}), []
    for record in film([visit(0, 10, 200)], seconds(12), ids=True):
        events += counter.update(record.found, record.time)
        if record.time == 5:
            places = read_places({"door": [120, 50, 120, 450]}, {"room": wider, "new": ROOM})
            events += counter.change_places(places)
    assert [(round(event.time), event.place, event.event) for event in events] == [
        (1, "gone", "enter"),
        (1, "room", "enter"),
        (5, "gone", "leave"),
        (5, "new", "enter"),
        (9, "new", "leave"),
        (9, "room", "leave"),
        (10, "door", "out"),
    ]


def test_an_event_counts_for_its_own_day(tmp_path):
    clock, day = Clock("Asia/Tokyo"), date(2026, 5, 4)
    with Store(tmp_path) as store:
        today = Today(store, ["door"], clock)
    midnight = clock.day(day)[0]
    late = [(1, "in"), (-1, "in"), (2, "crowded"), (3, "out"), (4, "in")]
    update = Update(None, events=[Event(midnight + after, 1, "a", kind) for after, kind in late])
    update.camera = SimpleNamespace(name="door")
    today.write(update)
    assert today.counts(day, "door", "a") == {"in": 2, "out": 1}
    assert today.counts(date(2026, 5, 5), "door", "a") == {"in": 0, "out": 0}


def test_snapshots_are_small_and_go_in_time_even_once_they_are_off(tmp_path):
    (record,), frame = film([visit(0, 9, 200)], [1], ids=True), np.zeros((*SIZE, 3), np.uint8)
    folder, stop = tmp_path / "snapshots", threading.Event()

    def run(seconds, event_id):
        snapshots, event = Snapshots(store, folder, seconds), Event(1, 1, "a", "in")
        frames = [Frame.still(frame)]
        snapshots.write(Update(None, [record], frames, events=[event], event_ids=[event_id]))
        stop.set()
        snapshots.run(stop)
        return snapshots.path_of(event_id)

    with Store(tmp_path) as store:
        assert not run(None, 1).parent.exists()
        old, new, mine = run(3600, 2), run(3600, 3), folder / "mine.jpg"
        assert Image.open(new).size == (400, 300)
        mine.touch()
        for path in (old, mine):
            os.utime(path, (0, time.time() - 3601))
        run(None, 4)
    assert set(folder.iterdir()) == {new, mine}
