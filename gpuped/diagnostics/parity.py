"""Compare a GPU's output with the CPU's, stage by stage."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpuped.api.detector import Detector
from gpuped.detectors.model import Model, Run, Search
from gpuped.devices import CPU, Device
from gpuped.stages.batch import Batch

LAUNCHED, REPLAYED = "result, by plain launch", "result, by graph replay"


@dataclass
class Difference:
    """How one stage's output on a GPU differs from the CPU's."""

    stage: str
    values: int = 0  # on the CPU
    unequal: int = 0  # all of them, if the two outputs differ in shape
    largest: float = 0  # infinite, if they differ in shape

    def add(self, expected: np.ndarray, actual: np.ndarray) -> None:
        self.values += expected.size
        if expected.shape != actual.shape:
            self.unequal += max(expected.size, actual.size, 1)
            self.largest = np.inf
        elif (unequal := expected != actual).any():
            self.unequal += int(unequal.sum())
            gaps = np.abs(expected[unequal].astype(np.float64) - actual[unequal])
            self.largest = max(self.largest, float(np.nan_to_num(gaps, nan=np.inf).max()))


def compare(
    model: Model, gpu: Device, batches: Iterable[Sequence[np.ndarray]], search: Search
) -> list[Difference]:
    """Run batches of RGB images on both devices. Return each stage's total, in pipeline order."""
    differences: dict[str, Difference] = {}
    for images in batches:
        for stage, expected, actual in _outputs(model, gpu, images, search):
            differences.setdefault(stage, Difference(stage)).add(expected, actual)
    return sorted(differences.values(), key=lambda found: found.stage in (LAUNCHED, REPLAYED))


def _outputs(
    model: Model, gpu: Device, images: Sequence[np.ndarray], search: Search
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    result = np.concatenate(Detector(model, CPU).candidates(images, search))
    expected, actual = (_trace(model, device, images, search) for device in (CPU, gpu))
    for stage in expected | actual:
        yield stage, expected.get(stage, np.empty(0)), actual.get(stage, np.empty(0))
    detector = Detector(model, gpu)
    for way in (LAUNCHED, REPLAYED) if model.stays_on_device else (LAUNCHED,):
        yield way, result, np.concatenate(detector.candidates(images, search))


def _trace(
    model: Model, device: Device, images: Sequence[np.ndarray], search: Search
) -> dict[str, np.ndarray]:
    trace: dict[str, np.ndarray] = {}
    Run(device, search, trace=trace).complete(model.find, Batch.pack(images, device))
    return trace
