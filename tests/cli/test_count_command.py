"""`gpuped track` and `gpuped count`, and their Python twins.

In `save_video`'s frames the fake model sees one person, who walks a pixel to the right in each.
"""

import csv
import os
import re
from datetime import datetime
from html.parser import HTMLParser
from itertools import count as counting
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpuped
from gpuped.io.formats import FORMATS
from gpuped.io.video import read_frames
from gpuped.jobs.driver import Driver
from tests.footage import NOBODY, picture, records, save_image, save_video
from tests.walkers import film, seconds, walk

pytest_plugins = "tests.command_fixtures"

DOOR = "--line", "door=36,0,36,64"
THERE_AND_BACK = [*range(60), *[NOBODY] * 5, *range(55, 0, -1)]


@pytest.fixture
def run(command, reader):
    return lambda name, *arguments: command(name, *reader, *arguments)


@pytest.fixture
def clip(command, short_segments):
    """Twelve seconds, with a crossing of DOOR at 3.0 s and one at 9.0 s."""
    return save_video("clip.mp4", [picture(number) for number in THERE_AND_BACK], rate=10)


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def results(folder):
    return {
        path.name: path.read_bytes()
        for path in Path(folder).glob("[a-z]*")
        if path.suffix != ".sqlite"
    }


def save_results(path, frames, source="gone.mp4", form="jsonl", live=False):
    form = FORMATS[form].having(ids=False, clock=live)
    text = form.texts(frames, source, [record.frame + 1 for record in frames], True)
    Path(path).write_text(form.header + text + form.footer)
    return path


def test_track_gives_one_identity_in_every_format(run, clip):
    outcome = run("track", clip)
    assert "1 person tracked in 120 frames" in outcome.err
    assert [record["id"] for record in records(outcome.out)] == [[1]] * 120
    assert {line.split(",")[1] for line in run("track", clip, "-f", "mot").out.split()} == {"1"}
    assert run("track", clip, "-o", "r.csv", "--threads", 1).status == 0
    assert [row["id"] for row in rows("r.csv")] == ["1"] * 120


def test_python_tracks_and_counts_as_the_commands_do(run, reader, clip):
    detector = gpuped.load(reader[1], "cpu")
    expected = records(run("track", clip).out)
    for (frame, time, people), record in zip(gpuped.track(clip, detector), expected, strict=True):
        assert (frame, time) == (record["frame"], pytest.approx(record["time"]))
        assert people.tracker_id.tolist() == record["id"]
        np.testing.assert_allclose(people.xyxy, record["xyxy"], atol=1e-5)
    counts = gpuped.count(clip, detector, lines={"door": (36, 0, 36, 64)}, every=5, output="python")
    assert [(row.time, row.event) for row in counts.events] == [(3, "in"), (9, "out")]
    assert counts.of("door", "in") == 1
    run("count", clip, *DOOR, "--every", "5s", "-o", "command")
    assert results("python") == results("command")
    assert sorted(results("python")) == ["events.csv", "report.html", "totals.csv"]


def test_identities_run_on_from_one_video_to_the_next(run, clip):
    save_video("other.mp4", 20, rate=10)
    found = records(run("track", clip, "other.mp4").out)
    assert {(record["source"], *record["id"]) for record in found} == {(clip, 1), ("other.mp4", 2)}


def test_track_draws_every_frame(run, clip):
    assert run("track", clip, "--draw", "drawn", "--fps", 5).status == 0
    assert len(list(read_frames("drawn/clip.mp4"))) == 60


@pytest.mark.parametrize(
    "names", [("a.mp4", "b.mp4"), ("20260504_083000.mp4", "20260504_083012.mp4")]
)
def test_tracking_that_dies_again_and_again_ends_the_same(names, run, clip, monkeypatch):
    """Each run saves its position once, and writes some more that is never saved."""
    sources = Path(clip).rename(names[0]), save_video(names[1], 40, rate=10)
    run("track", "-o", "whole/r.csv", *sources)
    assert {row["id"] for row in rows("whole/r.csv")} == ({"1", "2"} if "a.mp4" in names else {"1"})
    take = Driver._take

    def die(driver, update):
        taken, writer = take(driver, update), driver._sinks[0]
        if (done := next(steps)) == 16:
            writer._save()
            writer._save = lambda: None
        elif done == 20:
            raise KeyboardInterrupt
        return taken

    monkeypatch.setattr(Driver, "_take", die)
    for attempt in range(99):  # noqa: B007
        steps = counting()
        if not run("track", "-o", "broken/r.csv", *sources, "--resume", "--threads", 2).status:
            break
    assert 2 < attempt < 98
    assert results("broken") == results("whole")


