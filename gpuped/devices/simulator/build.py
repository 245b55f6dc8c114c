"""Compile kernels, and the simulator's own runtime, with g++."""

import platform
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from gpuped.devices.cache import cached_file
from gpuped.devices.source import KernelSource
from gpuped.errors import DeviceError

HERE = Path(__file__).parent
FLAGS = (
    *("-std=c++17", "-fPIC", "-fno-exceptions", "-fno-strict-aliasing", "-ffp-contract=off"),
    "-fno-gnu-unique",  # or libraries would share the __shared__ variables of a template
)
FAST_FLAGS = ("-O1",)
CHECKING_FLAGS = (
    "-Og",  # higher levels may load what the source does not
    "-fsanitize=thread,alignment,bounds-strict,signed-integer-overflow,shift-exponent",
    "-fsanitize=integer-divide-by-zero,float-cast-overflow",
    "--param=tsan-instrument-func-entry-exit=0",
    "--param=tsan-distinguish-volatile=1",
)
_DYNAMIC_SHARED = re.compile(r"extern __shared__ (?:__align__\(\d+\) )?(\w+) (\w+)\[\];")


def missing_tools() -> str | None:
    """Return why the simulator cannot run here, if it cannot."""
    if platform.system() != "Linux" or not shutil.which("g++"):
        return "the simulator needs Linux and g++ 11 or later (on Debian: apt install g++)"
    return None


@cache
def runtime_library() -> Path:
    """Return the scheduler and the checker as one library."""
    # Fortified _longjmp refuses to change stacks, and so does a shadow stack. Hooks that are
    # merged for being alike would lose their caller's address.
    flags = (
        "-O2",
        "-U_FORTIFY_SOURCE",
        "-fcf-protection=none",
        "-fno-ipa-icf",
        "-fno-semantic-interposition",
    )
    return _build('#include "scheduler.cpp"\n#include "checker.cpp"\n', flags)


def kernel_library(source: KernelSource, checking: bool) -> Path:
    """Return a library that exports `sim_NAME` for each kernel."""
    text = _DYNAMIC_SHARED.sub(r"\1* const \2 = (\1*)sim::dynamic_shared;", source.text)
    exports = [
        f"SIM_EXPORT({name}, {kernel.max_threads})" for name, kernel in source.signatures.items()
    ]
    flags = CHECKING_FLAGS if checking else FAST_FLAGS
    return _build("\n".join(['#include "cuda.h"', text, *exports]), flags, runtime_library())


def source_line(library: Path, offset: int) -> str:
    """Return the file and line of the code at an offset into a kernel's library."""
    command = ["addr2line", "--inlines", "--exe", str(library), hex(offset)]
    places = subprocess.run(command, capture_output=True, text=True).stdout
    return ", from ".join(re.findall(r"[^/\n]+/[^/\n]+\.cuh?:\d+", places))


def _build(text: str, flags: tuple[str, ...], *libraries: Path) -> Path:
    def build(draft: Path) -> None:
        # Linked apart, or g++ would add the sanitizers' libraries. With no start files, nothing
        # but __shared__ variables is in .bss.
        unit = draft.with_suffix(".o")
        try:
            _run(*FLAGS, *flags, "-gdwarf-4", "-g1", "-c", "-xc++", "-", "-o", unit, text=text)
            _run(
                "-shared",
                "-nostartfiles",
                "-Wl,-Bsymbolic,-z,defs,--no-as-needed",
                unit,
                *libraries,
                "-o",
                draft,
            )
        finally:
            unit.unlink(missing_ok=True)

    return cached_file(".so", (text, FLAGS, flags, libraries, _toolchain()), build)


@cache
def _toolchain() -> tuple[str, ...]:
    files = sorted([*HERE.glob("*.h"), *HERE.glob("*.cpp")])
    return _run("--version"), platform.machine(), *(path.read_text("utf-8") for path in files)


def _run(*arguments: str | Path, text: str = "") -> str:
    done = subprocess.run(
        ["g++", *arguments], input=text, cwd=HERE, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise DeviceError(f"g++ cannot build for the simulator:\n{done.stderr}")
    return done.stdout
