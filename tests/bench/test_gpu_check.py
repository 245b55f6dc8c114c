"""The whole way from footage to a file through CuPy, and the report that owners of a card make."""

import sys
import time

import numpy as np
import pytest

from bench import gpu_check
from bench.gpu_check import Step
from gpuped.detectors import shipped_models
from tests.footage import crop, records, save_video


@pytest.mark.parametrize(
    "pixel_format", ["yuv420p", pytest.param("yuvj444p", marks=pytest.mark.slow)]
)
def test_the_command_writes_the_cpus_bytes_through_cupy(over_stand_in, tmp_path, pixel_format):
    picture = crop()[: len(crop()) // 2 * 2, : crop().shape[1] // 2 * 2]
    frames = [np.roll(picture, 2 * step, axis=1) for step in range(5)]
    save_video(tmp_path / "a.mp4", frames, pix_fmt=pixel_format)
    for device in ("cpu", "cuda"):
        options = ["--device", device, "--min-height", "96", "-o", f"{device}.jsonl"]
        done = over_stand_in("gpuped", "detect", "a.mp4", *options, folder=tmp_path)
        assert done.returncode == 0, done.stderr
    written = (tmp_path / "cuda.jsonl").read_bytes()
    assert written == (tmp_path / "cpu.jsonl").read_bytes()
    assert [bool(record["xyxy"]) for record in records(written.decode())] == [True] * 5


def test_a_step_that_fails_or_overruns_is_reported_with_its_output():
    def run(code, seconds):
        step = Step("A step", [sys.executable, "-S", "-c", code])
        return gpu_check.run(step, time.monotonic() + seconds)

    failed, stopped = run("print('half'); exit = 1 / 0", 120), run("while True: pass", 0.1)
    text = gpu_check.report({"GPU": "A card"}, [failed, stopped], is_real=True)
    assert "FAILED" in failed.verdict and "out of time" in stopped.verdict
    assert all(words in text for words in ("A card", "half", "ZeroDivisionError", "out of time"))
    assert "stand-in" not in text


def test_every_model_is_compared_and_a_report_from_the_stand_in_says_so():
    steps = gpu_check.checks(is_real=False)
    assert [step.command[-1] for step in steps if "compare" in step.command] == list(
        shipped_models()
    )
    outcomes = [gpu_check.run(step, 0) for step in steps if "sanitizer" in step.title]
    text = gpu_check.report({"GPU": "None"}, outcomes, is_real=False)
    assert "from the stand-in driver. No GPU took part" in text.partition("|")[0]
    assert "skipped: it needs a card" in text