def test_resuming_keeps_the_counts_of_a_name_that_is_used_again(run, clip):
    save_video("a.mp4", [picture(number) for number in range(59, 0, -1)], rate=10)
    assert run("count", "a.mp4", *DOOR, "-o", "out").status == 0
    os.replace(clip, "a.mp4")  # noqa: PTH105
    save_video("c.mp4", [picture(number) for number in range(5, 50)], rate=10)
    assert run("count", "a.mp4", "c.mp4", *DOOR, "-o", "out", "--resume").status == 0
    events = [(row["source"], row["event"]) for row in rows("out/events.csv")]
    assert events == [("a.mp4", "out"), ("a.mp4 (2)", "in"), ("a.mp4 (2)", "out"), ("c.mp4", "in")]
    assert Path("out/report.html").read_text().count("<h2>") == 3
    refused = run("count", "a.mp4", "--line", "9,0,9,64", "-o", "out", "--resume")
    assert "--line has changed" in refused.err


@pytest.mark.parametrize("form", ["jsonl", "csv", "coco", "mot"])
def test_saved_results_are_counted_without_their_video(form, command):
    """Only JSON lines list the frames with nobody, which here are most."""
    people = [
        walk((20, 120, 300), (24, 520, 300), hidden=(21.5, 22.5)),
        walk((50, 520, 300), (54, 120, 300)),
    ]
    name = {"coco": "r.json", "mot": "r.txt"}.get(form, f"r.{form}")
    save_results(name, film(people, seconds(54.1)), form=form)
    rate = ["--frame-rate", 10] * (form == "mot")
    assert command("count", name, *rate, "--line", "320,0,320,480", "-o", "out").status == 0
    events = [(row["time"], row["person"], row["event"]) for row in rows("out/events.csv")]
    assert events == [("22.0", "1", "in"), ("52.0", "2", "out")]
    assert [row["watched"] for row in rows("out/totals.csv")] == ["54.1"]
    tracks = records(command("track", name, *rate).out)
    assert sum(record["id"] == [1] for record in tracks) == 41


def test_saved_tracks_keep_their_identities_and_find_their_video(run, clip):
    run("track", save_video("first.mp4", 20, rate=10), clip, "-o", "tracks.jsonl")
    Path("first.mp4").unlink()
    assert run("count", "tracks.jsonl", *DOOR, "-o", "out").status == 0
    assert [(row["source"], row["person"]) for row in rows("out/events.csv")] == [(clip, "2")] * 2
    assert Path("out/report.html").read_text().count("image/jpeg") == 1


def test_a_live_jobs_results_are_counted_by_the_clock(command):
    frames = film([walk((0, 120, 300), (4, 520, 300))], seconds(4, 100))
    save_results("r.jsonl", [one._replace(time=1.8e9 + one.time) for one in frames], live=True)
    command("count", "r.jsonl", "--line", "320,0,320,480", "-o", "out")
    (event,) = rows("out/events.csv")
    assert datetime.fromisoformat(event["time"]).timestamp() == 1.8e9 + 2
    assert [row["watched"] for row in rows("out/totals.csv")] == ["4.0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it has no results"),
        ("0 0.5 0.5 0.1 0.2 0.9\n", "which video"),
        ("1,-1,10,10,40,100,0.9\n", "--frame-rate"),
    ],
)
def test_saved_results_that_cannot_be_tracked(text, message, command):
    Path("r.txt").write_text(text)
    assert message in command("track", "r.txt").err


def test_the_search_options_apply_to_saved_results(command):
    save_results("r.jsonl", film([walk((0, 99, 300), (3, 99, 300))], seconds(3)))
    assert len(records(command("track", "r.jsonl", "--fps", 5).out)) == 15
    for option in ["--min-height=101", "--threshold=0.99", "--ignore=0,200,300,200,100,400"]:
        assert "0 people" in command("track", "r.jsonl", option).err


