"""Kernel launches, checked against the kernel's signature. CUDA itself checks almost nothing."""

import math
import operator
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.base import Shape
from gpuped.devices.driver import Launch
from gpuped.devices.source import Constant, KernelSource, Parameter

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_SHARED = 48 << 10


class Kernels:
    """The kernels of one .cu file. Keyword arguments become its compile-time constants."""

    def __init__(self, path: Path, **constants: Constant) -> None:
        self.source = KernelSource(path, constants)

    def launch(
        self,
        name: str,
        grid: Shape,
        block: Shape,
        *args: Any,
        shared: int = 0,
        indirect: bool = False,
    ) -> None:
        """Queue a kernel on the device of its arrays. An empty grid is skipped.

        Scalars are converted to the parameters' types, and None is a null pointer. A kernel
        that follows addresses from a table says `indirect`, or the simulator takes them for strays.
        """
        parameters = self.source.signatures[name].parameters
        if len(args) != len(parameters):
            raise TypeError(f"{name} takes {len(parameters)} arguments, not {len(args)}")
        arguments = tuple(_convert(name, *pair) for pair in zip(parameters, args, strict=True))
        devices = {value.device for value in arguments if isinstance(value, DeviceArray)}
        if len(devices) != 1:
            names = sorted(device.name for device in devices)
            raise TypeError(f"{name} needs its arrays on one device, not on {names}")
        grid, block = _extents(name, grid, MAX_GRID), _extents(name, block, MAX_BLOCK)
        if 0 in grid:
            return
        if not 0 < math.prod(block) <= MAX_THREADS or not 0 <= shared <= MAX_SHARED:
            raise ValueError(f"{name}: CUDA has no block of {block} with {shared} shared bytes")
        devices.pop().submit(
            Launch(self.source, name, grid, block, int(shared), arguments, indirect)
        )


def _extents(kernel: str, shape: Shape, limits: tuple[int, ...]) -> tuple[int, ...]:
    given = shape if isinstance(shape, tuple) else (shape,)
    extents = tuple(map(operator.index, given)) + (1,) * (3 - len(given))
    if not all(0 <= extent <= limit for extent, limit in zip(extents, limits, strict=True)):
        raise ValueError(f"{kernel}: the launch shape {extents} is outside CUDA's {limits}")
    return extents


def _convert(kernel: str, parameter: Parameter, value: Any) -> DeviceArray | np.generic:
    dtype = parameter.dtype
    if parameter.is_pointer:
        if value is None:
            return np.uint64(0)
        if isinstance(value, DeviceArray) and (dtype is None or value.dtype == dtype):
            return value
    elif dtype is not None and dtype.kind == "f":
        if isinstance(value, Real):
            return dtype.type(value)
    elif dtype is not None and isinstance(value, int | np.integer | np.bool_):
        return dtype.type(int(value))  # from a Python int, NumPy refuses what does not fit
    wanted = f"a device array of {dtype}" if parameter.is_pointer else dtype
    given = type(value).__name__ + (f" of {value.dtype}" if hasattr(value, "dtype") else "")
    raise TypeError(f"{kernel}: `{parameter.name}` must be {wanted}, not {given}")
