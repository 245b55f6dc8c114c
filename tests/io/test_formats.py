"""Each result format, read back by something other than gpuped."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

from gpuped import Detections
from gpuped.io.formats import Mot, Record
from tests.footage import NOBODY, records, save_image, save_video

pytest_plugins = "tests.command_fixtures"


def test_jsonl_has_one_record_for_each_image_or_frame(detect):
    sources = save_image("a.png", 5), save_image("b.png", NOBODY), save_video("c.mp4", 2)
    outcome = detect(*sources)
    first, empty, _, frame = records(outcome.out)
    assert 0.5 <= first.pop("confidence")[0] < 0.9
    assert first == {
        "source": "a.png",
        "width": 96,
        "height": 64,
        "xyxy": [[5, 20, 17, 50]],
        "parts": [[[11, 25], [11, 35], [11, 45]]],
    }
    assert empty["xyxy"] == empty["confidence"] == []
    assert (frame["frame"], frame["time"]) == (1, 0.04)
    assert detect(*sources, "--output", "new/r.JSONL").out == ""
    assert Path("new/r.JSONL").read_text() == outcome.out


def test_csv_keeps_names_as_text(detect):
    names = ["=1+1.png", "@a.png", 'say "é", twice\n.png']
    detect(*map(save_image, names), save_video("v.mp4", 2), "-o", "r.csv")
    with Path("r.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["source"] for row in rows[:3]] == ["./=1+1.png", "./@a.png", names[2]]
    assert list(rows[0].values())[1:3] == ["", ""]
    assert list(map(float, list(rows[-1].values())[1:9])) == [1, 0.04, 96, 64, 1, 20, 13, 50]


@pytest.mark.parametrize("name", ["table", "jsonl", "csv", "coco"])
def test_a_name_that_is_not_unicode_is_no_obstacle(name, detect):
    source = save_image(os.fsdecode(b"caf\xe9.png"))
    assert "caf" in detect(source, "-f", name).out
    assert detect(source, "-f", name, "-o", "r", "--draw", "out").status == 0


def coco_file(path, names):
    person = {"category_id": 1, "bbox": [5, 20, 12, 30], "area": 360, "iscrowd": 0}
    labels = {
        "info": {},
        "images": [{"id": id, "file_name": name} for id, name in names.items()],
        "annotations": [person | {"id": id, "image_id": id} for id in names],
        "categories": [{"id": 1, "name": "person"}],
    }
    Path(path).write_text(json.dumps(labels), encoding="utf-8-sig" if "bom" in path else "utf-8")
    return path


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ({1: "a.png", 2: "b.png"}, []),
        ({139: "000000000139.png", 285: "000000000285.png"}, []),
        ({9: "x/a.png", 4: "y/a.png"}, ["--annotations", "bom.json"]),
    ],
    ids=["places", "numeric names", "annotations"],
)
def test_pycocotools_scores_coco_results(names, options, detect):
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))
    for name in names.values():
        save_image(f"in/{name}", 5)
    coco_file("bom.json", names)
    assert detect("in", "-o", "r.json", *options).status == 0
    assert detect("in", "-f", "coco", *options).out == Path("r.json").read_text()
    truth = coco.COCO(coco_file("truth.json", names))
    scores = cocoeval.COCOeval(truth, truth.loadRes("r.json"), "bbox")
    scores.evaluate(), scores.accumulate(), scores.summarize()
    assert scores.stats[0] == pytest.approx(1)


def test_coco_is_valid_with_nobody_and_tells_all_frames_apart(detect):
    assert json.loads(detect(save_image("a.png", NOBODY), "-f", "coco").out) == []
    entries = json.loads(detect("a.png", save_video("b.mp4", 2), "b.mp4", "-f", "coco").out)
    assert [entry["image_id"] for entry in entries] == [2, 3, 4, 5]


def test_an_image_that_the_annotations_lack_is_refused(detect):
    labels = coco_file("truth.json", {1: "a.png"})
    assert (
        "0 images named b.png" in detect(save_image("b.png"), "-fcoco", "--annotations", labels).err
    )


def test_mot_counts_frames_and_pixels_from_one(detect):
    detect(save_video("a.mp4", 6), "--fps", 5, "-o", "det.txt")
    rows = np.loadtxt("det.txt", delimiter=",")
    assert rows[:, :6].tolist() == [[1, -1, 1, 21, 12, 30], [6, -1, 6, 21, 12, 30]]
    assert (rows[:, 7:] == -1).all()
    lines = detect(save_image("1.png", NOBODY), save_image("2.png"), "-f", "mot").out
    assert lines.startswith("2,-1,")


def test_mot_keeps_videos_apart(detect):
    videos = save_video("a.mp4", 2), save_video("b.mp4", 3)
    assert "--output FOLDER" in detect(*videos, "-o", "det.txt").err
    assert "not both" in detect(videos[0], save_image("c.png"), "-f", "mot").err
    detect(*videos, "-f", "mot", "-o", "det")
    assert [len(Path(f"det/{stem}.txt").read_text().splitlines()) for stem in "ab"] == [2, 3]


def test_yolo_has_a_file_for_each_image_and_frame(detect):
    sources = save_image("a.png", 6), save_image("b.png", NOBODY), save_video("c.mp4", 2)
    assert "--output FOLDER" in detect(*sources, "-f", "yolo").err
    detect(*sources, "-f", "yolo", "-o", "labels")
    expected = [0, 12 / 96, 35 / 64, 12 / 96, 30 / 64]
    assert np.loadtxt("labels/a.txt")[:5] == pytest.approx(expected, abs=1e-6)
    assert Path("labels/b.txt").read_text() == ""
    assert np.loadtxt("labels/c.frames/000001.txt")[1] == pytest.approx(7 / 96, abs=1e-6)
    detect("c.mp4", "-f", "yolo", "-o", "labels", "--fps", 1, "--overwrite")
    assert [path.name for path in Path("labels/c.frames").iterdir()] == ["000000.txt"]
    assert detect("a.png", "-f", "yolo").out == Path("labels/a.txt").read_text()


def on_terminal(spawn, arguments, **streams):
    """Return what a terminal shows of the command, and what went to a piped stdout."""
    screen, line = os.openpty()
    process = spawn("tests.footage", *arguments, **dict.fromkeys(streams, line))
    os.close(line)
    shown = b""
    with open(screen, "rb", buffering=0) as file, pytest.raises(OSError):  # noqa: PTH123
        while block := file.read(4096):
            shown += block
        raise OSError  # some systems end a terminal quietly
    return shown.decode(), process.communicate()[0]


def test_a_terminal_gets_a_table_in_which_names_stay_text(detect, reader, spawn, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    names = save_image("[red]:smile:.png", 5), save_image("\x1b[5m.png", NOBODY), "[bold]gone.png"
    shown, _ = on_terminal(spawn, ["detect", *reader, *names], stdout=True, stderr=True)
    assert "\x1b[5m" not in shown
    for text in ("confidence", "[red]:smile:.png", r"\x1b[5m.png", "nobody", "[bold]gone.png"):
        assert text in shown


def test_progress_goes_to_the_terminal_and_results_to_the_pipe(detect, reader, spawn, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    shown, piped = on_terminal(spawn, ["detect", *reader, save_video("a.mp4", 30)], stderr=True)
    assert len(records(piped)) == 30
    assert "frames/s" in shown
    assert "0:00:00" in shown
    assert "xyxy" not in shown


def test_a_mot_track_has_a_class_and_a_visibility():
    found = Detections(np.ones((2, 4), "f4"), np.float32([0.5, 0]), None, np.array([7, 8]))
    lines = Mot(ids=True).text(Record(9, 9, found, 0, 0.0), "a.mp4", 1, True).splitlines()
    assert [line.split(",")[7:] for line in lines] == [["1", "1", "-1"], ["1", "0", "-1"]]
