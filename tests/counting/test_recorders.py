"""A recorder's folder, as `count` takes it."""

import os
import shutil
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import gpuped
from gpuped.counting import drawing
from gpuped.io.formats import FORMATS
from gpuped.io.probing import probe_video
from gpuped.io.video import Decoder, read_frames
from tests.counting.recordings import (
    LINES,
    LOSSLESS,
    WALK,
    ZONES,
    column,
    figures,
    rows,
    save_piece,
    save_walk,
    time_of,
)
from tests.footage import picture, records, restamp, save_image, save_video
from tests.walkers import film, seconds, walk

pytest_plugins = "tests.command_fixtures"
av = pytest.importorskip("av")


@pytest.fixture
def whole(count):
    count(save_walk("whole.mp4"), "--start", time_of(0), "-o", "whole")
    return figures("whole")


def test_a_gap_is_not_watched_and_the_run_says_what_it_understood(count):
    save_piece("in", 0, 50), save_piece("in", 130, 160)
    said = count("in", "--every", "1h", "-o", "out").err
    assert "in: 2 recordings from 2026-05-04 08:29:52 to 2026-05-04 08:30:08, Europe/Berlin" in said
    assert "going by their names; 1 gap of 8 s" in said
    assert column("out/totals.csv", "watched") == ["8.0"] * 2
    assert len(set(column("out/events.csv", "person"))) == 2
    assert Path("out/report.html").read_text().count("<h2>") == 1


@pytest.mark.parametrize("names", ["cam{}/%Y%m%d_%H%M%S.mp4", "%Y-%m-%d/%H%M%S_ch{}.mp4"])
def test_files_of_different_cameras_are_never_joined(names, count):
    save_piece("in", 0, 50, names.format(1)), save_piece("in", 50, 100, names.format(2))
    save_piece("in", 0, 50, names.format(3))
    count("in", "-o", "out")
    assert len(set(column("out/totals.csv", "source"))) == 3
    assert len({(row["source"], row["person"]) for row in rows("out/events.csv")}) == 3
    assert len(set(column("out/events.csv", "person"))) == 3


def test_other_views_under_typed_starts_are_other_cameras(count):
    save_walk("door.mp4", 0, 50)
    save_video("yard.mp4", [picture(number)[::-1, ::-1] for number in range(50)], rate=10)
    for name, starts in {"one": [0], "same": [0, 0], "abutting": [0, 50]}.items():
        count("door.mp4", "yard.mp4", *(f"--start={time_of(n)}" for n in starts), "-o", name)
        assert set(column(f"{name}/totals.csv", "source")) == {"door.mp4", "yard.mp4"}
    count("door.mp4", "yard.mp4", "--start", time_of(0), "--camera", "gate", "-o", "told")
    assert set(column("told/totals.csv", "source")) == {"gate"}


def test_the_same_time_cut_another_way_is_not_counted_again(count, whole):
    save_walk("again/x1.mp4", 0, 70), save_walk("again/x2.mp4", 70)
    assert count("again", "--start", time_of(0), "-o", "whole", "--resume").status == 0
    assert figures("whole") == whole


def test_files_that_overlap_count_their_shared_seconds_once(count, whole):
    save_piece("in", 0, 80), save_piece("in", 60, None)
    count("in", "-o", "out")
    assert figures("out") == whole


