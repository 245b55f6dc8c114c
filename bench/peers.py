"""Other detectors and segmenters, timed turn about with gpuped's on the same frames and threads."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

from bench.report import Row
from bench.suite import MIN_HEIGHT, Suite, label
from gpuped.devices.threads import get_threads

Peer = Callable[[np.ndarray], Callable[[], object]]
"""Takes a frame, does whatever is left out of its time, and returns the call to time."""

HOG, FELZENSZWALB = "OpenCV HOG", "scikit-image felzenszwalb"
ONNX_SIDE = 640  # where the network's input has no fixed size


def peers(suite: Suite) -> Iterator[Row]:
    entrants: dict[str, Peer] = {
        name: partial(partial, cpu.detect, min_height=MIN_HEIGHT)
        for name, (cpu, _) in suite.detectors.items()
    }
    makers: dict[str, Callable[[], Peer]] = {HOG: _hog, FELZENSZWALB: _felzenszwalb}
    if suite.onnx:
        for provider in ("CPU", "CUDA") if suite.gpu else ("CPU",):
            makers[f"{Path(suite.onnx).name}, {provider}"] = partial(_onnx, suite.onnx, provider)
    skipped = {}
    for name, make in makers.items():
        try:
            entrants[name] = make()
        except ImportError as error:
            skipped[name] = f"skipped: {error.name} is not installed"
    rows: dict[str, Row] = {name: {"detector": name} for name in (*entrants, *skipped)}
    for size in (suite.scope.base, suite.scope.large):
        frames = suite.frames.take(size, 3)
        calls = {name: cycle([peer(frame) for frame in frames]) for name, peer in entrants.items()}
        seconds = suite.race({name: partial(_next_call, supply) for name, supply in calls.items()})
        for name, row in rows.items():
            row[f"{label(size)}, ms"] = skipped.get(name) or 1000 * seconds[name]
            if name in seconds and HOG in seconds:
                row[f"{label(size)}, × HOG"] = seconds[HOG] / seconds[name]
            if name == "rrr":
                row[f"{label(size)}, × felzenszwalb"] = seconds[FELZENSZWALB] / seconds[name]
    yield from rows.values()


def _next_call(calls: Iterator[Callable[[], object]]) -> None:
    next(calls)()


def _hog() -> Peer:
    import cv2

    from bench.hog import Hog

    if not hasattr(cv2, "HOGDescriptor"):  # which OpenCV 5's main wheel lacks
        raise ImportError(name="opencv-python<5")
    cv2.setNumThreads(get_threads())
    return partial(partial, Hog().detect, min_height=MIN_HEIGHT)


def _felzenszwalb() -> Peer:
    from skimage.segmentation import felzenszwalb

    return partial(partial, felzenszwalb, scale=300)


def _onnx(path: str, provider: str) -> Peer:
    """The network alone, on one (1, 3, H, W) image: no resizing, decoding or suppression."""
    import onnxruntime

    if f"{provider}ExecutionProvider" not in onnxruntime.get_available_providers():
        raise ImportError(name="onnxruntime-gpu")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = get_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # others' turns come next
    session = onnxruntime.InferenceSession(path, options, [f"{provider}ExecutionProvider"])
    first, *others = session.get_inputs()
    if others or len(first.shape) != 4 or first.shape[1] != 3 or first.type != "tensor(float)":
        raise SystemExit(f"{path} must take one (N, 3, H, W) float32 input")
    height, width = (side if isinstance(side, int) else ONNX_SIDE for side in first.shape[2:])

    def prepare(frame: np.ndarray) -> Callable[[], object]:
        pixels = np.asarray(Image.fromarray(frame).resize((width, height)), np.float32) / 255
        call = partial(session.run, None, {first.name: pixels.transpose(2, 0, 1)[None].copy()})
        call()
        return call

    return prepare
