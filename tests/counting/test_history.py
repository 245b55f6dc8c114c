"""Totals from the store, against a plain count of every millisecond's state."""

from datetime import date, datetime, timedelta

import numpy as np
import pytest

from gpuped.counting.clock import Clock
from gpuped.counting.report import page
from gpuped.counting.store import Store, insert

PLACES = '{"door": [false, null], "hall": [true, null]}'


def stored(folder, zone, events=(), spans=()):
    with Store(folder) as store:
        with store.transaction() as db:
            own = {
                "camera": insert(db, "cameras", name="c", zone=zone, places=PLACES),
                "stretch": 1,
            }
            for time, place, event in events:
                insert(db, "events", **own, time=time, person=1, place=place, event=event)
            for kind, place, start, end in spans:
                insert(db, "spans", **own, kind=kind, place=place, start=start, end=end)
        return store


@pytest.mark.parametrize("seed", range(5))
def test_a_zones_totals(seed, tmp_path):
    random = np.random.default_rng(seed)
    starts = 10 * random.integers(0, 900, 30)
    visits = np.column_stack([starts, starts + 10 * random.integers(1, 100, 30)]).tolist()
    events = [
        (time, "hall", kind)
        for both in visits
        for time, kind in zip(both, ("enter", "leave"), strict=True)
    ]
    spans = [("watched", "hall", 0, 10_000), *(("visit", "hall", *both) for both in visits)]
    inside = np.zeros(10_000, int)
    for start, end in visits:
        inside[start:end] += 1
    store = stored(tmp_path, None, events, spans)
    rows = [row for row in store.history("c").total_rows(0.5) if row.place == "hall"]
    assert [row.peak_occupancy for row in rows] == inside.reshape(20, -1).max(axis=1).tolist()
    assert [row.mean_occupancy for row in rows] == pytest.approx(
        inside.reshape(20, -1).mean(axis=1)
    )
    for row in rows:
        stays = [end - start for start, end in visits if row.start < end / 1000 <= row.end]
        assert row.out == len(stays)
        assert row.mean_dwell == (pytest.approx(np.mean(stays) / 1000, abs=1e-3) if stays else None)
    part = store.history("c", 3.005, 7.005).summary()["hall"]
    assert (part.watched, part.peak) == (4, inside[3005:7005].max())
    assert part.mean_occupancy == pytest.approx(inside[3005:7005].mean(), abs=1e-3)


def test_how_many_are_inside_starts_again_at_midnight(tmp_path):
    clock = Clock("America/New_York")
    start, midnight = (round(1000 * time) for time in clock.day(date(2026, 5, 4)))
    kinds = {-9: "in", -8: "in", -7: "in", -6: "out", 1: "in", 2: "crowded"}
    events = [(midnight + hour * 3_600_000, "door", kind) for hour, kind in kinds.items()]
    store = stored(tmp_path, clock.zone, events, [("watched", "door", start, midnight + 10**7)])
    days = [store.history("c", *clock.day(date(2026, 5, day))).summary()["door"] for day in (4, 5)]
    assert [(day.inward, day.outward, day.inside) for day in days] == [(3, 1, 2), (1, 0, 1)]
    history = store.history("c")
    assert history.totals("door", history.edges(86_400)).peak.tolist() == [3, 1]
    text = page([history], 900)
    assert "<td>Mon 2026-05-04</td><td>1 d</td><td>3</td><td>1</td><td>3</td>" in text
    assert "<h3>Each 15 min</h3>" in text and "for each hour" in text


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "+05:45"]
)
def test_days_and_texts_follow_the_zone_all_year(zone):
    clock, days = Clock(zone), [date(2026, 1, 1) + timedelta(days=n) for n in range(366)]
    midnights = [round(1000 * clock.day(day)[0]) for day in days]
    assert clock.edges(midnights[0] + 5, midnights[-1] - 5, 86_400_000).tolist() == midnights
    for start, end in zip(midnights[::3], midnights[1::3], strict=False):
        assert clock.edges(start, end, 86_400_000).tolist() == [start, end]
    times = np.arange(midnights[0], midnights[-1], 7_000_001)
    moments = (datetime.fromtimestamp(time / 1000, clock.tzinfo) for time in times.tolist())
    assert clock.texts(times) == [f'"{one.isoformat(timespec="milliseconds")}"' for one in moments]
