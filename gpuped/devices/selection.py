"""Devices by name, and why one cannot be used."""

import logging
import os
import re
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.devices.base import Device
from gpuped.devices.cpu import CPU
from gpuped.devices.gpu import Gpu
from gpuped.devices.strided import Strided
from gpuped.devices.wheels import install_advice
from gpuped.errors import DeviceError

SIMULATED_CARDS = 2
ANY_CARD = ("auto", "cuda")  # names that do not say which

logger = logging.getLogger("gpuped")
_cuda_process: int | None = None  # the one that started CUDA
_gpus: dict[str, Gpu] = {}  # one object for each name, so that devices compare by identity


def get_device(name: str | Device = "auto") -> Device:
    """Return a device.

    Parameters
    ----------
    name : {"auto", "cpu", "cuda", "cuda:N", "cuda-sim", "cuda-sim:N"}
        "auto" is the first card that works, or else the CPU. No other name falls back.
    """
    if isinstance(name, Device):
        return name
    if name in ("auto", "cpu"):
        return _automatic(os.getpid()) if name == "auto" else CPU
    match = re.fullmatch(r"(cuda|cuda-sim)(?::([0-9]{1,4}))?", str(name))
    if not match:
        raise DeviceError(f"unknown device {name!r}; use auto, cpu, cuda, cuda:N or cuda-sim")
    try:
        return (get_card if match[1] == "cuda" else _simulated_card)(int(match[2] or 0))
    except DeviceError as error:
        raise DeviceError(f"cannot use {name}: {error}") from None


def card_count() -> int:
    """Return how many CUDA cards there are; raise `DeviceError` if CUDA cannot start."""
    global _cuda_process
    if _cuda_process not in (None, os.getpid()):
        raise DeviceError('CUDA does not survive a fork; start workers with the "spawn" method')
    count = cupy_backend().card_count()
    _cuda_process = os.getpid()
    return count


def get_card(index: int) -> Gpu:
    """Return a CUDA card that has shown that it runs kernels."""
    name = f"cuda:{index}"
    if name not in _gpus or _cuda_process != os.getpid():
        if index >= (count := card_count()):
            raise DeviceError(f"CUDA shows {count} card(s), numbered from 0")
        _gpus.setdefault(name, _probed(Gpu(name, cupy_backend().Cuda(index))))
    return _gpus[name]


def nth_device(name: str, turn: int) -> str:
    """Return the device for one of a machine's workers, given a name in `ANY_CARD`.

    Workers take the cards in turn, and pass over those that do not work.
    """
    with suppress(DeviceError):
        count = card_count()
        for step in range(count):
            with suppress(DeviceError):
                return get_card((turn + step) % count).name
    return name  # which will say what is wrong


def is_card(device: Device) -> bool:
    """Return whether a device is real hardware, whose arrays CuPy can work on."""
    return device.name.startswith("cuda:")


def cupy_backend() -> Any:
    """Return `gpuped.devices.cuda`; raise `DeviceError` if CuPy or NVRTC is missing."""
    try:
        nvrtc = import_module("cupy").cuda.nvrtc
    except (ImportError, AttributeError, OSError, RuntimeError) as error:  # as two wheels leave it
        state = "is not installed" if getattr(error, "name", "") == "cupy" else "does not load"
        raise DeviceError(f"CuPy {state}; {install_advice()}") from None
    try:
        nvrtc.getVersion()
    except RuntimeError:
        raise DeviceError(f"NVRTC, CUDA's compiler, is not installed; {install_advice()}") from None
    return import_module("gpuped.devices.cuda")


def has_nvidia_card() -> bool:
    """Return whether the machine shows a sign of an NVIDIA card, with or without a driver."""
    if os.name == "nt":
        return Path(os.environ["SYSTEMROOT"], "System32", "nvcuda.dll").exists()
    if Path("/dev/nvidiactl").exists() or Path("/usr/lib/wsl/lib/libcuda.so.1").exists():
        return True
    return any(
        (slot / "vendor").read_text().startswith("0x10de")
        and (slot / "class").read_text().startswith("0x03")  # a display or 3D controller
        for slot in Path("/sys/bus/pci/devices").glob("*")
    )


@cache
def _automatic(process: int) -> Device:
    if not has_nvidia_card():  # spares the import of CuPy
        return CPU
    reason = "CUDA shows no card"
    try:
        for index in range(card_count()):
            try:
                return get_card(index)
            except DeviceError as error:
                reason = str(error)
    except DeviceError as error:
        reason = str(error)
    logger.warning("Using the CPU, not this machine's NVIDIA card: %s", reason)
    return CPU


def _simulated_card(index: int) -> Gpu:
    from gpuped.devices.simulator import Simulator

    if index >= SIMULATED_CARDS:
        raise DeviceError(f"the simulator has {SIMULATED_CARDS} cards, numbered from 0")
    name = f"cuda-sim:{index}" if index else "cuda-sim"
    return _gpus.get(name) or _gpus.setdefault(name, Gpu(name, Simulator()))


def _probed(gpu: Gpu) -> Gpu:
    """Reverse a few numbers. CuPy's objects can be made even where no kernel would run."""
    numbers = gpu.upload(np.arange(4, dtype=np.uint8))
    backwards = Strided(gpu, numbers.memory, (4,), numbers.dtype, 3, (-1,))
    if gpu.download(backwards.packed()).tolist() != [3, 2, 1, 0]:
        raise DeviceError(f"{gpu.name} gave a wrong answer to a trial kernel")
    return gpu
