"""Simulated memory, and what each operation does to it."""

import ctypes
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.driver import Copy, Launch, Operation
from gpuped.devices.simulator import build
from gpuped.devices.source import KernelSource
from gpuped.errors import DeviceError

GARBAGE = 0xCD
WRITTEN, LOADED, STORED = 1, 2, 4  # as in runtime.h


class Memory:
    """Bytes that start as garbage, each with flags that say what has happened to it."""

    def __init__(self, nbytes: int) -> None:
        padded = np.full(nbytes + 256, GARBAGE, np.uint8)
        start = -padded.ctypes.data % 256
        self.bytes = padded[start : start + nbytes]
        self.flags = np.zeros(nbytes, np.uint8)
        self.ptr = padded.ctypes.data + start


class _Kernel(ctypes.Structure):
    _fields_ = (
        ("call", ctypes.c_void_p),
        ("max_threads", ctypes.c_int),
        ("library", ctypes.c_void_p),
    )


class _Request(ctypes.Structure):
    _fields_ = (
        ("kernel", ctypes.POINTER(_Kernel)),
        ("arguments", ctypes.c_char_p),
        ("regions", ctypes.c_void_p),
        ("region_count", ctypes.c_long),
        ("dynamic_bytes", ctypes.c_long),
        ("checking", ctypes.c_long),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
    )


def execute(operation: Operation, checking: bool, allocations: Iterable[Memory]) -> None:
    """Do an operation now. Only one thread may be in here at a time."""
    if isinstance(operation, Launch):
        run_kernel(operation, checking, allocations)
        return
    if not isinstance(operation, Copy):
        target, flags = contents(operation.target)
        target[:], flags[:] = 0, WRITTEN | STORED
        return
    target, source = _bytes(operation.target), _bytes(operation.source)
    if len(source) != len(target):
        raise DeviceError(f"a copy of {len(source)} bytes goes to an array of {len(target)}")
    target[:] = source
    if isinstance(operation.target, DeviceArray):
        origin = operation.source
        history = contents(origin)[1] if isinstance(origin, DeviceArray) else WRITTEN
        contents(operation.target)[1][:] = history


def contents(array: DeviceArray) -> tuple[np.ndarray, np.ndarray]:
    """Return an array's bytes and their flags."""
    span = slice(array.offset, array.offset + array.nbytes)
    return array.memory.bytes[span], array.memory.flags[span]


def _bytes(array: DeviceArray | np.ndarray) -> np.ndarray:
    return np.frombuffer(array, np.uint8) if isinstance(array, np.ndarray) else contents(array)[0]


def run_kernel(launch: Launch, checking: bool, allocations: Iterable[Memory] = ()) -> np.ndarray:
    """Run a launch. When checking, return how many bytes it accessed through each argument."""
    path, library = _load(launch.source, checking)
    kernel = _Kernel.in_dll(library, f"sim_{launch.kernel}")
    parameters = launch.source.signatures[launch.kernel].parameters
    words, regions = b"", []
    accessed = np.zeros(len(parameters), np.int64)
    for index, (parameter, value) in enumerate(zip(parameters, launch.arguments, strict=True)):
        if isinstance(value, DeviceArray):
            flags = value.memory.flags.ctypes.data + value.offset
            tally = accessed[index:].ctypes.data
            regions.append((value.address, value.nbytes, flags, parameter.is_const, tally))
            value = np.uint64(value.address)
        words += value.tobytes().ljust(8, b"\0")
    if launch.indirect:
        regions += [(m.ptr, len(m.bytes), m.flags.ctypes.data, True, 0) for m in allocations]
    # Writable regions come first, so that an array passed both ways is checked for races.
    table = np.array(sorted(regions, key=lambda region: region[3]), np.int64)
    request = _Request(
        ctypes.pointer(kernel),
        words,
        table.ctypes.data,
        len(table),
        launch.shared,
        checking,
        launch.grid,
        launch.block,
    )
    code = ctypes.c_void_p()
    if failure := library.sim_launch(ctypes.byref(request), ctypes.byref(code)):
        place = code.value and build.source_line(path, code.value - 1 - kernel.library)
        raise DeviceError(
            f"{launch.kernel}: {failure.decode()}" + (f", at {place}" if place else "")
        )
    return accessed


@cache
def _load(source: KernelSource, checking: bool) -> tuple[Path, ctypes.CDLL]:
    path = build.kernel_library(source, checking)
    library = ctypes.CDLL(str(path))
    library.sim_launch.restype = ctypes.c_char_p
    return path, library
