"""However a job ends, its finished work is intact and `--resume` completes it exactly."""

import json
import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

from gpuped.io.video import read_frames
from gpuped.jobs.driver import Driver
from tests.footage import records, save_image, save_model, save_video, wait_until

pytest_plugins = "tests.command_fixtures"


@pytest.fixture
def footage(command):
    """Images, a video that splits, a bad file, and a video that does not split."""
    save_image("in/1.png", 500)
    save_video("in/2.mp4", 70)
    Path("in/3.png").touch()
    save_video("in/4.h264", 10)
    save_image("in/5.png", 501)


def contents(folder):
    """Everything that a job left, but for its checkpoint. Videos count by their frames."""
    return {
        str(path.relative_to(folder)): [(f.time, f.pixels.tobytes()) for f in read_frames(path)]
        if path.suffix == ".mp4"
        else path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and not path.name.endswith(".gpuped-resume")
    }


@pytest.mark.parametrize(
    ("options", "late"),
    [
        (["-o", "{}/r.jsonl"], False),
        (["-o", "{}/r.json"], True),
        (["-o", "{}/r.csv", "--fps", "7", "--draw", "{}/drawn"], False),
        (["-o", "{}/labels", "-f", "yolo", "--fps", "7"], True),
    ],
    ids=["jsonl", "coco", "drawn", "yolo"],
)
def test_a_job_stopped_after_every_step_ends_the_same(
    options, late, detect, footage, short_segments, monkeypatch
):
    """If `late`, the job dies when a further step is written but not yet saved."""
    whole = detect("in", *(option.format("whole") for option in options))
    take = Driver._take

    def take_one(driver, update):
        if next(calls):
            if late:
                writer = driver._sinks[0]
                writer._save()
                writer._save = lambda: None
                take(driver, update)
            raise KeyboardInterrupt
        return take(driver, update)

    monkeypatch.setattr(Driver, "_take", take_one)
    statuses = []
    while len(statuses) < 99:
        calls = count()
        outcome = detect("in", *(option.format("broken") for option in options), "--resume")
        statuses.append(outcome.status)
        if outcome.status != 130:
            break
        assert "--resume" in outcome.err
    assert statuses.count(130) >= 8
    assert outcome == whole
    assert contents("broken") == contents("whole")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signalled_job_resumes(how, detect, reader, spawn, monkeypatch):
    video, hold = save_video("a.mp4", 260), Path("140")
    expected = detect(video).out
    hold.touch()
    monkeypatch.setenv("HOLD", str(hold))
    process = spawn("tests.footage", "detect", *reader, video, "-o", "r.jsonl", "--threads", 2)
    wait_until(lambda: Path("r.jsonl").exists() and Path("r.jsonl").read_text().count("\n") > 130)
    assert "another job" in detect(video, "-o", "r.jsonl", "--overwrite").err
    process.send_signal(how)
    if how != signal.SIGKILL:  # the held frame must outlast the signal, but not the clean-up
        hold.unlink()
    errors = process.communicate()[1]
    monkeypatch.delenv("HOLD")
    assert process.returncode == (-how if how == signal.SIGKILL else 130)
    assert "Traceback" not in errors
    assert 130 < len(records(Path("r.jsonl").read_text())) < 260
    assert detect(video, "-o", "r.jsonl", "--resume").status == 0
    assert Path("r.jsonl").read_text() == expected


@pytest.mark.parametrize("options", [[], ["--draw", "drawn"]])
def test_a_full_disk_leaves_valid_results_that_resume(options, detect, short_segments):
    resource = pytest.importorskip("resource")
    video = save_video("a.mp4", 130)
    expected = detect(video, "-f", "coco").out
    options = [video, "-o", "r.json", *options]
    if "--draw" in options:  # few results, so that the drawn video is what does not fit
        options += ["--threshold", 0.87]
        expected = detect(video, "-f", "coco", "--threshold", 0.87).out
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, limits[1]))
    try:
        outcome = detect(*options)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert "File too large" in outcome.err
    saved = json.loads(Path("r.json").read_text())
    assert saved == json.loads(expected)[: len(saved)]
    assert saved or "--draw" in options
    assert detect(*options, "--resume").status == 0
    assert Path("r.json").read_text() == expected
    if "--draw" in options:
        assert [len(frames) for frames in contents("drawn").values()] == [130]


@pytest.fixture
def stopped(detect, monkeypatch):
    """A job over 50 images, whose device failed at the 41st."""
    for number in range(50):
        save_image(f"in/{number}.png", number)
    with monkeypatch.context() as patch:
        patch.setenv("FAIL", "40")
        assert detect("in", "-o", "r.jsonl", "--threads", 2).status == 1
    return Path("r.jsonl")


def test_resuming_repeats_no_work_and_takes_in_later_files(stopped, command, monkeypatch):
    save_image("in/50.png", 50)
    shutil.move("../reader.safetensors", "renamed.safetensors")
    options = ["detect", "in", "--model", "renamed.safetensors", "--device", "cpu"]
    expected = command(*options).out
    monkeypatch.setenv("FAIL", "39")
    for _ in range(2):  # the second time there is nothing to do
        assert command(*options, "-o", stopped, "--resume").status == 0
        assert stopped.read_text() == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: save_model("../reader.safetensors", 0.2) and [], "--model has changed"),
        (lambda: ["--min-height", 80], "--min-height has changed"),
        (lambda: ["--threshold", 0.3], "--threshold has changed"),
        (lambda: ["--fps", 2], "--fps has changed"),
        (lambda: ["--format", "csv"], "--format has changed"),
        (lambda: ["--draw", "out"], "--draw has changed"),
        (lambda: os.truncate("r.jsonl", 500), "results have been changed"),
        (lambda: os.truncate(".r.jsonl.gpuped-resume", 50), "damaged"),
        (lambda: Path(".r.jsonl.gpuped-resume").unlink(), "--overwrite"),
    ],
)
def test_a_changed_job_is_refused(change, cause, stopped, detect):
    options = change() or []
    before = stopped.read_bytes()
    outcome = detect("in", "-o", stopped, "--resume", *options)
    assert (outcome.status, stopped.read_bytes()) == (1, before)
    assert cause in outcome.err
