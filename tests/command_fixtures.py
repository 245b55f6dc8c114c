"""Fixtures that run the `gpuped` command in an empty folder."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from gpuped import detectors
from gpuped.cli import main
from gpuped.devices.threads import get_threads, set_threads
from gpuped.io import segments
from tests.footage import REGISTRATION, save_model


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run the command in this process."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def run(*arguments):
        threads = get_threads()
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        set_threads(threads)
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """The options that select `NumberReader`."""
    for method, home in REGISTRATION.items():
        monkeypatch.setitem(detectors.METHODS, method, home)
    return ["--model", str(save_model(tmp_path / "reader.safetensors")), "--device", "cpu"]


@pytest.fixture
def detect(command, reader):
    """Run `gpuped detect` in this process, with `NumberReader`."""
    return lambda *arguments: command("detect", *reader, *arguments)


@pytest.fixture
def short_segments(monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_FRAMES", 20)


@pytest.fixture
def spawn():
    """Start `python -m MODULE ...` where it can import the tests. It ends with the test."""
    started = []

    def start(module, *arguments, **options):
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        line = [sys.executable, "-m", module, *map(str, arguments)]
        # A shell's background job ignores Ctrl-C, and children inherit that; a handler they do not.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        started.append(subprocess.Popen(line, env=environment, **options))
        signal.signal(signal.SIGINT, before)
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
