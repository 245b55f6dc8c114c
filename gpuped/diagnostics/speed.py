"""Throughput, latency and memory of a detector."""

import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from gpuped.api.detector import Detector
from gpuped.diagnostics.machine import describe
from gpuped.diagnostics.profile import stage_seconds
from gpuped.errors import DeviceError, InputError

CHECKED_FRAMES = 4
MAX_BATCH_BYTES = 4 << 30


@dataclass(frozen=True)
class Speed:
    device: str
    hardware: str
    frames_per_second: float  # in batches, from host memory
    median_ms: float  # of one frame at a time
    p99_ms: float
    latency_samples: int
    peak_memory_mb: float  # of working buffers for a batch, on the device
    stage_ms: dict[str, float]  # per frame


def timings(call: Callable[[], object], seconds: float, least: int = 3) -> np.ndarray:
    """Return how long each call took, calling at least `least` times and for about `seconds`."""
    ticks = [time.perf_counter()]
    while len(ticks) <= least or ticks[-1] - ticks[0] < seconds:
        call()
        ticks.append(time.perf_counter())
    return np.diff(ticks)


def check_against_cpu(
    detector: Detector, frames: Sequence[np.ndarray], min_height: float | None
) -> None:
    """Refuse to time a detector whose batches differ from the CPU's single frames."""
    frames, reference = frames[:CHECKED_FRAMES], Detector(detector.model, "cpu")
    expected = [reference.detect(frame, min_height) for frame in frames]
    if detector.detect_batch(frames, min_height) != expected:
        raise DeviceError(f"{detector.device.name} differs from the CPU; run gpuped compare")


def measure(
    detector: Detector,
    frames: Sequence[np.ndarray],
    batch: int,
    min_height: float | None,
    seconds: float,
) -> Speed:
    """Check a detector, warm it, and time batches and then single frames for `seconds` each."""
    if batch * max(frame.nbytes for frame in frames) > MAX_BATCH_BYTES:
        raise InputError(f"a batch of {batch} such frames is over 4 GiB; use a smaller --batch")
    check_against_cpu(detector, frames, min_height)
    images = [
        frame.copy() for frame in islice(cycle(frames), batch)
    ]  # repeats share no cache lines
    peak = _peak_bytes(detector, images, min_height)
    detector.detect_batch(images, min_height)  # a GPU makes its graph on the second pass
    batches = timings(lambda: detector.detect_batch(images, min_height), seconds, least=1)

    singles = cycle(frames)
    if detector.device.is_gpu:
        for frame in {frame.shape: frame for frame in frames}.values():
            for _ in range(2):
                detector.detect(frame, min_height)
    latencies = 1000 * timings(lambda: detector.detect(next(singles), min_height), seconds)

    search, _ = detector.search(min_height, None, None)
    stages = stage_seconds(detector, images, search)
    return Speed(
        device=detector.device.name,
        hardware=describe(detector.device),
        frames_per_second=batch / float(np.median(batches)),
        median_ms=float(np.median(latencies)),
        p99_ms=float(np.percentile(latencies, 99)),
        latency_samples=len(latencies),
        peak_memory_mb=peak / 1e6,
        stage_ms={stage: 1000 * spent for stage, spent in stages.items()},
    )


def _peak_bytes(detector: Detector, images: Sequence[np.ndarray], min_height: float | None) -> int:
    tracemalloc.start()  # which sees NumPy's and Numba's arrays
    try:
        detector.detect_batch(images, min_height)
        return (
            detector.workspace.nbytes if detector.workspace else tracemalloc.get_traced_memory()[1]
        )
    finally:
        tracemalloc.stop()
