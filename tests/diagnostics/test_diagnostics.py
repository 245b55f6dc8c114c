"""`gpuped compare`, `gpuped info` and `gpuped bench`."""

import json
import sys

import pytest

from gpuped.detectors import shipped_models
from gpuped.devices import selection
from gpuped.devices.simulator import SimulatedStream
from gpuped.diagnostics import machine
from gpuped.io.drawing import save_picture
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from gpuped.stages.suppression import cuda as suppression

pytest_plugins = "tests.command_fixtures"
pytestmark = pytest.mark.usefixtures("simulator")


@pytest.fixture
def picture(tmp_path):
    save_picture(as_rgb(sample_paths()[0])[machine.ONE_PERSON], tmp_path / "person.png")
    return tmp_path / "person.png"


@pytest.fixture
def faulty_suppression(monkeypatch):
    """On a GPU, no box overlaps another."""
    suppress = suppression.suppress
    monkeypatch.setattr(
        suppression, "suppress", lambda *args: suppress(*args[:3], (1024,) * 3, *args[4:])
    )


def table(text):
    return {
        line.split("  ")[1].strip(): line.split()[-3:]
        for line in text.splitlines()
        if "   " in line.strip()
    }


def test_compare_without_a_gpu_uses_the_simulator_and_says_so(command, picture, monkeypatch):
    monkeypatch.setattr(selection, "_automatic", lambda _: selection.CPU)
    status, out, err = command("compare", picture)
    assert status == 0
    assert "no usable GPU" in err and "simulator" in err and "reduced" in err
    for stage in ("pyramid", "convolution", "proposals", "result, by graph replay"):
        values, unequal, _ = table(out)[stage]
        assert values != "0" == unequal


def test_compare_names_the_first_stage_that_differs(command, picture, faulty_suppression):
    status, out, err = command("compare", picture, "--device", "cuda-sim")
    assert status == 1
    assert table(out)["boxes"][1] == "0" != table(out)["proposals"][1]
    assert "first in: proposals" in err


def test_compare_notices_a_fault_in_replay_alone(command, picture, monkeypatch):
    monkeypatch.setattr(SimulatedStream, "capture", lambda _, operations: operations[:-1])
    status, _, err = command("compare", picture, "--model", "cascade", "--device", "cuda-sim")
    assert status == 1
    assert "first in: result, by graph replay" in err


def test_info_lists_models_and_says_why_there_is_no_gpu(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    status, out, _ = command("info", "--json")
    report = json.loads(out)
    assert status == 0
    assert list(report["model_bytes"]) == shipped_models()
    assert "CuPy is not installed" in report["devices"][1]["note"]
    assert "numba" in command("info").out


def test_info_checks_a_card_against_the_cpu(command, request, monkeypatch):
    monkeypatch.setattr(machine, "shipped_models", lambda: ["cascade"])
    status, out, _ = command("info", "--device", "cuda-sim", "--json")
    assert status == 0 and "by replay" in out
    request.getfixturevalue("faulty_suppression")
    status, out, _ = command("info", "--device", "cuda-sim", "--json")
    assert status == 1 and "cascade (proposals)" in out


def test_bench_reports_cpu_gpu_and_their_ratio(command, picture, simulator, monkeypatch):
    monkeypatch.setattr(selection, "_automatic", lambda _: simulator)
    quick = (picture, "--batch", 2, "--seconds", 0, "--min-height", 100)
    status, out, err = command("bench", *quick)
    assert status == 0 and "say nothing about a GPU" in err
    assert out.split("\n")[2].split() == ["cpu", "cuda-sim", "speed-up"]
    for result in json.loads(command("bench", *quick, "--json").out)["results"]:
        assert 0 < result["median_ms"] <= result["p99_ms"]
        assert result["frames_per_second"] > 0 and result["peak_memory_mb"] > 0
        assert all(result["stage_ms"][stage] > 0 for stage in ("pyramid", "convolution"))


def test_bench_times_nothing_that_is_wrong(command, picture, faulty_suppression):
    status, out, err = command("bench", picture, "--device", "cuda-sim")
    assert (status, out) == (1, "")
    assert "differs from the CPU" in err


@pytest.mark.parametrize("name", ["compare", "bench"])
def test_a_missing_source_is_named(command, name):
    status, _, err = command(name, "absent.jpg")
    assert status == 1 and "absent.jpg" in err
