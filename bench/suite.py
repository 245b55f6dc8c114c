"""What every section of the speed suite works with."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.frames import Frames
from gpuped import Detector
from gpuped.detectors import load_model, shipped_models
from gpuped.devices.gpu import Gpu
from gpuped.stages.batch import Size

NOT_MEASURED = "not measured"
MIN_HEIGHT = 100  # unless a table says otherwise
TURNS = 3  # the fewest for each side of a ratio


@dataclass(frozen=True)
class Scope:
    """How much to measure. Sizes are height and width."""

    base: Size = (480, 640)
    large: Size = (1080, 1920)
    other_sizes: tuple[Size, ...] = ((240, 320), (2160, 3840))
    huge: tuple[Size, ...] = ((2160, 3840), (8660, 11548))  # for memory
    heights: tuple[int, ...] = (100, 64, 50)
    batches: tuple[int, ...] = (1, 4, 32, 256)
    rows: int = 2000  # of features, for the forest and the SVM
    seconds: float = 0.3  # the least for each timing
    cold_start: bool = True


QUICK = Scope((144, 96), (160, 128), (), ((160, 128),), (100,), (1, 2), 100, 0, False)


@dataclass(frozen=True)
class Suite:
    scope: Scope
    frames: Frames
    gpu: Gpu | None
    onnx: str | None = None

    @cached_property
    def detectors(self) -> dict[str, tuple[Detector, Detector | None]]:
        """Each shipped model on the CPU, compiled already, and on the GPU."""
        pairs = {}
        for name in shipped_models():
            cpu = Detector(load_model(name), "cpu")
            cpu.detect(self.frames.take(self.scope.base, 1)[0], MIN_HEIGHT, threshold=0)
            pairs[name] = cpu, Detector(cpu.model, self.gpu) if self.gpu else None
        return pairs

    def race(self, calls: Mapping[str, Callable[[], object]]) -> dict[str, float]:
        """Return each call's median seconds. They take turns, so that noise falls on all alike."""
        spent: dict[str, list[float]] = {name: [] for name in calls}
        start = time.perf_counter()
        for turn in range(10_000):
            if turn >= TURNS and time.perf_counter() - start > self.scope.seconds * len(calls):
                break
            for name, call in calls.items():
                before = time.perf_counter()
                call()
                spent[name].append(time.perf_counter() - before)
        return {name: float(np.median(seconds)) for name, seconds in spent.items()}


def require(condition: object, what: str) -> None:
    """Stop the run: a wrong result has no speed."""
    if not condition:
        raise SystemExit(f"check failed: {what}")


def label(size: Size) -> str:
    return f"{size[1]}×{size[0]}"
