"""Find pedestrians in images and video, on NVIDIA GPUs or the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuped.detections import Detections
    from gpuped.detectors import load
    from gpuped.detectors.detector import Detector
    from gpuped.errors import GpupedError

# Names load on first use, so that `gpuped --help` does not wait for NumPy and Numba.
_HOMES = {
    "Detections": "gpuped.detections",
    "Detector": "gpuped.detectors.detector",
    "GpupedError": "gpuped.errors",
    "load": "gpuped.detectors",
}
__all__ = ["Detections", "Detector", "GpupedError", "load"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuped' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
