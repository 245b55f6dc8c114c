"""A labelled video's frames, by number."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

CACHE_BYTES = 256 << 20


class Frames:
    """Decodes forward to the frame asked for, and remembers the latest ones."""

    def __init__(self, path: Path) -> None:
        import av

        self.path = path
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            self.size = stream.height, stream.width
            self.count = sum(packet.size > 0 for packet in container.demux(stream))
        self._lock = threading.Lock()
        self._next = 0
        self._frames = self._decode()
        self._cached = lru_cache(CACHE_BYTES // (3 * self.size[0] * self.size[1]))(self._advance)

    def read(self, number: int) -> np.ndarray:
        with self._lock:
            return self._cached(number).copy()

    def _advance(self, number: int) -> np.ndarray:
        if number < self._next:
            self._next, self._frames = 0, self._decode()
        while self._next <= number:
            frame = next(self._frames)
            self._next += 1
        return frame.to_ndarray(format="rgb24")

    def _decode(self) -> Iterator:
        import av

        with av.open(str(self.path)) as container:
            yield from container.decode(video=0)
