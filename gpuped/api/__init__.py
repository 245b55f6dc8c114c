"""What users call: a detector, and the way from their images to its boxes."""

from os import PathLike

from gpuped.api.detector import Detector
from gpuped.api.scenes import Places, limited
from gpuped.defaults import DEFAULT_MODEL
from gpuped.detectors import load_model


def load(
    model: str | PathLike[str] = DEFAULT_MODEL,
    device: str = "auto",
    *,
    memory_budget: int | None = None,
    ignore: Places = (),
    scene: bool = True,
    full_search: bool = False,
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
    ignore : polygon, path, or a list of them
        People who stand in these places are left out. A polygon is a list of (x, y) corners in
        pixels, and a path names a LabelMe file.
    scene : bool
        False sets aside the scene that a camera's model has learned.
    full_search : bool
        A camera's model skips the frames of a video that have not changed. True searches them all.
    """
    return Detector(limited(load_model(model), ignore, scene), device, memory_budget, full_search)
