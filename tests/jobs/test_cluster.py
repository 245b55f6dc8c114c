"""A real Dask scheduler and two worker processes, on loopback, against a one-process run."""

import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpuped.io.video import read_frames
from tests.footage import save_image, save_video, wait_until

pytest_plugins = "tests.command_fixtures"
distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def test_a_cluster_gives_the_same_bytes_even_when_a_worker_dies(
    detect, command, reader, spawn, short_segments, tmp_path, monkeypatch
):
    hold, card = tmp_path / "170", tmp_path / "scheduler.json"
    monkeypatch.setenv("HOLD", str(hold))
    elsewhere = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    common = [*LOOPBACK, "--scheduler-file", card]
    spawn("distributed.cli.dask_scheduler", *common, "--port", 0, **elsewhere)
    options = [*common, "--no-nanny", "--nthreads", 1, "--preload", "tests.footage"]
    workers = [spawn("distributed.cli.dask_worker", *options, **elsewhere) for _ in range(2)]
    for number in range(40):
        save_image(f"in/{number}.png", number)
    save_video("in/open-gop.mp4", 200)
    save_video("in/b-frames.ts", 100, codec="mpeg2video", options={"g": "12", "bf": "2"})
    Path("in/bad.jpg").touch()
    with distributed.Client(scheduler_file=card, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    cluster = ["--scheduler", json.loads(card.read_text())["address"]]

    expected = detect("in", "--fps", 3, "--draw", "here")
    outcome = detect("in", "--fps", 3, "--draw", "there", *cluster)
    assert outcome[:2] == expected[:2]
    assert "bad.jpg" in outcome.err
    for name in ("7.png", "open-gop.mp4"):
        assert Path("there", name).read_bytes() == Path("here", name).read_bytes()
    assert len(list(read_frames("there/open-gop.mp4"))) == 24

    track = ["track", *reader, "in/open-gop.mp4"]
    assert '"id": [3]' in (here := command(*track).out)
    assert command(*track, *cluster).out == here

    for name, where in (("counted", []), ("shared", cluster)):
        frames = [f"in/{number}.png" for number in range(40)]
        command("count", *reader, *frames, "--frame-rate", 10, "-o", name, *where)
    assert "enter" in (events := Path("counted/events.csv").read_text())
    assert Path("shared/events.csv").read_text() == events

    def kill_the_held_worker():
        note = Path(f"{hold}.pid")
        wait_until(lambda: note.exists() and note.read_text().endswith("\n"))
        (victim,) = (worker for worker in workers if worker.pid == int(note.read_text()))
        victim.send_signal(signal.SIGSTOP)
        hold.unlink()
        victim.kill()

    expected = detect("in")
    hold.touch()
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_the_held_worker)
        assert detect("in", *cluster)[:2] == expected[:2]
        killing.result()

    for worker in workers:
        worker.kill()
    assert "no workers" in detect("in", *cluster, "--timeout", 1).err


def test_an_absent_scheduler_gets_one_line(detect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        outcome = detect(
            save_image("a.png"), "--scheduler", address, "--timeout", 0.2, "-o", "r.csv"
        )
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert "cannot reach a scheduler" in outcome.err
    assert not Path("r.csv").exists()
