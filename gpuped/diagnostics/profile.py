"""Where a detector's time goes."""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from types import FrameType

import numpy as np

from gpuped.api.detector import Detector
from gpuped.detectors.model import Model, Run, Search
from gpuped.devices.driver import Copy, Launch, Operation
from gpuped.devices.gpu import Gpu
from gpuped.devices.threads import get_threads, set_threads
from gpuped.stages.batch import Batch
from gpuped.stages.rows import Rows

OTHER = "other"
REPEATS = 3
PROFILED_BYTES = 2 << 30  # of working buffers
PROFILED_ON_CPU = 4  # images


class Tap(Gpu):
    """A GPU that keeps its work, and with it every buffer, so that the work can be done again."""

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu.name, gpu.driver)
        self.operations: list[Operation] = []

    def submit(self, operation: Operation) -> None:
        super().submit(operation)
        if not isinstance(operation, Copy):
            self.operations.append(operation)


def operations_of(
    model: Model, gpu: Gpu, images: Sequence[np.ndarray], search: Search
) -> list[Operation]:
    """Run a batch; return its launches and memsets, ready to be submitted again."""
    tap = Tap(gpu)

    def find(batch: Batch, run: Run) -> Rows:
        tap.operations.clear()  # of a pass that overflowed
        return model.find(batch, run)

    Run(tap, search, PROFILED_BYTES).complete(find, Batch.pack(images, tap))
    return tap.operations


def operation_seconds(gpu: Gpu, operations: Sequence[Operation]) -> list[float]:
    """Time each operation between two events, queued back to back; take the median of a few."""
    driver, stream, passes = gpu.driver, gpu.driver.current_stream(), []
    for _ in range(REPEATS):
        events = [stream.mark(timed=True)]
        for operation in operations:
            stream.submit(operation)
            events.append(stream.mark(timed=True))
        driver.wait(events[-1])
        passes.append([driver.seconds_between(*pair) for pair in pairwise(events)])
    return np.median(passes, axis=0).tolist()


def stage_of(operation: Operation) -> str:
    return operation.source.path.parent.name if isinstance(operation, Launch) else OTHER


def stage_seconds(
    detector: Detector, images: Sequence[np.ndarray], search: Search
) -> dict[str, float]:
    """Return each stage's seconds per image: in kernels on a GPU, and on one thread of the CPU."""
    device = detector.device
    totals: dict[str, float] = defaultdict(float)
    if isinstance(device, Gpu):
        each = max(detector.model.working_bytes(image.shape[:2], search) for image in images)
        images = images[: max(PROFILED_BYTES // max(each, 1), 1)]
        operations = operations_of(detector.model, device, images, search)
        for operation, seconds in zip(
            operations, operation_seconds(device, operations), strict=True
        ):
            totals[stage_of(operation)] += seconds
    else:
        images = images[:PROFILED_ON_CPU]
        _profile_cpu(detector, images, search, totals)
    totals[OTHER] = totals.pop(OTHER, 0)  # last
    return {stage: seconds / len(images) for stage, seconds in totals.items()}


def _profile_cpu(
    detector: Detector, images: Sequence[np.ndarray], search: Search, totals: dict[str, float]
) -> None:
    """Charge the time to the innermost stage package that is running."""
    running, last = [OTHER], time.perf_counter()

    def follow(frame: FrameType, event: str, _: object) -> None:
        nonlocal last
        package = frame.f_globals.get("__package__") or ""
        if event in ("call", "return") and package.startswith("gpuped.stages."):
            now = time.perf_counter()
            totals[running[-1]] += now - last
            last = now
            if event == "call":
                running.append(package.rpartition(".")[2])
            else:
                running.pop()

    threads, previous = get_threads(), sys.getprofile()
    set_threads(1)
    sys.setprofile(follow)
    try:
        detector.candidates(images, search)
    finally:
        sys.setprofile(previous)
        totals[OTHER] += time.perf_counter() - last
        set_threads(threads)
