"""The models on a GPU, at default settings. With no GPU these sections have no rows."""

import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.report import Row
from bench.suite import Suite, label, require
from gpuped import Detector
from gpuped.diagnostics.speed import timings

BATCH_PIXELS = 256 * 640 * 480
LATENCY_CALLS = 100  # enough for a 99th percentile


def latency(suite: Suite) -> Iterator[Row]:
    """One frame from host memory."""
    for name, cpu, gpu in _pairs(suite):
        frames = suite.footage.street.take(suite.scope.base, 32)
        _warm_and_check(gpu, frames[:1], cpu, frames[0])
        call = partial(_detect_next, gpu, cycle(frames))
        seconds = timings(call, suite.scope.seconds, LATENCY_CALLS if suite.scope.seconds else 1)
        median, worst = 1000 * np.percentile(seconds, [50, 99])
        yield {"Detector": name, "Median, ms": median, "99th percentile, ms": worst}


def batches(suite: Suite) -> Iterator[Row]:
    """Frames/s from host memory, from JPEG files and from the card's memory."""
    if not suite.gpu:
        return
    frames = suite.footage.street.take(suite.scope.base, suite.scope.batches[-1])
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{index}.jpg") for index in range(len(frames))]
        for frame, file in zip(frames, files, strict=True):
            Image.fromarray(frame).save(file, quality=90)
        for name, cpu, gpu in _pairs(suite):
            for count in suite.scope.batches:
                yield {
                    "Detector": name,
                    "Batch": count,
                    "From the host": _rate(suite, gpu, frames[:count], cpu, frames[count - 1]),
                    "From files": _rate(suite, gpu, files[:count], cpu, files[count - 1]),
                    "On the card": _resident_rate(suite, gpu, frames[:count], cpu),
                    "On the card, streamed": _streamed_rate(suite, gpu, frames[:count]),
                }


def sizes(suite: Suite) -> Iterator[Row]:
    """Frames/s in batches that are already in the card's memory."""
    if not suite.gpu:
        return
    scope, street, crowd = suite.scope, suite.footage.street, suite.footage.crowd
    scenes = [("street", street, size) for size in sorted([*scope.other_sizes, scope.large])]
    scenes += [("crowd", crowd, size) for size in (scope.base, scope.large)]
    for scene, footage, size in scenes:
        frames = footage.take(size, min(BATCH_PIXELS // (size[0] * size[1]), scope.batches[-1]))
        rates = {name: _resident_rate(suite, gpu, frames, cpu) for name, cpu, gpu in _pairs(suite)}
        yield {"Frames": f"{label(size)} {scene}", **rates}


def _pairs(suite: Suite) -> Iterator[tuple[str, Detector, Detector]]:
    return ((name, cpu, gpu) for name, (cpu, gpu) in suite.detectors.items() if gpu)


def _detect_next(detector: Detector, frames: Iterator[np.ndarray]) -> None:
    detector.detect(next(frames))


def _resident_rate(
    suite: Suite, gpu: Detector, frames: Sequence[np.ndarray], cpu: Detector
) -> float:
    return _rate(suite, gpu, gpu.device.upload(np.stack(frames)), cpu, frames[-1])


def _streamed_rate(suite: Suite, gpu: Detector, frames: Sequence[np.ndarray]) -> float:
    """Submit each batch before the last one's results are taken."""
    images = gpu.device.upload(np.stack(frames))
    pending = deque([gpu.submit(images)])

    def turn() -> None:
        pending.append(gpu.submit(images))
        pending.popleft().result()

    seconds = timings(turn, suite.scope.seconds, least=1)
    pending.pop().result()
    return len(frames) / float(np.mean(seconds))


def _rate(suite: Suite, gpu: Detector, images: Any, cpu: Detector, last: Any) -> float:
    _warm_and_check(gpu, images, cpu, last)
    seconds = timings(partial(gpu.detect_batch, images), suite.scope.seconds, least=1)
    return len(images) / float(np.median(seconds))


def _warm_and_check(gpu: Detector, images: Any, cpu: Detector, last: Any) -> None:
    """Require that a batch's last result is what the CPU finds in that image alone."""
    expected = cpu.detect(last)
    for how in ("launch", "replay"):
        require(gpu.detect_batch(images)[-1] == expected, f"{gpu} equals the CPU by {how}")
