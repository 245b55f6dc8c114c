"""The time of each kernel on a GPU. Unlike the floors, it needs no simulator."""

from collections import defaultdict
from collections.abc import Iterator

from bench.report import Row
from bench.suite import MIN_HEIGHT, NOT_MEASURED, Suite
from gpuped.diagnostics.profile import operation_seconds, operations_of, stage_of

FRAMES = 64


def kernels(suite: Suite) -> Iterator[Row]:
    """Per frame, in one batch."""
    frames = suite.frames.take(suite.scope.base, min(FRAMES, suite.scope.batches[-1]))
    for name, (cpu, _) in suite.detectors.items():
        if not suite.gpu:
            yield {"model": name, "GPU µs": NOT_MEASURED}
            continue
        search, _ = cpu.search(MIN_HEIGHT, None, None)
        operations = operations_of(cpu.model, suite.gpu, frames, search)
        totals: dict[tuple[str, str], float] = defaultdict(float)
        for work, seconds in zip(operations, operation_seconds(suite.gpu, operations), strict=True):
            totals[stage_of(work), getattr(work, "kernel", "memset")] += seconds / len(frames)
        for (stage, kernel), seconds in totals.items():
            yield {"model": name, "stage": stage, "kernel": kernel, "GPU µs": 1e6 * seconds}
