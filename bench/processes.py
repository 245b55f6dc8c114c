"""The time and the peak memory of the whole command, start-up included."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unittest import mock

import numpy as np
from PIL import Image

from bench.frames import save_video
from bench.report import Row
from bench.suite import Suite, label, require
from gpuped.samples import sample_paths

JOB_SIZE = (240, 320)
LONGER = 10  # times a short job


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak


def run_command(*arguments: str) -> Cost:
    # A child's peak counts the memory of the process that started it, so a small one does that.
    starter = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss)"
    )
    line = [sys.executable, "-c", starter, sys.executable, "-m", "gpuped", *arguments]
    seconds, cpu_seconds, peak = map(float, subprocess.check_output(line).split())
    return Cost(seconds, cpu_seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def start(suite: Suite) -> Iterator[Row]:
    """`gpuped detect` on one photo, with an empty cache of compiled code and with a full one."""
    devices = {"": "cpu"} | ({" on the GPU": suite.gpu.name} if suite.gpu else {})
    for model in suite.detectors:
        row: Row = {"Detector": model}
        for where, device in devices.items():
            with tempfile.TemporaryDirectory() as cache:
                empty_cache = {"GPUPED_CACHE_DIR": cache} if suite.scope.cold_start else {}
                with mock.patch.dict(os.environ, empty_cache):
                    first, *later = (
                        _detect(sample_paths()[0], "--model", model, "--device", device).seconds
                        for _ in range(1 + suite.scope.turns)
                    )
            row |= {f"First run{where}, s": first, f"Later runs{where}, s": median(later)}
        yield row


def memory(suite: Suite) -> Iterator[Row]:
    """`gpuped detect` on one JPEG of each size, on the CPU."""
    rows: dict[str, Row] = {model: {"Detector": model} for model in suite.detectors}
    with tempfile.TemporaryDirectory() as scratch:
        photo = Path(scratch, "photo.jpg")
        for size in (suite.scope.base, *suite.scope.huge):
            Image.fromarray(suite.footage.street.take(size, 1)[0]).save(photo, quality=90)
            for model, row in rows.items():
                row[label(size)] = _detect(photo, "--model", model, "--device", "cpu").megabytes
    yield from rows.values()


def long_jobs(suite: Suite) -> Iterator[Row]:
    """The default model on a video and on a folder of images, and on ten times as much."""
    picture = suite.footage.street.take(JOB_SIZE, 1)[0]
    frames = [np.roll(picture, shift, axis=1) for shift in range(0, JOB_SIZE[1], 2)]  # a pan
    for count in (suite.scope.job, LONGER * suite.scope.job):
        with tempfile.TemporaryDirectory() as scratch:
            video, folder, output = (Path(scratch, name) for name in ("a.mp4", "a", "a.jsonl"))
            save_video(video, islice(cycle(frames), count))
            folder.mkdir()
            for index, frame in enumerate(islice(cycle(frames), count)):
                Image.fromarray(frame).save(folder / f"{index}.jpg")
            row: Row = {"Frames": count}
            for title, source in (("A video", video), ("JPEG files", folder)):
                cost = _detect(source, "--device", "cpu", "--output", str(output), "--overwrite")
                require(output.read_text().count("\n") == count, f"{title} gives {count} records")
                row |= {f"{title}, s": cost.seconds, f"{title}, MB": cost.megabytes}
            yield row


def _detect(source: Path, *options: str) -> Cost:
    return run_command("detect", str(source), *options)
