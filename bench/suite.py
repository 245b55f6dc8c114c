"""What every section of the speed suite works with."""

import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bench.frames import Footage
from gpuped import Detector
from gpuped.detectors import load_model, shipped_models
from gpuped.devices.gpu import Gpu
from gpuped.stages.batch import Size

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Scope:
    """How much to measure. Sizes are height and width."""

    base: Size = (480, 640)
    large: Size = (1080, 1920)
    other_sizes: tuple[Size, ...] = ((240, 320), (2160, 3840))  # for a card
    huge: tuple[Size, ...] = ((2160, 3840), (6000, 8000))  # for memory
    frames: int = 12  # of the base size, in a turn; a quarter as many large ones
    video_frames: int = 300
    job: int = 500  # frames or files in a short job
    batches: tuple[int, ...] = (1, 4, 32, 256)
    rows: int = 2000  # of features, for the forest and the SVM
    turns: int = 3  # the fewest for each contender
    seconds: float = 0.7  # the least for each timing
    cold_start: bool = True


QUICK = Scope(
    base=(144, 96),
    large=(160, 128),
    other_sizes=(),
    huge=((160, 128),),
    frames=4,
    video_frames=3,
    job=2,
    batches=(1, 2),
    rows=100,
    turns=1,
    seconds=0,
    cold_start=False,
)


@dataclass(frozen=True)
class Suite:
    scope: Scope
    footage: Footage
    gpu: Gpu | None = None
    rivals: Mapping[str, Any] = field(default_factory=dict)
    camera: tuple[Path, Path] | None = None  # a camera's model, and its video

    @cached_property
    def detectors(self) -> dict[str, tuple[Detector, Detector | None]]:
        """Each shipped model on the CPU, compiled already, and on the GPU."""
        pairs = {}
        for name in shipped_models():
            cpu = Detector(load_model(name), "cpu")
            cpu.detect(self.footage.street.take(self.scope.base, 1)[0], threshold=0)
            pairs[name] = cpu, Detector(cpu.model, self.gpu) if self.gpu else None
        return pairs

    def race(self, calls: Mapping[Name, Callable[[], object]]) -> dict[Name, float]:
        """Return each call's median seconds. They take turns, so that noise falls on all alike.

        A slow call drops out once it has had its turns and its time. A first turn may include
        compiling, which the median leaves out.
        """
        spent: dict[Name, list[float]] = {name: [] for name in calls}
        while running := [
            name
            for name, seconds in spent.items()
            if len(seconds) < self.scope.turns or len(seconds) * min(seconds) < self.scope.seconds
        ]:
            for name in running:
                before = time.perf_counter()
                calls[name]()
                spent[name].append(time.perf_counter() - before)
        return {name: float(np.median(seconds)) for name, seconds in spent.items()}


def require(condition: object, what: str) -> None:
    """Stop the run: a wrong result has no speed."""
    if not condition:
        raise SystemExit(f"check failed: {what}")


def label(size: Size) -> str:
    return f"{size[1]}×{size[0]}"