def test_a_folder_of_frames_is_a_clip(run):
    for number in range(20, 45):
        save_image(f"frames/{number}.png", number)
    assert "--frame-rate" in run("track", "frames").err
    assert records(run("track", "frames", "--frame-rate", 10).out)[-1]["id"] == [1]
    assert run("count", "frames", "--frame-rate", 10, *DOOR, "-o", "out").status == 0
    assert [list(row.values()) for row in rows("out/events.csv")] == [
        ["frames", "1.0", "1", "door", "in"]
    ]


def test_snapshots_beside_recordings_are_passed_over(run, clip):
    save_image("snapshot.png")
    outcome = run("track", ".")
    assert outcome.status == 0 and "skipped 1 image" in outcome.err


def test_clock_times(run, clip):
    run("count", clip, "--start", "2026-05-04 08:29:55+02:00", "-o", "out")
    assert [row["time"][11:] for row in rows("out/events.csv")] == [
        "08:29:55.000+02:00",
        "08:30:07.000+02:00",
    ]
    assert [(row["place"], row["watched"]) for row in rows("out/totals.csv")] == [
        ("frame", "5.0"),
        ("frame", "7.0"),
    ]


def test_names_stay_text_and_the_report_needs_nothing_else(command):
    source, name = "=cmd|<script>alert(1)</script>.mp4", '@"><img src=x>,é'
    save_results("r.jsonl", film([walk((0, 120, 300), (4, 520, 300))], seconds(4)), source)
    assert command("count", "r.jsonl", "--line", f"{name}=320,0,320,480", "-o", "out").status == 0
    for file in ("events.csv", "totals.csv"):
        assert [(row["source"], row["place"]) for row in rows(f"out/{file}")] == [
            (f"./{source}", f"'{name}")
        ]
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("out/report.html").read_text("utf-8"))
    assert {source, name} <= set(texts)
    assert not {"script", "img", "link"} & {tag for tag, _ in tags}
    assert all(re.match("data:|#", attributes.get("href", "#")) for _, attributes in tags)


def test_a_preview_shows_which_way_is_in_and_replaces_only_previews(run):
    save_video("clip.mp4", [np.zeros((480, 640, 3), np.uint8)] * 2)
    for line, side in [("320,0,320,480", 1), ("320,480,320,0", -1)]:
        assert run("count", "clip.mp4", "--line", line, "--preview").status == 0
        pixels = np.array(Image.open("preview.png"))
        assert pixels.shape == (480, 640, 3)
        is_yellow = (pixels[100:380] == (255, 214, 10)).all(axis=2)
        assert side * (is_yellow.nonzero()[1].mean() - 320) > 2
    assert sorted(results(".")) == ["clip.mp4", "preview.png"]
    save_image("preview.png")
    assert "exists" in run("count", "clip.mp4", "--preview").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--line", "200,0,200,64"], "clip.mp4: the line 'line1' lies outside the 96×64 frame"),
        (["--zone", "0,0,50,50"], "needs 3 or more"),
        (["--places", "none.json"], "none.json"),
        (["--every", "soon"], "as in 30s"),
        (["--start", "08:30"], "a date and a time"),
        (["--start", "2026-05-04", "--start", "2026-05-05"], "once for each recording"),
        (["r.jsonl"], "not both"),
        (["--fps", "0.2"], "too few frames"),
        (["--model", "rrr"], "give one --model"),
        (["--timezone", "Mars/Olympus"], "as Europe/Berlin"),
    ],
)
def test_mistakes_are_refused_before_any_work(options, message, run):
    outcome = run("count", save_video("clip.mp4", 2), *options, "-o", "out")
    assert outcome.status == 1 and message in outcome.err
    assert not Path("out").exists()


def test_results_are_not_replaced_unasked(run, reader, clip):
    run("count", clip, "-o", "out")
    assert "exists" in run("count", clip, *DOOR, "-o", "out").err
    with pytest.raises(gpuped.GpupedError, match="exists"):
        gpuped.count(clip, gpuped.load(reader[1], "cpu"), output="out")
    assert run("count", clip, *DOOR, "-o", "out", "--overwrite").status == 0
    assert {row["place"] for row in rows("out/events.csv") + rows("out/totals.csv")} == {"door"}


def test_a_bad_recording_is_reported_as_not_watched(run, clip):
    Path("bad.mp4").write_text("not a video")
    assert run("count", "bad.mp4", "missing.mp4", clip, *DOOR, "-o", "out").status == 1
    assert [row["source"] for row in rows("out/totals.csv")] == [clip]
    assert Path("out/report.html").read_text().count("Not watched") == 2
