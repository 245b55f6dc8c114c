"""The least time that each kernel could take, and how far from it the kernel is.

The floor is the larger of two times: the bytes that must move, over the memory's bandwidth, and the
operations that must be done, over the rate at which the card issues them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from bench.operations import OPERATIONS
from bench.report import Row
from bench.suite import MIN_HEIGHT, NOT_MEASURED, Suite
from gpuped.devices.array import DeviceArray
from gpuped.devices.driver import Copy, Launch, Operation
from gpuped.devices.gpu import Gpu
from gpuped.devices.kernels import Kernels
from gpuped.devices.selection import is_card
from gpuped.devices.simulator import Simulator, execution
from gpuped.diagnostics.profile import operation_seconds, operations_of, stage_of

CHAINS = 8
KERNELS = Kernels(Path(__file__).with_name("ceilings.cu"), CHAINS=CHAINS)
TIMED_FRAMES = 64


class Ceilings(NamedTuple):
    bytes_per_second: float
    operations_per_second: float


# Assumed where there is no card to measure: an H100 SXM's 132 multiprocessors, each issuing 128
# operations a cycle at 1.98 GHz.
H100 = Ceilings(3.35e12, 132 * 128 * 1.98e9)


def floors(suite: Suite) -> Iterator[Row]:
    """Per frame. A kernel that several models use is listed under the first."""
    frames = suite.frames.take(suite.scope.base, min(TIMED_FRAMES, suite.scope.batches[-1]))
    ceilings = measure_ceilings(suite.gpu) if suite.gpu else H100
    simulator = Gpu("cuda-sim", Simulator())
    listed: set[str] = set()
    for model, (cpu, _) in suite.detectors.items():
        search, _ = cpu.search(MIN_HEIGHT, None, None)
        needs: dict[str, Counter[str]] = defaultdict(Counter)
        for operation in operations_of(cpu.model, simulator, frames[:1], search):
            if isinstance(operation, Launch) and _name(operation) not in listed:
                needs[_name(operation)].update(need(operation))
            else:
                execution.execute(operation, False, ())
        listed |= needs.keys()
        measured: dict[str, float] = defaultdict(float)
        if suite.gpu:
            operations = operations_of(cpu.model, suite.gpu, frames, search)
            for operation, seconds in zip(
                operations, operation_seconds(suite.gpu, operations), strict=True
            ):
                measured[_name(operation)] += seconds / len(frames)
        for name, total in needs.items():
            times = {
                "bytes": total["bytes"] / ceilings.bytes_per_second,
                "operations": total["operations"] / ceilings.operations_per_second,
            }
            floor = max(times.values())
            yield {
                "model": model,
                "kernel": name,
                "kB": total["bytes"] / 1e3,
                "k operations": total["operations"] / 1e3,
                "floor, ns": 1e9 * floor,
                "bound by": max(times, key=times.__getitem__),
                "GPU ns": 1e9 * measured[name] if suite.gpu else NOT_MEASURED,
                "× floor": measured[name] / floor if suite.gpu and floor else NOT_MEASURED,
            }


def need(launch: Launch) -> dict[str, float]:
    """Run a launch under the simulator's checker, and count what it needs.

    Each byte counts once if it is read and once if it is written. Weights do not count, since a
    whole batch shares them.
    """
    names = [parameter.name for parameter in launch.source.signatures[launch.kernel].parameters]
    arguments = dict(zip(names, launch.arguments, strict=True))
    arrays = {name: value for name, value in arguments.items() if isinstance(value, DeviceArray)}
    flags = {name: execution.contents(array)[1] for name, array in arrays.items()}
    for of_array in flags.values():
        of_array[:] = execution.WRITTEN
    accessed = dict(zip(names, execution.run_kernel(launch, checking=True), strict=True))

    values = {
        name: int(value) for name, value in arguments.items() if isinstance(value, np.integer)
    }
    visits, nbytes = {}, 0
    for name, array in arrays.items():
        values[name] = int((flags[name] != execution.WRITTEN).sum()) // array.dtype.itemsize
        visits[name] = accessed[name] // array.dtype.itemsize
        if array not in array.device.residents.values():
            nbytes += sum(
                int(np.count_nonzero(flags[name] & use))
                for use in (execution.LOADED, execution.STORED)
            )
    kernel = SimpleNamespace(**values, visits=SimpleNamespace(**visits))
    return {"bytes": nbytes, "operations": OPERATIONS[_name(launch)](kernel)}


def measure_ceilings(gpu: Gpu) -> Ceilings:
    """Time a large copy, counting bytes read and written, and a kernel that only computes."""
    nbytes, blocks, steps = (1 << 29, 1 << 13, 1 << 10) if is_card(gpu) else (1 << 16, 1, 16)
    copy = Copy(gpu.empty(nbytes, np.uint8), gpu.zeros(nbytes, np.uint8))
    out = gpu.empty(blocks * 256, np.uint32)
    arguments = (np.uint32(2654435761), np.int32(steps), out)
    spin = Launch(KERNELS.source, "spin", (blocks, 1, 1), (256, 1, 1), 0, arguments, False)
    copying, spinning = operation_seconds(gpu, [copy, spin])
    return Ceilings(2 * nbytes / copying, 2 * CHAINS * steps * out.size / spinning)


def _name(operation: Operation) -> str:
    return f"{stage_of(operation)}.{getattr(operation, 'kernel', '')}"
