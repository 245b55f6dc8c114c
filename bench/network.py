"""Intel's person-detection-0200 under OpenVINO, the rival to beat, behind gpuped's interface.

It sees any picture squeezed to 256×256, so a large frame is also shown to it in tiles.
"""

import math
import sys
from collections.abc import Iterable
from functools import cache
from itertools import product
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import cv2
import numpy as np

from gpuped import Detections
from gpuped.devices.threads import get_threads, parallel_map
from gpuped.io.images import as_rgb

SIDE = 256  # of the network's input
THRESHOLD = 0.5
TILE = 736  # the longest side of a tile, in pixels; docs/benchmarks.md says why
OVERLAP = 128  # pixels that neighbouring tiles share
MARGIN = 0.01  # of a tile's side: a box this near an inner edge is cut by it
MERGE_IOU = 0.45  # as in the network's own suppression


class Network:
    """It uses as many threads as gpuped does at the time of each call.

    Parameters
    ----------
    path : Path
        The .xml file, with the .bin beside it.
    tile : int or None
        The longest side of a tile. With None it sees only whole frames.
    """

    def __init__(self, path: Path, tile: int | None = TILE) -> None:
        self.path, self.tile = path, tile

    def detect(self, image: Any, **search: Any) -> Detections:
        return self.detect_batch([image], **search)[0]

    def detect_batch(
        self, images: Iterable[Any], min_height: float | None = None, threshold: float = THRESHOLD
    ) -> list[Detections]:
        """Find people. It ignores `min_height`: dropping its short boxes makes it worse."""
        frames = [as_rgb(image) for image in images]
        sizes = [frame.shape[:2] for frame in frames]
        views = [np.array([(0, 0, *size[::-1]), *self.tiles(size)]) for size in sizes]
        crops = [
            frame[top:bottom, left:right]
            for frame, of_frame in zip(frames, views, strict=True)
            for left, top, right, bottom in of_frame
        ]
        outputs = iter(self._infer(crops))
        return [merge(each, [next(outputs) for _ in each], threshold) for each in views]

    def tiles(self, size: tuple[int, ...]) -> list[tuple[int, int, int, int]]:
        """Return the corners of a frame's tiles; one that is small enough has none."""
        if self.tile is None or max(size) <= self.tile:
            return []
        spans = product(*(_spans(length, self.tile) for length in size))
        return [(left, top, right, bottom) for (top, bottom), (left, right) in spans]

    def _infer(self, crops: list[np.ndarray]) -> list[np.ndarray]:
        """Return each crop's rows of score and four corners.

        The threads share a lone crop. Of several, each thread takes its own, which is faster.
        """
        threads = get_threads()
        idle = _requests(self.path, threads, streams=threads if len(crops) > 1 else 1)

        def infer(crop: np.ndarray) -> np.ndarray:
            request = idle.get()
            pixels = request.get_input_tensor().data[0]
            cv2.cvtColor(cv2.resize(crop, (SIDE, SIDE)), cv2.COLOR_RGB2BGR, pixels)
            rows = request.infer(share_outputs=True)[0][0, 0]
            before_end = np.minimum.accumulate(rows[:, 0]) >= 0  # an image of -1 ends the list
            listed = rows[before_end, 2:]
            idle.put(request)
            return listed

        return parallel_map(infer, crops)


def merge(views: np.ndarray, outputs: list[np.ndarray], threshold: float) -> Detections:
    """Join the boxes of a frame's views, of which the first is the whole frame.

    A box that a tile's inner edge cuts is dropped, since another view has that person whole.
    """
    boxes, scores = [], []
    for view, rows in zip(views, outputs, strict=True):
        corners = rows[:, 1:].clip(0, 1)
        is_cut = (np.abs(corners - (0, 0, 1, 1)) < MARGIN) & (view != views[0])
        kept = (rows[:, 0] >= threshold) & ~is_cut.any(axis=1)
        boxes.append(corners[kept] * np.tile(view[2:] - view[:2], 2) + np.tile(view[:2], 2))
        scores.append(rows[kept, 0])
    found = Detections(np.concatenate(boxes).astype(np.float32), np.concatenate(scores))
    if len(views) == 1:
        return found
    xywh = np.hstack([found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2]])
    best = cv2.dnn.NMSBoxes(xywh.tolist(), found.confidence.tolist(), 0, MERGE_IOU)
    return found[np.array(best, np.intp)]


def _spans(length: int, tile: int) -> list[tuple[int, int]]:
    """Cover a length with the fewest equal spans that are short enough, and overlap."""
    count = max(math.ceil((length - OVERLAP) / (tile - OVERLAP)), 1)
    step = (length - OVERLAP) / count
    return [(round(n * step), round((n + 1) * step) + OVERLAP) for n in range(count)]


@cache
def _requests(path: Path, threads: int, streams: int) -> SimpleQueue[Any]:
    # Importing OpenVINO reports to its makers, unless it cannot find the package that does so.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    steps = openvino.preprocess.PrePostProcessor(core.read_model(path))
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": streams,
        "INFERENCE_PRECISION_HINT": "f32",  # for the few layers that are not INT8
        "ENABLE_CPU_PINNING": False,
    }
    model = core.compile_model(steps.build(), "CPU", settings)
    requests: SimpleQueue[Any] = SimpleQueue()
    for _ in range(streams):
        request = model.create_infer_request()
        # OpenVINO's bindings can deadlock if two threads make their first calls at once.
        request.get_input_tensor().data.fill(0)
        request.infer(share_outputs=True)
        requests.put(request)
    return requests
