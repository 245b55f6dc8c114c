"""The time of each kernel on card 0. Unlike the floors, it needs no simulator.

python -m bench.kernels [--quick]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from bench.frames import Footage
from bench.report import Row, markdown
from bench.suite import QUICK, Scope, label
from gpuped import load
from gpuped.detectors import shipped_models
from gpuped.devices.selection import get_card
from gpuped.diagnostics.profile import operation_seconds, operations_of, stage_of

FRAMES = 64


def kernel_times(frames: Sequence[np.ndarray]) -> Iterator[Row]:
    gpu = get_card(0)
    for name in shipped_models():
        detector = load(name, "cpu")
        search, _ = detector.search(None, None, None)
        operations = operations_of(detector.model, gpu, frames, search)
        totals: dict[tuple[str, str], float] = defaultdict(float)
        for work, seconds in zip(operations, operation_seconds(gpu, operations), strict=True):
            totals[stage_of(work), getattr(work, "kernel", "memset")] += seconds / len(frames)
        for (stage, kernel), seconds in totals.items():
            yield {"model": name, "stage": stage, "kernel": kernel, "µs a frame": 1e6 * seconds}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.kernels", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one tiny frame, to try the script")
    size, count = (QUICK.base, 1) if parser.parse_args().quick else (Scope().base, FRAMES)
    frames = Footage.bundled().street.take(size, count)
    print(f"In a batch of {count} at {label(size)}, at default settings.\n")
    print(markdown(list(kernel_times(frames))))


if __name__ == "__main__":
    main()
