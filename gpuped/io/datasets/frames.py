"""A labelled video's frames, numbered as by `detect` and shaped as by a player."""

import atexit
import threading
from bisect import bisect_right
from collections import OrderedDict, deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gpuped.errors import InputError
from gpuped.io.frames import Frame
from gpuped.io.segments import index_video
from gpuped.io.video import Decoder

# One cache and one open decoder serve all videos, so that memory does not grow with their number.
CACHE_BYTES = 256 << 20
_lock = threading.Lock()
_cache: OrderedDict[tuple["Frames", int], np.ndarray] = OrderedDict()
_reading: dict["Frames", tuple[int, Iterator[Frame]]] = {}  # the next frame's number, and the rest
# Threads that share a list of frames ask a little out of order; that must not cost a seek.
_passed: deque[tuple["Frames", int, Frame]] = deque(maxlen=16)
atexit.register(_reading.clear)  # an open decoder cannot close once PyAV has been unloaded
atexit.register(_passed.clear)


class Frames:
    """Decodes on from the last frame read, or else from the key frame before the one wanted."""

    def __init__(self, path: Path) -> None:
        self.path = str(path)
        self.count, self._key_frames = index_video(self.path)
        self._starts = sorted({0, *self._key_frames})
        with _lock:
            first = self._decode(0)
        self.size, self.stretch = first.geometry.shown_size, first.stretch

    def read(self, number: int) -> np.ndarray:
        with _lock:
            pixels = _cache.pop((self, number), None)
            pixels = self._decode(number).displayed if pixels is None else pixels
            _cache[self, number] = pixels
            while sum(cached.nbytes for cached in _cache.values()) > CACHE_BYTES:
                _cache.popitem(last=False)
            return pixels.copy()

    def _decode(self, number: int) -> Frame:
        for video, at, frame in _passed:
            if (video, at) == (self, number):
                return frame
        start = self._starts[bisect_right(self._starts, number) - 1]
        position, frames = _reading.get(self, (-1, iter(())))
        _reading.clear()
        if not start <= position <= number:
            position = start
            frames = iter(Decoder(self.path, start=self._key_frames.get(start), threads=1))
        for at, frame in enumerate(frames, position):
            if at == number:
                _reading[self] = number + 1, frames
                return frame
            _passed.append((self, at, frame))
        raise InputError(f"{self.path}: it ends before frame {number + 1}")
