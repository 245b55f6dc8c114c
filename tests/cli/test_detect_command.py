"""`gpuped detect`: which sources it takes, what it draws, and what it refuses to harm."""

import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpuped.io.drawing import BOX_COLOUR, PART_COLOURS
from gpuped.io.images import as_rgb
from gpuped.io.video import read_frames
from tests.footage import number_in, number_of, records, save_image, save_video

pytest_plugins = "tests.command_fixtures"


def sources(outcome):
    return [Path(record["source"]).as_posix() for record in records(outcome.out)]


def tree(folder):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file())


def test_folders_go_in_natural_order_with_their_subfolders(detect):
    names = ["in/a/x.png", "in/f2.png", "in/F10.PNG", "in/f11.bmp"]
    for number, name in enumerate(names):
        save_image(name, number)
    save_image("in/.thumbnails/x.png")
    Path("in/._f2.png").write_bytes(b"resource fork")
    Path("in/notes.txt").touch()
    Path("in/a/loop").symlink_to("..")
    outcome = detect("in")
    assert (outcome.status, sources(outcome)) == (0, names)
    assert [number_of(record) for record in records(outcome.out)] == [0, 1, 2, 3]
    assert "1 .txt" in outcome.err


def test_globs_expand_but_a_file_with_brackets_is_itself(detect):
    for name in ["r.png", "[red].png", "d/e/s.png", "d/t.jpg"]:
        save_image(name)
    assert sources(detect("[red].png")) == ["[red].png"]
    assert sources(detect("[rs].png", "d/**/*.png")) == ["r.png", "d/e/s.png"]
    assert sources(detect("d/**")) == ["d/e/s.png", "d/t.jpg"]


def test_a_named_file_is_judged_by_its_content(detect):
    shutil.move(save_image("a.png", 3), "picture")
    shutil.move(save_video("a.mp4", 2), "clip.dat")
    found = records(detect("picture", "clip.dat").out)
    assert [(number_of(r), r.get("frame")) for r in found] == [(3, None), (0, 0), (1, 1)]


def test_bad_sources_are_named_and_the_rest_are_done(detect):
    Path("empty").mkdir()
    Path("junk.mp4").write_text("junk")
    Path("junk.png").touch()
    bad = ["gone.jpg", "empty", "*.tif", "junk.mp4", "junk.png"]
    outcome = detect(save_image("a.png"), *bad, save_image("b.png"), "--draw", "out")
    assert (outcome.status, sources(outcome)) == (1, ["a.png", "b.png"])
    assert [line.split(": ")[1] for line in outcome.err.splitlines()[:-1]] == bad
    assert tree("out") == ["a.png", "b.png"]


@pytest.mark.parametrize("fps", [None, 3, 0.4])
def test_a_split_video_gives_each_frame_once_in_order(fps, detect, short_segments):
    path = save_video("a.mp4", 130, Fraction(30000, 1001))
    options = ["--fps", fps] if fps else []
    outcome = detect(path, *options, "--threads", 3)
    expected = [(f.number, f.number, round(f.time, 6)) for f in read_frames(path, fps=fps)]
    assert [(r["frame"], number_of(r), r["time"]) for r in records(outcome.out)] == expected
    assert detect(path, *options, "--threads", 1) == outcome


def test_a_truncated_video_is_reported_once_after_its_good_frames(detect, short_segments):
    path = Path(save_video("cut.mkv", 130))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    outcome = detect(path, save_image("next.png"), "--draw", "out")
    *frames, last = records(outcome.out)
    assert (outcome.status, outcome.err.count("cut.mkv"), last["source"]) == (1, 1, "next.png")
    assert "truncated" in outcome.err
    assert [number_of(record) for record in frames[:70]] == list(range(70))
    assert len(list(read_frames("out/cut.mp4"))) == len(frames)


def test_a_device_failure_stops_the_job_and_blames_no_file(detect, monkeypatch):
    for number in range(80):
        save_image(f"in/{number}.png", number)
    monkeypatch.setenv("FAIL", "40")
    outcome = detect("in", "--threads", 2)
    assert outcome.status == 1
    assert outcome.err == "error: an illegal memory access was encountered\n"
    assert [number_of(record) for record in records(outcome.out)] == list(range(40))


def test_pictures_show_boxes_and_parts_upright(detect):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(as_rgb(save_image("plain.png", 40)))).save("turned.png", exif=exif)
    assert detect("turned.png", "--draw", "out").status == 0
    drawn = as_rgb("out/turned.png")
    assert tuple(drawn[35, 40]) == tuple(drawn[49, 45]) == BOX_COLOUR
    assert [tuple(drawn[y, 46]) for y in (25, 35, 45)] == list(PART_COLOURS)
    np.testing.assert_array_equal(drawn[52:], as_rgb("plain.png")[52:])


