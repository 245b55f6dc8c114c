"""Tell from their pictures whether two recordings are of one camera, or of one moment."""

import io
from contextlib import closing, suppress

import numpy as np
from PIL import Image

from gpuped.counting.watching import MOVED
from gpuped.detectors.scene import same_shape
from gpuped.errors import InputError
from gpuped.io.segments import segments
from gpuped.io.video import Decoder

GRID = 64, 48  # cells across and down
SAME_VIEW = 0.6  # the least correlation
SAME_MOMENT = 0.001  # the greatest share of cells that differ
REACH = 1.0  # seconds each way, in which a moment is looked for

Picture = np.ndarray | bytes | None  # RGB pixels, or a JPEG file


def is_same_view(picture: Picture, other: Picture) -> bool:
    """Return whether two pictures could be one camera's. One that shows nothing could be any's."""
    if picture is None or other is None:
        return True
    (shape, one), (other_shape, two) = _cells(picture), _cells(other)
    is_blank = min(one.std(), two.std()) < 1
    return same_shape(shape, other_shape) and (is_blank or np.corrcoef(one, two)[0, 1] > SAME_VIEW)


def is_same_moment(picture: Picture, other: Picture) -> bool:
    if picture is None or other is None:
        return False
    return bool((abs(_cells(picture)[1] - _cells(other)[1]) > MOVED / 2).mean() <= SAME_MOMENT)


def shows(video: str, time: float, picture: Picture, frame_rate: float | None) -> bool:
    """Return whether a video has this picture at about this time."""
    earlier = [start for start, _ in segments(video) if not start or start.time <= time - REACH]
    decoder = Decoder(video, start=earlier[-1], frame_rate=frame_rate)
    with suppress(InputError), closing(iter(decoder)) as frames:
        for frame in frames:
            if frame.time > time + REACH:
                break
            if frame.time >= time - REACH and is_same_moment(frame.pixels, picture):
                return True
    return False


def _cells(picture: np.ndarray | bytes) -> tuple[tuple[int, int], np.ndarray]:
    image = (
        Image.open(io.BytesIO(picture)) if isinstance(picture, bytes) else Image.fromarray(picture)
    )
    cells = image.convert("L").resize(GRID, Image.Resampling.BOX)
    return (image.height, image.width), np.asarray(cells, float).ravel()
