"""What users call: a detector, and the way from their images to its boxes."""

from os import PathLike

from gpuped.api.detector import Detector
from gpuped.defaults import DEFAULT_MODEL
from gpuped.detectors import load_model


def load(
    model: str | PathLike[str] = DEFAULT_MODEL,
    device: str = "auto",
    *,
    memory_budget: int | None = None,
) -> Detector:
    """Return a detector.

    Parameters
    ----------
    model : str or path
        A shipped name, or a model file.
    device : {"auto", "cpu", "cuda", "cuda:N", "cuda-sim"}
        "auto" takes the first usable GPU, or else the CPU.
    memory_budget : int, optional
        About how many bytes of working buffers to use; the boxes do not depend on it.
    """
    return Detector(load_model(model), device, memory_budget)
