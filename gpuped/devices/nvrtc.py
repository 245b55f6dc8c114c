"""Compile CUDA source with NVRTC, which needs no card and no driver.

`cupy.RawKernel` is not used: it flushes denormals, which the CPU twins do not.
"""

from dataclasses import dataclass
from pathlib import Path

from cupy.cuda import nvrtc

from gpuped.devices.cache import cached_file, contents
from gpuped.devices.source import KernelSource
from gpuped.devices.wheels import install_advice
from gpuped.errors import DeviceError

OLDEST_ARCHITECTURE = 61  # the first with byte dot products
OPTIONS = (
    "--std=c++17",
    "--fmad=false",
    "--device-as-default-execution-space",
    "--ptxas-options=-v",
    "--diag-suppress=177",  # constants that a file does not use
)


@dataclass(frozen=True)
class Target:
    """Machine code runs on later cards of its own major version. For newer ones, the driver
    finishes compiling PTX."""

    architecture: int
    is_ptx: bool = False


@dataclass(frozen=True)
class Compiled:
    cubin: bytes
    ptx: bytes
    log: str  # has each kernel's registers, shared memory and spills


def compile_source(source: KernelSource, architecture: int) -> Compiled:
    """Compile for one compute capability, such as 90."""
    program = nvrtc.createProgram(source.text, source.path.name, (), ())
    options = [*OPTIONS, f"--gpu-architecture=sm_{architecture}"]
    if nvrtc.getVersion() >= (12, 9):  # a hit in the driver's own cache leaves the log empty
        options.append("--no-cache")
    try:
        nvrtc.compileProgram(program, options)
        return Compiled(
            nvrtc.getCUBIN(program), nvrtc.getPTX(program), nvrtc.getProgramLog(program)
        )
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program)
        raise DeviceError(f"NVRTC cannot compile {source.path}: {error}\n{log}") from None
    finally:
        nvrtc.destroyProgram(program)


def target_for(architecture: int) -> Target:
    """Choose the code for a card of one compute capability, or raise `DeviceError`."""
    if architecture < OLDEST_ARCHITECTURE:
        raise DeviceError(
            f"the card is too old: it has compute capability {architecture / 10}, "
            f"and gpuped needs {OLDEST_ARCHITECTURE / 10}"
        )
    older = [known for known in nvrtc.getSupportedArchs() if known <= architecture]
    if not older:
        raise DeviceError(
            f"this CUDA has dropped cards of compute capability {architecture / 10}; "
            + install_advice("cuda12")
        )
    return Target(max(older), is_ptx=max(older) // 10 != architecture // 10)


def cached_code(source: KernelSource, target: Target) -> bytes:
    """Return what the driver loads, from the disk if it was compiled before."""

    def build(draft: Path) -> None:
        compiled = compile_source(source, target.architecture)
        # CuPy drops the last byte of both, which is a zero.
        draft.write_bytes((compiled.ptx if target.is_ptx else compiled.cubin) + b"\0")

    recipe = (source.text, target.architecture, OPTIONS, nvrtc.getVersion())
    return contents(cached_file(".ptx" if target.is_ptx else ".cubin", recipe, build))
