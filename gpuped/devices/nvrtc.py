"""Compile CUDA source with NVRTC, which needs no card and no driver.

`cupy.RawKernel` is not used: it flushes denormals, which the CPU twins do not.
"""

from dataclasses import dataclass

from cupy.cuda import nvrtc

from gpuped.devices.cache import cached_file
from gpuped.devices.source import KernelSource
from gpuped.errors import DeviceError

OPTIONS = (
    "--std=c++17",
    "--fmad=false",
    "--device-as-default-execution-space",
    "--ptxas-options=-v",
    "--diag-suppress=177",  # constants that a file does not use
)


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


def cached_cubin(source: KernelSource, architecture: int) -> bytes:
    """Return the machine code, from the disk if it was compiled before."""
    recipe = (source.text, architecture, OPTIONS, nvrtc.getVersion())
    path = cached_file(
        ".cubin",
        recipe,
        lambda draft: draft.write_bytes(compile_source(source, architecture).cubin),
    )
    return path.read_bytes()
