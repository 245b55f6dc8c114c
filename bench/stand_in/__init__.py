"""A stand-in for NVIDIA's driver, under which the real CuPy wheel runs with no card.

    python -m bench.stand_in pytest -m card
    python -m bench.stand_in gpuped detect photo.jpg --device cuda

CuPy 14.3 reaches CUDA through tables of C functions that `cuda.bindings` exports. `install` points
their entries at `calls.py`, which acts on the `Machine` of `machine.py`. The real NVRTC compiles
each kernel, and gpuped's simulator runs it, on streams that put work off until something waits for
it. CuPy's own kernels, such as its arithmetic, cannot run. Times under it say nothing about a GPU.
"""

import ctypes
import sys
from importlib import metadata

from bench.stand_in.machine import MACHINE, NAME
from gpuped.devices import selection
from gpuped.devices.wheels import installed_wheels
from gpuped.errors import DeviceError

__all__ = ["MACHINE", "NAME", "check_cupy", "install", "is_installed"]

OLDEST_CUPY = (14, 3)  # earlier ones are linked to the driver directly


def install():
    """Put the stand-in behind CuPy, which must not have been imported yet."""
    if is_installed():
        return
    if "cupy" in sys.modules:
        raise DeviceError("the stand-in driver must be installed before CuPy is imported")
    check_cupy()
    from cuda.bindings import cydriver, cyruntime

    from bench.stand_in.calls import CALLS

    repoint = ctypes.pythonapi.PyCapsule_SetPointer
    repoint.argtypes = ctypes.py_object, ctypes.c_void_p
    entries = cydriver.__pyx_capi__ | cyruntime.__pyx_capi__
    for name, function in CALLS.items():
        repoint(entries[name], function)

    backend = selection.cupy_backend()
    backend.cached_code = MACHINE.noting_sources(backend.cached_code)
    selection.has_nvidia_card = lambda: True
    MACHINE.is_installed = True


def check_cupy():
    versions = [metadata.version(wheel).split(".")[:2] for wheel in installed_wheels()]
    if not any(tuple(map(int, version)) >= OLDEST_CUPY for version in versions):
        raise DeviceError("the stand-in driver needs CuPy 14.3 or later")


def is_installed():
    return MACHINE.is_installed
