"""What gpuped runs on: versions, processors, and whether each card gives the CPU's answers."""

import platform
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from gpuped.detectors import load_model, shipped_models
from gpuped.detectors.model import Search
from gpuped.devices import Device, get_device
from gpuped.devices.gpu import Gpu
from gpuped.devices.selection import card_count, cupy_backend, has_nvidia_card
from gpuped.devices.threads import get_threads
from gpuped.diagnostics.parity import compare
from gpuped.errors import DeviceError
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths

PACKAGES = (
    *("gpuped", "numpy", "numba", "pillow", "av", "scikit-image", "scikit-learn"),
    *("cupy", "cupy-cuda12x", "cupy-cuda13x", "cucim-cu12", "cucim-cu13", "distributed"),
    *("opencv-python", "opencv-python-headless", "openvino"),
)
ONE_PERSON = (slice(270, 414), slice(84, 164))  # of the first sample


@dataclass(frozen=True)
class DeviceStatus:
    device: str
    description: str
    note: str
    usable: bool


def versions() -> dict[str, str]:
    """Return the versions of Python, of the packages that matter and are there, and of CUDA."""
    found = {"python": platform.python_version()}
    for name in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    try:
        return found | cupy_backend().versions()
    except DeviceError:
        return found


def describe(device: Device) -> str:
    """Name a device's hardware."""
    if isinstance(device, Gpu):
        return device.driver.description
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text() if listing.exists() else "")
    name = model[1] if model else platform.processor() or platform.machine()
    return f"{name}, {get_threads()} thread(s)"


def check_cards() -> list[DeviceStatus]:
    """Check every card, or else say why there is none to check."""
    try:
        return [check_device(f"cuda:{index}") for index in range(card_count())]
    except DeviceError as error:
        found = "an NVIDIA card" if has_nvidia_card() else "no NVIDIA card found"
        return [DeviceStatus("cuda", found, str(error), False)]


def check_device(name: str) -> DeviceStatus:
    """Run each shipped model on a tiny picture, by plain launch and by replay, against the CPU."""
    description = ""
    try:
        device = get_device(name)
        description = describe(device)
        if not device.is_gpu:
            return DeviceStatus(device.name, description, "ready", True)
        picture = as_rgb(sample_paths()[0])[ONE_PERSON]
        wrong = [
            f"{model} ({difference.stage})"
            for model in shipped_models()
            for difference in compare(load_model(model), device, [[picture]], Search(96))
            if difference.unequal
        ]
    except DeviceError as error:
        return DeviceStatus(name, description, str(error), False)
    if wrong:
        return DeviceStatus(
            device.name, description, f"differs from the CPU: {', '.join(wrong)}", False
        )
    return DeviceStatus(
        device.name, description, "matches the CPU, by plain launch and by replay", True
    )