def test_a_recording_that_has_grown_gives_one_figure_everywhere(count):
    data = Path(save_walk("a.ts")).read_bytes()
    count("a.ts", "-o", "whole")
    Path("a.ts").write_bytes(data[: len(data) // 2 // 188 * 188])
    count("a.ts", "-o", "out")
    Path("a.ts").write_bytes(data)
    printed = count("a.ts", "-o", "out", "--resume").out.split()
    assert figures("out") == figures("whole")
    kinds = column("out/events.csv", "event")
    assert printed[printed.index("door") + 1 :][:2] == [str(kinds.count(k)) for k in ("in", "out")]


def test_a_new_recording_and_its_start_are_added_but_a_start_cannot_change(count, whole):
    first, second = save_walk("x.mp4", 0, 35), save_walk("y.mp4", 35)
    count(first, "--start", time_of(0), "-o", "out")
    Path(first).rename("kept.mp4")
    options = ["-o", "out", "--resume", "--camera", "x.mp4"]
    assert count(second, "--start", time_of(35), *options).status == 0
    assert figures("out") == whole
    assert (
        "--start has changed" in count(second, "--start", time_of(900), "-o", "out", "--resume").err
    )


def test_one_start_does_not_reach_past_a_file_that_cannot_be_read(count):
    save_walk("in/1.mp4", 0, 30), Path("in/2.mp4").touch()
    assert "saved events.csv" in count("in", "--start", time_of(0), "-o", "out").err
    save_walk("in/3.mp4", 60, 90)
    said = count("in", "--start", time_of(0), "-o", "out", "--resume").err
    assert "in/2.mp4" in said and "the files after it are unknown" in said


def test_new_images_in_a_folder_of_frames_are_added(count):
    for end, output in [(25, "out"), (50, "out"), (50, "whole")]:
        for number in range(end):
            save_image(f"frames/{number}.png", number)
        assert count("frames", "--frame-rate", 10, "-o", output, "--resume").status == 0
    assert figures("out") == figures("whole")
    assert column("out/events.csv", "event") == ["enter", "in", "leave"]


def test_times_come_from_containers_unless_those_all_say_the_same(count, whole):
    def save(path, first, end, stated):
        def state(stream):
            stream.container.metadata["creation_time"] = f"{time_of(stated).isoformat()}+02:00"

        save_walk("plain.mp4", first, end)
        frames = [frame.pixels for frame in read_frames("plain.mp4")]
        Path(path).parent.mkdir(exist_ok=True)
        save_video(path, frames, rate=10, options=LOSSLESS, prepare=state)

    save("in/MOV1.mp4", 0, 80, 0), save("in/MOV2.mp4", 80, None, 80)
    assert "their containers" in count("in", "-o", "out").err
    assert figures("out") == whole
    save("cut/1.mp4", 0, 80, 0), save("cut/2.mp4", 80, None, 0)
    assert "no clock time" in count("cut", "-o", "cut-out").err
    assert column("cut-out/totals.csv", "watched")[::2] == ["8.0", f"{len(WALK) / 10 - 8:.1f}"]


def test_segments_whose_timestamps_run_on_are_one_recording(count, command, reader):
    count(save_walk("whole.ts"), "-o", "whole")
    Path("in").mkdir()
    for number, (first, end) in enumerate([(0, 30), (30, 90), (90, None)]):
        moved = restamp(save_walk("piece.ts", first, end), lambda _, time, n=first: time + n / 10)
        moved.rename(f"in/segment{number}.ts")
    count("in", "-o", "out")
    assert figures("out") == figures("whole")
    tracked = records(command("track", *reader, "in").out)
    assert [one["id"] for one in tracked] == [[1]] * len(WALK)


@pytest.mark.parametrize("as_given", ["in", "in/init.mp4", "each"])
def test_an_init_file_and_its_fragments_are_one_recording(as_given, count):
    count(save_walk("whole.mp4"), "-o", "whole")
    Path("in").mkdir()
    options = {"hls_segment_type": "fmp4", "hls_time": "1", "hls_list_size": "0"}
    with av.open("whole.mp4") as old, av.open("in/list.m3u8", "w", "hls", options) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in filter(lambda packet: packet.size, old.demux()):
            packet.stream = stream
            new.mux(packet)
    assert len(list(Path("in").glob("*.m4s"))) > 5
    sources = sorted(Path("in").glob("*.m[4p]*")) if as_given == "each" else [as_given]
    outcome = count(*sources, "-o", "out")
    assert outcome.status == 0 and "m4s" not in outcome.err
    assert figures("out") == figures("whole")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv", "a.h264"])
@pytest.mark.parametrize("rate", [25, Fraction(30000, 1001)])
def test_a_file_is_as_long_and_as_shaped_however_it_is_opened(name, rate, command):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    path = save_video(name, 40, rate, prepare=squeeze)
    usual, quick = Decoder(path), Decoder(path, is_short=True)
    one, other = ([(f.time, f.geometry, f.pixels.tobytes()) for f in d] for d in (usual, quick))
    assert one == other
    assert probe_video(path, None, {}).length == pytest.approx(usual.until, abs=1e-6)


def test_a_date_that_can_be_read_two_ways_is_asked_about(count, whole):
    save_piece("in", 0, None, "%d-%m-%Y_%H-%M-%S.mp4")
    assert "4 May 2026 or 5 April 2026" in count("in", "-o", "out").err
    assert not Path("out").exists()
    count("in", "--start", "%d-%m-%Y_%H-%M-%S", "-o", "out")
    assert figures("out") == whole
    count("in", "--start", "none", "-o", "seconds")
    assert column("seconds/totals.csv", "start")[0] == "0.0"


def test_the_days_on_which_clocks_change(count):
    clip = save_walk("a.mp4")
    count(clip, "--start", "2026-03-29 01:59:58", "-o", "spring")
    crossing = next(row for row in rows("spring/events.csv") if row["event"] == "in")
    assert crossing["time"] == "2026-03-29T03:00:01.000+02:00"
    starts = "--start", "2026-10-25 00:10", "--start", "2026-10-25 23:50"
    count(
        save_walk("b1.mp4", 0, 80), save_walk("b2.mp4", 80), *starts, "--every=1d", "-o", "autumn"
    )
    door, _ = rows("autumn/totals.csv")
    start, end = (datetime.fromisoformat(door[name]).timestamp() for name in ("start", "end"))
    assert (end - start, float(door["watched"])) == (25 * 3600, len(WALK) / 10)


def test_many_clips_with_no_time_share_a_section(count):
    for number in range(8):
        save_walk(f"in/{number}.mp4", number, 40)
    assert "give the first one's --start" in count("in", "-o", "out").err
    assert Path("out/report.html").read_text().count("<h2>") == 1
    assert column("out/events.csv", "event").count("in") == 8


def test_python_gives_the_commands_rows_for_every_option(count, reader):
    options = {"fps": 2, "every": 7, "start": "2026-05-04 8:30", "timezone": "Asia/Kolkata"}
    count(save_walk("a.mp4"), *(f"--{key}={value}" for key, value in options.items()), "-o", "out")
    counts = gpuped.count(
        "a.mp4", gpuped.load(reader[1], "cpu"), lines=LINES, zones=ZONES, **options
    )

    def text(cell):
        is_time = isinstance(cell, datetime)
        return (
            cell.isoformat(timespec="milliseconds")
            if is_time
            else ""
            if cell is None
            else str(cell)
        )

    for name, given in counts._asdict().items():
        written = [list(row.values()) for row in rows(f"out/{name}.csv")]
        assert [list(map(text, row)) for row in given] == written
    assert sum(row.watched for row in counts.totals) == pytest.approx(2 * len(WALK) / 10)


def save_live(path, *starts):
    """Save what `detect --live` would: a run from each start, in which one person crosses."""
    form = FORMATS[Path(path).suffix[1:]].having(ids=False, clock=True)
    frames = film([walk((0, 120, 300), (4, 520, 300))], seconds(4))
    runs = [one._replace(time=start + one.time) for start in starts for one in frames]
    Path(path).write_text(form.header + form.texts(runs, "rtsp://door/1", [0] * len(runs), True))
    return path


def test_days_of_live_results_add_up_in_any_order_and_format(command):
    monday, tuesday = save_live("mon.jsonl", 1.8e9, 1.8e9 + 60), save_live("tue.jsonl", 1.8001e9)
    options = "--line", "320,0,320,480", "--zone", "9,9,600,9,600,400,9,400", "--every", "1h"
    command("count", monday, tuesday, *options, "-o", "both")
    assert column("both/events.csv", "event").count("in") == 3
    assert set(column("both/totals.csv", "peak_occupancy")) == {"", "1"}
    for name in (tuesday, monday, tuesday):
        assert command("count", name, *options, "-o", "out", "--resume").status == 0
    command("count", save_live("all.csv", 1.8e9, 1.8e9 + 60, 1.8001e9), *options, "-o", "csv")
    assert figures("out") == figures("both") == figures("csv")


def test_a_drawing_has_every_frame_the_places_and_counts_that_change(count, monkeypatch):
    labels = []
    monkeypatch.setattr(drawing, "label", lambda _, text, *rest: labels.append(text))
    save_piece("in", 0, 50), save_piece("in", 50, 100)
    assert count("in", "-o", "out", "--draw", "drawn").status == 0
    frames = list(read_frames("drawn/in.mp4"))
    written = list(zip(labels[::2], labels[1::2], strict=True))
    assert np.diff([frame.time for frame in frames]) == pytest.approx([0.1] * 99, abs=0.002)
    assert written[0] == ("door: 0 in, 0 out", "hall: 0 visits, 0 inside")
    kinds = column("out/events.csv", "event")
    assert written[-1][0] == f"door: {kinds.count('in')} in, {kinds.count('out')} out"
    assert written[-1][1] == f"hall: {kinds.count('enter')} visits, 1 inside"
    assert (abs(frames[-1].pixels[:30, 36].astype(int) - (255, 214, 10)).max(axis=1) < 30).any()
    assert "exists" in count("in", "-o", "other", "--draw", "drawn").err
    save_piece("in", 100, None)
    count("in", "-o", "out", "--draw", "drawn", "--resume")
    assert len(list(read_frames("drawn/in.2.mp4"))) == len(WALK) - 100


def test_a_folder_of_counts_may_move_and_its_files_are_drawn_again(count, whole):
    shutil.move("whole", "moved")
    os.remove("moved/events.csv")  # noqa: PTH107
    assert count("whole.mp4", "--start", time_of(0), "-o", "moved", "--resume").status == 0
    assert figures("moved") == whole
    Path("moved/counts.sqlite").write_bytes(b"not a database" * 99)
    assert "is damaged" in count("whole.mp4", "-o", "moved", "--resume").err
