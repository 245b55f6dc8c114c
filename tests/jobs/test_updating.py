"""`--resume` brings a changed folder's results up to date, and replaces only its own files."""

import json
import os
import shutil
from pathlib import Path

import pytest

from gpuped.errors import InputError
from gpuped.io import journal
from gpuped.io.video import read_frames
from gpuped.jobs import results
from tests.footage import number_of, records, save_image, save_video

pytest_plugins = "tests.command_fixtures"


def half_written(name, frames=70):
    """Save the first part of a recording; return a function that completes it."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    whole = Path(save_video(name, frames)).read_bytes()
    Path(name).write_bytes(whole[: len(whole) // 2])
    return lambda: Path(name).write_bytes(whole)


def entries(path):
    if path.endswith(".json"):
        listed = json.loads(Path(path).read_text())
        assert len({entry.pop("image_id") for entry in listed}) == len(listed)
        return sorted(map(str, listed))
    return sorted(Path(path).read_text().splitlines())


@pytest.mark.parametrize("output", ["r.jsonl", "r.csv", "r.json"])
@pytest.mark.parametrize("suffix", [".ts", ".mp4"], ids=["readable", "unreadable"])
def test_completed_and_new_recordings_are_taken_in(suffix, output, detect, short_segments):
    completions = [half_written(f"in/{camera}/2{suffix}") for camera in "ac"]
    Path("in/b").mkdir()
    save_video("in/b/1.mp4", 9)
    detect("in", "-o", output)
    for complete in completions:
        complete()
    save_video("in/a/3.mp4", 5)
    outcome = detect("in", "-o", output, "--resume")
    assert outcome == detect("in", "-o", f"fresh-{output}")
    assert entries(output) == entries(f"fresh-{output}")


def test_a_completed_last_recording_gives_the_bytes_of_a_fresh_run(detect, short_segments):
    complete = half_written("in/2.mkv")
    save_video("in/1.mp4", 9)
    assert detect("in", "-o", "r.jsonl", "--draw", "out").status == 1
    complete()
    assert detect("in", "-o", "r.jsonl", "--draw", "out", "--resume").status == 0
    assert Path("r.jsonl").read_text() == detect("in").out
    assert len(list(read_frames("out/2.mp4"))) == 70
    assert sorted(os.listdir("out")) == ["1.mp4", "2.mp4"]  # noqa: PTH208


@pytest.mark.parametrize("form", ["mot", "yolo"])
def test_a_folder_of_results_is_brought_up_to_date(form, detect):
    complete = half_written("in/2.ts")
    save_video("in/1.mp4", 9)
    detect("in", "-f", form, "-o", "old")
    complete()
    assert detect("in", "-f", form, "-o", "old", "--resume") == detect(
        "in", "-f", form, "-o", "new"
    )
    old, new = (
        {path.relative_to(folder): path.read_text() for path in Path(folder).rglob("*.txt")}
        for folder in ("old", "new")
    )
    assert old == new


def test_results_of_what_was_rotated_away_stay_and_their_names_are_not_reused(detect, monkeypatch):
    for number, name in enumerate("ab"):
        save_image(f"in/{name}.png", number)
    options = ["in", "-o", "r.json", "--draw", "out", "--resume"]
    detect(*options)
    drawn = Path("out/a.png").read_bytes()
    Path("in/a.png").unlink()
    save_image("in/a.bmp", 2)
    monkeypatch.setenv("FAIL", "1")  # were b.png searched again
    assert detect(*options).status == 0
    found = json.loads(Path("r.json").read_text())
    assert [(e["image_id"], e["file_name"]) for e in found] == [
        (1, "in/a.png"),
        (2, "in/b.png"),
        (3, "in/a.bmp"),
    ]
    assert Path("out/a.png").read_bytes() == drawn != Path("out/a-2.png").read_bytes()


def test_sources_that_are_respelled_or_moved_are_not_done_twice(detect):
    save_image("in/a.png")
    detect("in", "-o", "r.jsonl")
    before = Path("r.jsonl").read_text()
    assert detect(Path("in").absolute(), "-o", Path("r.jsonl").absolute(), "--resume").status == 0
    shutil.move("in", "archive")
    assert detect("archive", "-o", "r.jsonl", "--resume").status == 0
    assert Path("r.jsonl").read_text() == before


def test_a_half_done_video_that_is_left_out_and_comes_back_is_done_whole(detect, monkeypatch):
    save_video("a.mp4", 30), save_image("b.png", 40)
    with monkeypatch.context() as patch:
        patch.setenv("FAIL", "20")
        assert detect("a.mp4", "-o", "r.jsonl", "--threads", 1).status == 1
    assert detect("b.png", "-o", "r.jsonl", "--resume").status == 0
    assert detect("a.mp4", "b.png", "-o", "r.jsonl", "--resume").status == 0
    assert Path("r.jsonl").read_text() == detect("b.png", "a.mp4").out


def test_a_file_that_could_not_be_read_is_tried_again(detect, monkeypatch):
    def refuse(name, _):
        raise InputError(f"{name}: Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr("gpuped.jobs.worker.as_rgb", refuse)
        assert detect(save_image("a.png"), "-o", "r.jsonl").status == 1
    assert detect("a.png", "-o", "r.jsonl", "--resume").status == 0
    assert Path("r.jsonl").read_text() == detect("a.png").out


def test_a_kill_while_outdated_records_are_taken_out_loses_nothing(detect, monkeypatch):
    for number in range(3):
        save_image(f"in/{number}.png", number)
    detect("in", "-o", "r.jsonl")
    save_image("in/0.png", 9)

    def die(draft, path):
        path.write_text("torn")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(results, "_put_back", die)
        assert detect("in", "-o", "r.jsonl", "--resume").status == 130
    assert detect("in", "-o", "r.jsonl", "--resume").status == 0
    assert [number_of(record) for record in records(Path("r.jsonl").read_text())] == [1, 2, 9]


@pytest.mark.parametrize(
    "theirs", ["labels/b.txt", "out/b.png", "labels/c.frames/000000.txt", "out/c.mp4"]
)
@pytest.mark.parametrize("was_listed", [False, True], ids=["new source", "stopped job"])
def test_resuming_replaces_nothing_that_the_job_did_not_write(
    theirs, was_listed, detect, monkeypatch
):
    options = ["in", "-f", "yolo", "-o", "labels", "--draw", "out"]
    save_image("in/a.png")
    if not was_listed:
        detect(*options)
    save_image("in/b.png", 1), save_video("in/c.mp4", 2)
    if was_listed:
        with monkeypatch.context() as patch:
            patch.setenv("FAIL", "1")
            assert detect(*options).status == 1
    Path(theirs).parent.mkdir(exist_ok=True)
    Path(theirs).write_text("precious")
    outcome = detect(*options, "--resume")
    assert (outcome.status, Path(theirs).read_text()) == (1, "precious")
    assert "exists" in outcome.err
    shutil.rmtree(Path(theirs).parent) if ".frames" in theirs else Path(theirs).unlink()
    assert detect(*options, "--resume").status == 0


def test_a_label_corrected_by_hand_is_not_replaced_when_its_image_changes(detect):
    options = ["in", "-f", "yolo", "-o", "labels", "--resume"]
    save_image("in/a.png"), save_image("in/b.png")
    detect(*options)
    Path("labels/a.txt").write_text("corrected")
    os.utime("labels/a.txt", (2**32, 2**32))
    assert detect(*options).status == 0
    save_image("in/a.png", 1)
    assert "has been changed since" in detect(*options).err
    assert Path("labels/a.txt").read_text() == "corrected"


def test_what_overwrite_covered_stays_covered_after_a_stop(detect, monkeypatch):
    options = [save_image("a.png"), save_video("b.mp4", 3), "-f", "yolo", "-o", "labels"]
    detect(*options, "--fps", 1)
    with monkeypatch.context() as patch:
        patch.setenv("FAIL", "2")
        assert detect(*options, "--overwrite").status == 1
    assert detect(*options, "--resume").status == 0
    assert len(list(Path("labels/b.frames").iterdir())) == 3


def test_a_journal_stays_small_and_survives_a_torn_line(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_SPARE_BYTES", 500)
    written = journal.Journal(tmp_path, in_folder=True)
    for number in range(300):
        written.write({"sources": {str(number % 7): number, "gone": None}, "at": number}, False)
    assert written.path.stat().st_size < 1000
    with written.path.open("a") as file:
        file.write('{"at": 3')
    state = journal.Journal(tmp_path, in_folder=True).read()
    assert (state["at"], sorted(state["sources"].values())) == (299, list(range(293, 300)))
