"""Folders of counts that gpuped 0.2.0 wrote open whole.

Those in `counts-0.2.0/` are its own output, from `NumberReader` with `OPTIONS`, in Berlin:

| Folder | Its run |
|---|---|
| `timed` | `a.mp4 b.mp4`, each with a `--start` |
| `seconds` | `a.mp4` |
| `stopped` | `b.mp4`, stopped by Ctrl-C near its end |
| `python` | `gpuped.count` of `a.mp4`, with a start five hours behind UTC |
| `live`, `live-killed` | `--live`: twice until SIGTERM, and once until SIGKILL |
"""

import csv
import json
import os
import shutil
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from gpuped.counting.exports import Exports
from gpuped.counting.store import Store
from tests.counting.recordings import column, rows, save_walk

pytest_plugins = "tests.command_fixtures"

FOLDERS = Path(__file__).with_name("counts-0.2.0")
OPTIONS = "--line", "=door=36,0,36,64", "--zone", "hall=20,10,60,10,60,62,20,62", "--every", "5s"
STARTS = "--start", "2026-05-04 08:29:57", "--start", "2026-05-04 09:00:01.5"


@pytest.fixture
def count(command, reader, monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    shutil.copytree(FOLDERS, ".", dirs_exist_ok=True)
    for line in Path("timed/.gpuped-resume").read_text().splitlines():  # git keeps no times
        for entry in json.loads(line).get("sources", {}).values():
            name, _, modified = entry["facts"]
            os.utime(name, ns=(modified, modified))
    return lambda *arguments: command("count", *reader, *OPTIONS, *arguments)


def table(path):
    """Times that had no offset now have Berlin's."""

    def cell(text):
        if not (isinstance(text, str) and text[:2] == "20"):
            return text
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or ZoneInfo("Europe/Berlin")).isoformat()

    with Path(path).open(newline="") as file:
        return (
            [list(map(cell, row)) for row in csv.reader(file, quoting=csv.QUOTE_NONNUMERIC) if row]
            if next(file)
            else []
        )


def opened(folder):
    with Store(Path(folder)) as store:
        Exports(store, 5).close()


@pytest.mark.parametrize("folder", ["timed", "seconds", "python", "live"])
def test_every_event_and_total_comes_out_as_it_went_in(folder, count):
    opened(folder)
    assert sorted(table(f"{folder}/events.csv")) == sorted(table(FOLDERS / folder / "events.csv"))
    totals = table(f"{folder}/totals.csv"), table(FOLDERS / folder / "totals.csv")
    for new, old in zip(*totals, strict=True):
        assert new == pytest.approx(
            old, abs=0.0011
        )  # a mean that ends in a half may round either way
    for name in ("events.csv", "totals.csv", "report.html"):
        assert Path(folder, "0.2.0", name).read_bytes() == (FOLDERS / folder / name).read_bytes()
    has_picture = "image/jpeg" in Path(folder, "report.html").read_text()
    assert has_picture == (folder != "python")  # which left it only in its report


@pytest.mark.parametrize("lost", [9, 99])
def test_totals_outlast_events_that_were_rotated_away(lost, count):
    heading, *lines = Path("live/events.csv").read_text().splitlines(keepends=True)
    Path("live/events.csv").write_text("".join([heading, *lines[lost:]]))
    opened("live")
    assert len(table("live/events.csv")) == len(lines[lost:])
    for new, old in zip(table("live/totals.csv"), table(FOLDERS / "live/totals.csv"), strict=True):
        assert new == pytest.approx(old, abs=0.0011)


def test_a_killed_live_count_loses_no_event_and_its_visits_end(count):
    old = table("live-killed/events.csv")
    opened("live-killed")
    new, totals = table("live-killed/events.csv"), rows("live-killed/totals.csv")
    assert all(row in new for row in old)
    kinds = [row[-1] for row in new]
    assert kinds.count("enter") == kinds.count("leave")
    assert sum(int(row["in"] or 0) for row in totals) == kinds.count("in") + kinds.count("enter")


def test_what_it_counted_is_not_counted_again_and_new_footage_is_added(count):
    before = table("timed/events.csv")
    assert count("a.mp4", "b.mp4", *STARTS, "-o", "timed", "--resume").status == 0
    Path("a.mp4").rename("renamed.mp4")
    assert count("renamed.mp4", "-o", "timed", "--resume").status == 0
    assert sorted(table("timed/events.csv")) == sorted(before)
    count(save_walk("20260505_080000.mp4"), "-o", "timed", "--resume")
    new = [row for row in table("timed/events.csv") if row not in before]
    assert new and min(row[2] for row in new) > max(row[2] for row in before)
    assert "has changed" in count("b.mp4", "--line", "9,0,9,64", "-o", "timed", "--resume").err


def test_pythons_folder_knows_its_recording_too(count):
    before = table("python/events.csv")
    assert count("a.mp4", "-o", "python", "--resume").status == 0
    assert sorted(table("python/events.csv")) == sorted(before)


def test_a_recording_that_was_half_done_is_completed(count):
    count("b.mp4", "-o", "whole")
    assert count("b.mp4", "-o", "stopped", "--resume").status == 0
    for name, heading in [("events.csv", "event"), ("totals.csv", "watched")]:
        assert column(f"stopped/{name}", heading) == column(f"whole/{name}", heading)


def test_files_that_are_not_its_counts_are_left_alone(count):
    Path("seconds/totals.csv").write_text("my,own\n1,2\n")
    for _ in range(2):
        assert "not as gpuped 0.2.0 left them" in count("a.mp4", "-o", "seconds", "--resume").err
    assert Path("seconds/totals.csv").read_text() == "my,own\n1,2\n"
