"""The least time that each kernel could take, and how far from it the kernel is.

The floor is the larger of two times: the bytes that must move, over the memory's bandwidth, and the
operations that must be done, over the rate at which the card issues them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from bench.operations import OPERATIONS
from bench.report import Row
from bench.suite import Suite
from gpuped.devices.array import DeviceArray
from gpuped.devices.driver import Copy, Launch, Operation
from gpuped.devices.gpu import Gpu
from gpuped.devices.kernels import Kernels
from gpuped.devices.selection import is_card
from gpuped.devices.simulator import Simulator, execution
from gpuped.devices.simulator.build import missing_tools
from gpuped.devices.strided import Strided
from gpuped.diagnostics.profile import Tap, operation_seconds, operations_of, stage_of
from gpuped.stages.haar import haar_features
from gpuped.stages.hot import gradient_magnitude, hot_histograms
from gpuped.stages.pixels.cuda import pack_deep, pack_rgb
from gpuped.stages.pixels.rasters import Stack, raster_table
from gpuped.stages.pyramid import pyramid_level
from gpuped.stages.superpixels import SHRINK, shrink_map, superpixels

CHAINS = 8
KERNELS = Kernels(Path(__file__).with_name("ceilings.cu"), CHAINS=CHAINS)
TIMED_FRAMES = 64

Frames = Sequence[np.ndarray]
Job = Callable[[Gpu, Frames], list[Operation]]


class Ceilings(NamedTuple):
    bytes_per_second: float
    operations_per_second: float


# Assumed where there is no card to measure: an H100 SXM's 132 multiprocessors, each issuing 128
# operations a cycle at 1.98 GHz.
H100 = Ceilings(3.35e12, 132 * 128 * 1.98e9)


def floors(suite: Suite) -> Iterator[Row]:
    """Per frame. A kernel that several jobs launch in the same way is listed under the first."""
    if reason := missing_tools():
        yield {"model": f"skipped: {reason}"}
        return
    frames = suite.footage.street.take(suite.scope.base, min(TIMED_FRAMES, suite.scope.batches[-1]))
    ceilings = measure_ceilings(suite.gpu) if suite.gpu else H100
    simulator, listed = Gpu("cuda-sim", Simulator()), set[object]()
    for title, job, timed in _jobs(suite, frames):
        needs = new_needs(job(simulator, frames[:1]), listed)
        measured: dict[str, float] = defaultdict(float)
        if suite.gpu:
            operations = job(suite.gpu, timed)
            for operation, seconds in zip(
                operations, operation_seconds(suite.gpu, operations), strict=True
            ):
                measured[_name(operation)] += seconds / len(timed)
        for name, total in needs.items():
            times = {
                "bytes": total["bytes"] / ceilings.bytes_per_second,
                "operations": total["operations"] / ceilings.operations_per_second,
            }
            floor = max(times.values())
            row: Row = {
                "model": title,
                "kernel": name,
                "kB": total["bytes"] / 1e3,
                "k operations": total["operations"] / 1e3,
                "floor, ns": 1e9 * floor,
                "bound by": max(times, key=times.__getitem__),
            }
            if suite.gpu and floor:
                row |= {"GPU ns": 1e9 * measured[name], "× floor": measured[name] / floor}
            yield row


def _jobs(suite: Suite, frames: Frames) -> Iterator[tuple[str, Job, Frames]]:
    """Yield each job's title, the job, and the frames to time it on."""
    for name in sorted(suite.detectors, key="fused".__eq__):  # last, as it is made of the others
        cpu, _ = suite.detectors[name]
        search, _ = cpu.search(None, None, None)
        yield name, partial(operations_of, cpu.model, search=search), frames
    yield "none (one call)", lone_operations, frames[:1]


def lone_operations(gpu: Gpu, frames: Frames) -> list[Operation]:
    """Return the work of the kernels that are in no model's pipeline, on the first frame."""
    tap, frame = Tap(gpu), frames[0]
    image = tap.upload(frame)
    grey = pyramid_level(image, 1)
    gradient_magnitude(grey)
    hot_histograms(grey)
    haar_features(grey, kind="edge-x", height=8, width=4)
    superpixels(image)
    shrink_map(tap.zeros(grey.shape, np.int32), 1, SHRINK)
    Strided.of(image)[::-1].packed()
    floats, sizes = tap.upload(frame / np.float32(255)), [frame.shape[:2]]
    of_bytes, of_floats = (raster_table([Stack.of(Strided.of(each))]) for each in (image, floats))
    pack_rgb(None, tap.upload(of_bytes), sizes)
    pack_deep(tap.upload(of_floats), floats.dtype, sizes)
    return [*tap.operations, Copy(tap.empty(floats.shape, floats.dtype), floats)]  # keeps it alive


def new_needs(operations: list[Operation], listed: set[object]) -> dict[str, Counter[str]]:
    """Run simulated work again, and add up the needs of each kernel that is not yet listed."""
    shapes = defaultdict(list)
    for launch in operations:
        if isinstance(launch, Launch):
            sizes = (getattr(value, "shape", ()) or value for value in launch.arguments)
            shapes[_name(launch)].append((launch.grid, *sizes))
    keys = {name: (name, *launches) for name, launches in shapes.items()}
    needs = {name: Counter[str]() for name, key in keys.items() if key not in listed}
    listed.update(keys.values())
    for operation in operations:
        if isinstance(operation, Launch) and _name(operation) in needs:
            needs[_name(operation)].update(need(operation))
        else:
            execution.execute(operation, False, ())
    return needs


def need(launch: Launch) -> dict[str, float]:
    """Run a launch under the simulator's checker, and count what it needs.

    Each byte counts once if it is read and once if it is written. Weights do not count, since a
    whole batch shares them.
    """
    names = [parameter.name for parameter in launch.source.signatures[launch.kernel].parameters]
    arguments = dict(zip(names, launch.arguments, strict=True))
    arrays = {name: value for name, value in arguments.items() if isinstance(value, DeviceArray)}
    flags = {name: execution.contents(array)[1] for name, array in arrays.items()}
    card: Any = next(iter(arrays.values())).device.driver
    given = {array.memory for array in arrays.values()}
    others = set(card.allocations) - given if launch.indirect else set()
    for of_array in (*flags.values(), *(memory.flags for memory in others)):
        of_array[:] = execution.WRITTEN
    accessed = dict(zip(names, execution.run_kernel(launch, True, others), strict=True))

    values = {
        name: int(value)
        for name, value in arguments.items()
        if isinstance(value, np.integer | np.bool_)
    }
    visits = {}
    nbytes = sum(int(np.count_nonzero(memory.flags & execution.LOADED)) for memory in others)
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
