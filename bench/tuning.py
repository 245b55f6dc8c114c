"""Where the models' time goes, and which pictures slow them. These tables are not in the docs."""

from collections.abc import Iterator
from functools import partial

from bench.frames import patterns
from bench.report import Row
from bench.suite import Suite
from gpuped.diagnostics.profile import stage_seconds


def stages(suite: Suite) -> Iterator[Row]:
    """A frame's time in each stage: on one CPU thread, and in a GPU's kernels over a batch."""
    count = suite.scope.batches[-1] if suite.gpu else suite.scope.frames
    frames = suite.footage.street.take(suite.scope.base, count)
    for name, (cpu, gpu) in suite.detectors.items():
        search, _ = cpu.search(None, None, None)
        on_gpu = gpu and stage_seconds(gpu, frames, search)
        for stage, seconds in stage_seconds(cpu, frames, search).items():
            row: Row = {"model": name, "stage": stage, "CPU ms": 1000 * seconds}
            yield row | ({"GPU µs": 1e6 * on_gpu.get(stage, 0)} if on_gpu else {})


def odd_pictures(suite: Suite) -> Iterator[Row]:
    """The CPU's time on patterns, at a threshold of 0, over its time on a photo."""
    size = suite.scope.base
    images = {"photo": suite.footage.street.take(size, 1)[0]} | patterns(*size)
    for name, (cpu, _) in suite.detectors.items():
        detect = partial(cpu.detect, threshold=0)
        seconds = suite.race({kind: partial(detect, image) for kind, image in images.items()})
        photo = seconds.pop("photo")
        yield {"model": name, **{kind: spent / photo for kind, spent in seconds.items()}}
