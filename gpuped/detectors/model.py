"""What every detection method provides, and what it is given for one run."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from gpuped.defaults import DEFAULT_MIN_HEIGHT
from gpuped.detectors.scene import Scene
from gpuped.devices import Array, Device
from gpuped.devices.threads import parallel_map
from gpuped.stages.batch import Batch, Size
from gpuped.stages.rows import Rows

LOWEST_SCORE = -(2**31)
MEMORY_BUDGET = 256 << 20


@dataclass(frozen=True)
class Calibration:
    """Turns an integer score into a confidence: `1 / (1 + exp(−slope · score − offset))`."""

    slope: float = 1e-3
    offset: float = 0.0
    threshold: float = 0.5  # the default least confidence

    def __post_init__(self) -> None:
        if not (0 < self.slope < math.inf and math.isfinite(self.offset)):
            raise ValueError("the calibration needs a positive slope and a finite offset")
        if not 0 <= self.threshold <= 1:
            raise ValueError("the default threshold must lie in [0, 1]")

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        logits = self.slope * scores.astype(np.float64) + self.offset
        return np.exp(-np.logaddexp(0, -logits)).astype(np.float32)

    def least_score(self, threshold: float) -> int:
        """Return a score below which no confidence reaches `threshold`."""
        below = threshold * (1 - 1e-6)  # room for the rounding to float32
        if below <= 0:
            return LOWEST_SCORE
        score = (math.log(below / (1 - below)) - self.offset) / self.slope
        return math.floor(min(max(score, LOWEST_SCORE), -LOWEST_SCORE - 1))


@dataclass(frozen=True)
class Search:
    """Which people to look for: heights in pixels, and the least score worth reporting."""

    min_height: float
    max_height: float | None = None
    min_score: int = LOWEST_SCORE
    scene: Scene | None = None  # boxes outside it are dropped, so a pipeline may skip them

    def heights(self, size: Size) -> tuple[float, float]:
        """Return the least and the greatest height to search for in an image of `size`."""
        least, greatest = self.min_height, self.max_height or math.inf
        if self.scene and self.scene.heights:
            shortest, tallest = self.scene.heights.span(size)
            return max(least, float(shortest)), min(greatest, float(tallest))
        return least, greatest


@dataclass
class Run:
    """One pass of a pipeline over one batch."""

    device: Device
    search: Search
    memory_budget: int = MEMORY_BUDGET  # bytes of working buffers; never changes the boxes
    capacities: dict[str, int] = field(default_factory=dict)  # replace the pipeline's guesses
    trace: dict[str, np.ndarray] | None = None  # a dict here collects every stage's output
    grown: dict[str, int] = field(default_factory=dict)  # least capacities, learnt from overflows
    lists: list[tuple[str, Rows]] = field(default_factory=list)

    def rows(self, name: str, capacity: int, columns: int) -> Rows:
        """Make an empty list that the detector watches for overflow."""
        capacity = max(self.capacities.get(name, capacity), self.grown.get(name, 0))
        rows = Rows(self.device, capacity, columns)
        self.lists.append((name, rows))
        return rows

    @property
    def is_serial(self) -> bool:
        """Whether steps go in order: one stream feeds a GPU, and a trace must be repeatable."""
        return self.device.is_gpu or self.trace is not None

    def each(self, step: Callable[[Any], None], items: Sequence[Any]) -> None:
        """Call `step` with every item: from several threads at once, unless `is_serial`."""
        list((map if self.is_serial else parallel_map)(step, items))

    def complete(self, find: Callable[..., Rows], *inputs: Any) -> np.ndarray:
        """Return the rows of `find(*inputs, self)`, run again while any list overflows."""
        while True:
            self.lists.clear()
            if self.trace:
                self.trace.clear()
            kept = find(*inputs, self)
            lengths = [(name, rows.length(), rows.capacity) for name, rows in self.lists]
            overflows = [(name, length) for name, length, capacity in lengths if length > capacity]
            if not overflows:
                return kept.download()
            grow(self.grown, overflows)

    def note(
        self,
        stage: str,
        output: Array | Rows,
        defined: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        """Record a stage's output when tracing. `defined` cuts away bytes that nothing writes."""
        if self.trace is not None:
            host = output.download() if isinstance(output, Rows) else self.device.download(output)
            new = np.array(defined(host))
            earlier = self.trace.get(stage)
            self.trace[stage] = new if earlier is None else np.concatenate([earlier, new])

    def note_beside(self, rows: Rows, stage: str, output: Array) -> None:
        """Like `note`, for an output that goes row for row with a list, and so has no set order."""

        def in_order(host: np.ndarray) -> np.ndarray:
            return host[np.lexsort(self.device.download(rows.data)[: rows.length()].T)]

        self.note(stage, output, in_order)


def grow(grown: dict[str, int], overflows: Iterable[tuple[str, int]]) -> None:
    """Make room, and some to spare, in each named list for the length that it reached."""
    for name, length in overflows:
        grown[name] = max(grown.get(name, 0), length + length // 2)


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(ABC):
    """A method's weights and its pipeline.

    Fields are arrays, JSON values or further dataclasses; they are what a model file holds.
    `__post_init__` raises `ValueError` for anything that a kernel could not safely follow.
    """

    method: ClassVar[str]
    calibration: Calibration = field(default_factory=Calibration)
    provenance: dict[str, Any] = field(default_factory=dict)  # training data, seed and figures
    min_height: float = DEFAULT_MIN_HEIGHT  # of its default search, unless its scene has heights
    scene: Scene | None = None

    @property
    def part_count(self) -> int:
        """How many body parts each box carries."""
        return 0

    @property
    def stays_on_device(self) -> bool:
        """False if `find` waits for the host midway, and so cannot replay as a graph."""
        return True

    def check_size(self, size: Size, search: Search) -> None:  # noqa: B027
        """Raise `InputError` if this search of an image of this size is past a limit."""

    @abstractmethod
    def working_bytes(self, size: Size, search: Search) -> int:
        """Estimate the buffers that one image needs, once it has passed `check_size`."""

    @abstractmethod
    def find(self, batch: Batch, run: Run) -> Rows:
        """Run the pipeline: return the candidates that survive suppression."""
