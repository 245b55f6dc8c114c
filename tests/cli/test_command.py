"""The command as a whole, and `demo` and `explain`."""

import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image

from gpuped.api.detector import Detector
from gpuped.cli import app
from gpuped.detectors import load_model, shipped_models
from gpuped.detectors.model import Search
from gpuped.detectors.window_pictures import explain
from gpuped.io.images import as_rgb
from tests.footage import PERSON, crop
from tests.pinned import FOLDER

pytest_plugins = "tests.command_fixtures"


def test_help_imports_nothing_heavy():
    line = [sys.executable, "-X", "importtime", "-m", "gpuped", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "detect" in done.stdout
    assert not re.findall(r"\| +(numpy|numba|rich|PIL|av)$", done.stderr, re.MULTILINE)


def test_the_reference_names_every_option():
    page = (Path(__file__).parents[2] / "docs" / "command.md").read_text(encoding="utf-8")
    for name, subcommand in typer.main.get_command(app).commands.items():
        section = page.split(f"\n## gpuped {name}\n")[1].split("\n## ")[0]
        options = {option for param in subcommand.params for option in param.opts if "--" in option}
        assert {option for option in options if option not in section} == set(), name


def test_the_demo_finds_people_and_replaces_no_file(command):
    Path("gpuped-demo.jpg").write_text("mine")
    outcome = command("demo")
    assert outcome.status == 0
    assert outcome.out.count("street-1.jpg") >= 6
    assert "gpuped-demo-2.jpg" in outcome.err
    assert as_rgb("gpuped-demo-2.jpg").shape == (576, 768, 3)
    assert Path("gpuped-demo.jpg").read_text() == "mine"


@pytest.mark.parametrize("model", shipped_models())
def test_explain_saves_a_sheet(model, command):
    Image.fromarray(crop()).save("a.png")
    Image.new("RGB", (1, 1)).save("dot.png")
    for name in ("a", "dot"):
        assert command("explain", f"{name}.png", "-m", model).status == 0
        assert min(as_rgb(f"{name}-{model}.png").shape[:2]) > 1000
    assert "--overwrite" in command("explain", "a.png", "-m", model).err
    assert "is an input" in command("explain", "a.png", "-o", "a.png", "--overwrite").err


def test_the_response_peaks_on_the_person():
    response = explain(load_model("cascade"), crop(), Search(64))["First stage: the candidates"]
    y, x = np.unravel_index(response.sum(axis=2).argmax(), response.shape[:2])
    assert PERSON[0] < x < PERSON[2]
    assert PERSON[1] < y < PERSON[3]


def test_only_the_channels_that_a_model_computes_are_drawn():
    def hot_panels(model):
        return [
            title[:7] for title in explain(load_model(model), crop(), Search(64)) if "HOT" in title
        ]

    assert hot_panels("cascade") == ["Judge 2"]
    assert hot_panels(FOLDER / "version-1/cascade.safetensors") == []


def test_several_gpus_share_a_job_and_agree_with_the_cpu(command, simulator, monkeypatch):
    monkeypatch.setattr("gpuped.jobs.tasks.TASK_IMAGES", 1)
    used, find, together = set(), Detector.detect_batch, threading.Barrier(3, timeout=60)

    def spy(detector, *arguments, **options):
        used.add(detector.device)
        together.wait()  # each card has two lanes, so three tasks at once need both
        return find(detector, *arguments, **options)

    for shift in range(3):
        Image.fromarray(crop()[shift:]).save(f"{shift}.png")
    expected = command("detect", ".", "--min-height", 100, "--device", "cpu")
    monkeypatch.setattr(Detector, "detect_batch", spy)
    outcome = command(
        "detect", ".", "--min-height", 100, "--threads", 1, "-d", "cuda-sim:0,cuda-sim:1"
    )
    assert outcome.out == expected.out
    assert outcome.err.endswith("3 people in 3 frames\n")
    assert len(used) == 2
