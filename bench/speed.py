"""Whole detectors, from pixels to boxes: by size, by batch, and by thread."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.frames import patterns
from bench.report import Row
from bench.suite import MIN_HEIGHT, NOT_MEASURED, TURNS, Suite, label, require
from gpuped import Detector
from gpuped.defaults import DEFAULT_MODEL
from gpuped.devices.threads import get_threads, set_threads
from gpuped.diagnostics.profile import stage_seconds
from gpuped.diagnostics.speed import timings

GPU_BATCH_PIXELS = 256 * 640 * 480
CPU_BATCH = 32  # larger ones take long and, with few threads, are no faster


def sizes(suite: Suite) -> Iterator[Row]:
    """One frame at a time on the CPU; on a GPU, batches that are already in its memory."""
    scope = suite.scope
    scenes = {}
    for size in sorted([scope.base, scope.large, *scope.other_sizes]):
        count = min(GPU_BATCH_PIXELS // (size[0] * size[1]), scope.batches[-1])
        scenes[label(size)] = suite.frames.take(size, count if suite.gpu else min(count, 8))
    crowd = suite.frames.crowd(scope.large, suite.detectors[DEFAULT_MODEL][0])
    shifts = range(len(scenes[label(scope.large)]))
    scenes[f"{label(scope.large)}, crowded"] = [np.roll(crowd, 3 * n, axis=1) for n in shifts]
    for name, (cpu, gpu) in suite.detectors.items():
        for scene, frames in scenes.items():
            on_cpu: Row = {}
            on_gpu: Row = {}
            for height in scope.heights:
                on_cpu[f"CPU ms, {height} px"] = 1000 * np.median(
                    _latencies(suite, cpu, frames, height)
                )
                on_gpu[f"GPU frames/s, {height} px"] = _resident_rate(
                    suite, gpu, frames, height, cpu
                )
            yield {"model": name, "frame": scene, **on_cpu, **on_gpu}


def latency(suite: Suite) -> Iterator[Row]:
    """One frame from host memory, over enough calls for a 99th percentile."""
    frames = suite.frames.take(suite.scope.base, 32)
    for name, pair in suite.detectors.items():
        row: Row = {"model": name}
        for side, detector in zip(("CPU", "GPU"), pair, strict=True):
            columns = [f"{side} median, ms", f"{side} 99th percentile, ms"]
            figures = [NOT_MEASURED] * 2
            if detector:
                _warm_and_check(detector, frames[:1], MIN_HEIGHT, pair[0], frames[0])
                calls = 100 if suite.scope.seconds else 1
                seconds = _latencies(suite, detector, frames, MIN_HEIGHT, calls)
                figures = (1000 * np.percentile(seconds, [50, 99])).tolist()
            row |= zip(columns, figures, strict=True)
        yield row


def batches(suite: Suite) -> Iterator[Row]:
    """Frames/s from host memory, from JPEG files and from device memory."""
    frames = suite.frames.take(suite.scope.base, suite.scope.batches[-1])
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{index}.jpg") for index in range(len(frames))]
        for frame, file in zip(frames, files, strict=True):
            Image.fromarray(frame).save(file, quality=90)
        for name, (cpu, gpu) in suite.detectors.items():
            for count in suite.scope.batches:
                on_cpu = cpu if count <= CPU_BATCH or name == DEFAULT_MODEL else None
                row: Row = {"model": name, "batch": count}
                for side, detector in (("CPU", on_cpu), ("GPU", gpu)):
                    for source, images in (("host", frames[:count]), ("files", files[:count])):
                        row[f"{side}, {source}"] = _rate(suite, detector, images, MIN_HEIGHT, cpu)
                row["GPU, device"] = _resident_rate(suite, gpu, frames[:count], MIN_HEIGHT, cpu)
                yield row


def threads(suite: Suite) -> Iterator[Row]:
    """How much faster two threads are than one."""
    usual = get_threads()

    def seconds(count: int, detector: Detector, frames: list[np.ndarray]) -> float:
        set_threads(count)
        call = partial(detector.detect_batch, frames, MIN_HEIGHT)
        return float(np.median(timings(call, suite.scope.seconds / TURNS, least=1)))

    for name, (cpu, _) in suite.detectors.items():
        row: Row = {"model": name}
        for size, count in ((suite.scope.base, 1), (suite.scope.base, 8), (suite.scope.large, 1)):
            frames = suite.frames.take(size, count)
            ratios = [seconds(1, cpu, frames) / seconds(2, cpu, frames) for _ in range(TURNS)]
            row[f"{count} × {label(size)}"] = float(np.median(ratios))
        yield row
    set_threads(usual)


def odd_pictures(suite: Suite) -> Iterator[Row]:
    """The CPU's time on patterns, at a threshold of 0, over its time on a photo."""
    size = suite.scope.base
    images = {"photo": suite.frames.take(size, 1)[0]} | patterns(*size)
    for name, (cpu, _) in suite.detectors.items():
        detect = partial(cpu.detect, min_height=MIN_HEIGHT, threshold=0)
        seconds = suite.race({kind: partial(detect, image) for kind, image in images.items()})
        photo = seconds.pop("photo")
        yield {"model": name, **{kind: spent / photo for kind, spent in seconds.items()}}


def stages(suite: Suite) -> Iterator[Row]:
    """Where a frame's time goes."""
    frames = suite.frames.take(suite.scope.base, suite.scope.batches[-1] if suite.gpu else 4)
    for name, (cpu, gpu) in suite.detectors.items():
        search, _ = cpu.search(MIN_HEIGHT, None, None)
        on_gpu = gpu and stage_seconds(gpu, frames, search)
        for stage, seconds in stage_seconds(cpu, frames, search).items():
            micros = 1e6 * on_gpu.get(stage, 0) if on_gpu else NOT_MEASURED
            yield {"model": name, "stage": stage, "CPU ms": 1000 * seconds, "GPU µs": micros}


def _latencies(
    suite: Suite, detector: Detector, frames: Sequence[np.ndarray], height: int, least: int = 1
) -> np.ndarray:
    supply = cycle(frames)
    return timings(lambda: detector.detect(next(supply), height), suite.scope.seconds, least)


def _resident_rate(
    suite: Suite, gpu: Detector | None, frames: Sequence[np.ndarray], height: int, cpu: Detector
) -> float | str:
    stack = gpu and gpu.device.upload(np.stack(frames))
    return _rate(suite, gpu, stack, height, cpu, frames[-1])


def _rate(
    suite: Suite,
    detector: Detector | None,
    images: Any,
    height: int,
    cpu: Detector,
    last: Any = None,
) -> float | str:
    if not detector:
        return NOT_MEASURED
    _warm_and_check(detector, images, height, cpu, images[-1] if last is None else last)
    seconds = timings(lambda: detector.detect_batch(images, height), suite.scope.seconds, least=1)
    return len(images) / float(np.median(seconds))


def _warm_and_check(detector: Detector, images: Any, height: int, cpu: Detector, last: Any) -> None:
    """Require that a batch's last result is what the CPU finds in that image alone."""
    expected = cpu.detect(last, height)
    # A GPU is checked by plain launch and by replay. For the CPU a few images do.
    for batch in [images] * 2 if detector.device.is_gpu else [images[-get_threads() :]]:
        require(detector.detect_batch(batch, height)[-1] == expected, f"{detector} equals the CPU")