@pytest.mark.parametrize(
    ("video", "options"),
    [
        ({"rate": Fraction(30000, 1001)}, []),
        ({"rate": Fraction(1, 2)}, []),
        ({"times": np.cumsum([0, *[0.02, 0.5, 0.07] * 23]).round(3).tolist()}, []),
        ({"size": (77, 101), "pix_fmt": "yuv444p"}, []),
        ({}, ["--fps", 0.5]),
    ],
    ids=["ntsc", "slow", "variable", "odd", "thinned"],
)
def test_drawn_video_is_h264_with_the_sources_timing(video, options, detect, short_segments):
    av = pytest.importorskip("av")
    found = records(detect(save_video("a.mov", 70, **video), "--draw", "out", *options).out)
    assert tree("out") == ["a.mp4"]
    drawn = list(read_frames("out/a.mp4"))
    assert [f.time for f in drawn] == pytest.approx([record["time"] for record in found], abs=1e-5)
    # The label of each box may cover stripes, but never the row just above it.
    assert [number_in(np.roll(f.pixels, 7, axis=0)) for f in drawn] == [r["frame"] for r in found]
    with av.open("out/a.mp4") as output, av.open("a.mov") as source:
        codec = output.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert (codec.height, codec.width) == ((78, 102) if "size" in video else (64, 96))
        if "times" not in video:
            assert output.duration == pytest.approx(source.duration, abs=1000)


def test_inputs_with_one_name_never_share_an_output(detect):
    names = ["a/x.png", "b/x.png", "c/y.bmp", "c/y.png", "c/z.png", "c/Z.png", "c/sub/w.png"]
    for number, name in enumerate(names):
        save_image(name, number)
    assert detect("a", "b/x.png", "c", "--draw", "out", "-f", "yolo", "-o", "labels").status == 0
    stems = ["Z", "a/x", "b/x", "sub/w", "y-bmp", "y-png", "z-2"]
    assert tree("out") == [f"{stem}.png" for stem in stems]
    assert tree("labels") == [".gpuped-resume", *(f"{stem}.txt" for stem in stems)]
    assert len({Path("labels", f"{stem}.txt").read_text() for stem in stems}) == len(names)


@pytest.mark.parametrize(
    "options",
    [
        ["--draw", "in"],
        ["--draw", "link"],
        ["--output", "in/../in/a.png", "--format", "csv"],
        ["--output", "../reader.safetensors", "--format", "csv"],
    ],
)
def test_no_input_is_ever_overwritten(options, detect):
    inputs = [Path(save_image("in/a.png")), Path("../reader.safetensors")]
    before = [path.read_bytes() for path in inputs]
    Path("link").symlink_to("in")
    outcome = detect("in", *options, "--overwrite")
    assert outcome.status == 1
    assert "is an input" in outcome.err
    assert [path.read_bytes() for path in inputs] == before


@pytest.mark.parametrize(
    ("options", "result"),
    [
        (["-o", "r.csv"], "r.csv"),
        (["--draw", "out"], "out/a.png"),
        (["-f", "yolo", "-o", "labels"], "labels/a.txt"),
    ],
)
def test_a_result_is_replaced_only_when_asked(options, result, detect):
    save_image("a.png")
    Path(result).parent.mkdir(exist_ok=True)
    Path(result).write_bytes(b"precious" * 9999)
    assert "--overwrite" in detect("a.png", *options).err
    for mistake in (["gone.png"], ["a.png", "--model", "none"], ["a.png", "--min-height", -5]):
        assert detect(*mistake, *options, "--overwrite").status == 1
    assert Path(result).read_bytes() == b"precious" * 9999
    assert detect("a.png", *options, "--overwrite").status == 0
    assert b"precious" not in Path(result).read_bytes()


def test_a_search_passes_over_drawings_but_not_over_photos_beside_them(detect):
    footage = [save_image("a.jpg"), save_image("b.png"), save_video("c.mp4", 1)]
    assert detect(*footage, "--draw", "out").status == 0
    assert sources(detect(".")) == sources(detect("**/*.*")) == footage
    assert sources(detect("out")) == [f"out/{name}" for name in footage]
    added = [save_image("out/a.jpg"), save_image("out/new.png")]
    outcome = detect(".")
    assert sources(outcome) == footage + added
    assert "2 drawn by gpuped" in outcome.err
    assert sources(detect("out/b.png")) == ["out/b.png"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fps", 0], "fps"),
        (["--timeout", "nan"], "timeout"),
        (["--min-height", 200, "--max-height", 100], "height"),
        (["--device", "tpu"], "tpu"),
        (["--format", "xml"], "unknown format"),
        (["--output", "r.xml"], "give --format"),
        (["--output", ".", "--format", "csv"], "not a file"),
        (["--resume"], "--output"),
        (["--draw", "a.png"], "a.png"),
        (["--annotations", "a.png"], "--format coco"),
        (["--device", "cpu,cpu", "--scheduler", "any"], "one device"),
    ],
)
def test_a_bad_option_gets_one_line(options, cause, detect):
    outcome = detect(save_image("a.png"), *options)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert cause in outcome.err
    assert tree(".") == ["a.png"]
