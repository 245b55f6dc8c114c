"""Detection in a video's frames, while the next ones are being decoded."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpuped.detections import Detections
from gpuped.devices.threads import get_threads
from gpuped.io.ahead import Ahead
from gpuped.io.containers import is_url
from gpuped.io.images import SizeCheck
from gpuped.io.video import in_batches, read_frames

GPU_BATCH = 32
BATCH_BYTES = 128 << 20


class FrameDetections(NamedTuple):
    frame: int  # from 0
    time: float  # seconds
    detections: Detections


def detect_frames(
    source: str,
    detect: Callable[[list[np.ndarray]], list[Detections]],
    *,
    check: SizeCheck,
    on_gpu: bool,
    fps: float | None,
    timeout: float,
) -> Iterator[FrameDetections]:
    """Yield what `detect` finds in batches of frames. A live stream's are not held back."""
    size = 1 if is_url(source) else GPU_BATCH if on_gpu else get_threads()
    frames = read_frames(source, fps=fps, timeout=timeout, check=check)
    with Ahead(in_batches(frames, size, BATCH_BYTES), 1) as batches:
        for batch in batches:
            for frame, found in zip(batch, detect([frame.pixels for frame in batch]), strict=True):
                yield FrameDetections(frame.number, frame.time, found)
