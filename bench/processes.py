"""Start-up time and peak memory of the whole command, on the CPU."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from PIL import Image

from bench.footage import Cost, run_command
from bench.report import Row
from bench.suite import NOT_MEASURED, Suite, label
from gpuped.samples import sample_paths


def start(suite: Suite) -> Iterator[Row]:
    """`gpuped detect` on one photo, with an empty cache of compiled code and with a full one."""
    yield {
        "command": "--help",
        "CPU, cached, s": min(run_command("--help").seconds for _ in range(3)),
    }
    for model in suite.detectors:
        row: Row = {"command": f"detect --model {model}"}
        for side, device in (("CPU", "cpu"), ("GPU", suite.gpu and suite.gpu.name)):
            row[f"{side}, cached, s"] = row[f"{side}, first ever, s"] = NOT_MEASURED
            if device and suite.scope.cold_start:
                with (
                    tempfile.TemporaryDirectory() as cache,
                    mock.patch.dict(os.environ, GPUPED_CACHE_DIR=cache),
                ):
                    first, *later = (
                        _detect(sample_paths()[0], model, device).seconds for _ in range(3)
                    )
                row[f"{side}, first ever, s"], row[f"{side}, cached, s"] = first, min(later)
        yield row


def memory(suite: Suite) -> Iterator[Row]:
    """`gpuped detect` on one large JPEG, at the default settings."""
    rows: dict[str, Row] = {model: {"model": model} for model in suite.detectors}
    with tempfile.TemporaryDirectory() as scratch:
        photo = Path(scratch, "photo.jpg")
        for size in suite.scope.huge:
            Image.fromarray(suite.frames.take(size, 1)[0]).save(photo, quality=90)
            for model, row in rows.items():
                cost = _detect(photo, model, "cpu")
                row |= {f"{label(size)}, MB": cost.megabytes, f"{label(size)}, s": cost.seconds}
    yield from rows.values()


def _detect(photo: Path, model: str, device: str) -> Cost:
    return run_command("detect", str(photo), "--model", model, "--device", device)
