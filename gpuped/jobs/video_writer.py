"""Drawn videos. A file's is made in parts, one for each segment, which are joined at its end."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.io.frames import Frame
from gpuped.io.video import USUAL_RATE, Decoder


class VideoWriter:
    """A part, or a stream's whole drawing. There is no file unless a frame is added."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._encoder: Any = None
        self._origin = 0.0
        path.unlink(missing_ok=True)

    def add(self, pixels: np.ndarray, frame: Frame, decoder: Decoder | None = None) -> None:
        """Add the drawing of a frame. A file's `decoder` gives the shape of all its parts."""
        if self._encoder is None:
            from gpuped.io.encoding import Encoder

            geometry = (decoder and decoder.geometry) or frame.geometry
            self._origin = 0 if decoder else frame.time
            self._path.parent.mkdir(parents=True, exist_ok=True)
            threads = decoder.threads if decoder else 1
            self._encoder = Encoder(self._path, geometry.size, geometry.pixel_aspect, threads)
        is_timed = not math.isnan(frame.time)
        self._encoder.write(
            pixels, frame.time - self._origin if is_timed else frame.number / USUAL_RATE
        )

    def close(self) -> None:
        if self._encoder:
            encoder, self._encoder = self._encoder, None
            encoder.close()


def part_path(draft: Path, segment: int) -> Path:
    return draft.with_suffix(f".{segment}.nut")


def parts(draft: Path, segments: int) -> Iterator[Path]:
    """Yield a video's parts. A segment has none if `fps` or damage left it no frame."""
    return (part for number in range(segments) if (part := part_path(draft, number)).exists())


def join_parts(draft: Path, segments: int, until: float) -> None:
    """Make `draft` of its parts, if it has any."""
    from gpuped.io.encoding import join

    draft.unlink(missing_ok=True)
    if found := list(parts(draft, segments)):
        join(found, draft, until)
