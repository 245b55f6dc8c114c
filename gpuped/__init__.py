"""Find pedestrians in images and video, on NVIDIA GPUs or the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuped.adaptation import adapt
    from gpuped.api import load
    from gpuped.api.detector import Detector
    from gpuped.counting.counter import Counter
    from gpuped.counting.videos import count
    from gpuped.detections import Detections
    from gpuped.errors import GpupedError
    from gpuped.evaluation import evaluate
    from gpuped.jobs.frames import track
    from gpuped.tracking.tracker import Tracker
    from gpuped.training.driver import train
    from gpuped.yuv import Yuv

# Names load on first use, so that `gpuped --help` does not wait for NumPy and Numba.
_HOMES = {
    "Counter": "gpuped.counting.counter",
    "Detections": "gpuped.detections",
    "Detector": "gpuped.api.detector",
    "GpupedError": "gpuped.errors",
    "Tracker": "gpuped.tracking.tracker",
    "Yuv": "gpuped.yuv",
    "adapt": "gpuped.adaptation",
    "count": "gpuped.counting.videos",
    "evaluate": "gpuped.evaluation",
    "load": "gpuped.api",
    "track": "gpuped.jobs.frames",
    "train": "gpuped.training.driver",
}
__all__ = [
    "Counter",
    "Detections",
    "Detector",
    "GpupedError",
    "Tracker",
    "Yuv",
    "adapt",
    "count",
    "evaluate",
    "load",
    "track",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuped' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
