"""The shapes that a row of YOLO text comes in.

After its class a row has a box (centre and size), a box with key points, or an outline, all as
fractions of the image. A detector adds a confidence to any of them, and a tracker an id.
"""

from collections.abc import Sequence
from typing import NamedTuple

POSE = 4 + 17 * 3  # the values of a box with COCO's key points
REACH = 4  # a fraction past this is in pixels


class YoloRow(NamedTuple):
    kind: int
    box: tuple[float, ...]  # x0, y0, x1, y1
    outline: Sequence[float] = ()  # x, y, x, y, ...
    confidence: float | None = None
    identity: int | None = None


def read_row(row: Sequence[float], *, outlines: bool = True, poses: bool = False) -> YoloRow:
    """Read a row's numbers.

    `outlines` says that its neighbours have outlines, so that six values may be a triangle and not
    a box with a confidence and an id. `poses` says that whatever follows the box is key points.
    """
    kind, *values = row
    if len(values) < 4 or kind < 0 or kind % 1:
        raise ValueError("a row must hold a class number, then x, y, width and height")
    count = len(values)
    may_have_id = any(value % 1 == 0 and (value >= 2 or not outlines) for value in values[4:6])
    if count < 6 or (count == 6 and may_have_id):
        shape, extra = values[:4], values[4:]
    elif poses or _has_key_points(values):
        shape, extra = values[:4], values[POSE:] if count <= POSE + 2 else []
    else:
        trailing = 1 if count % 2 else 2 * (values[-1] >= 2)
        shape, extra = values[: count - trailing], values[count - trailing :]
    if max(map(abs, shape)) > REACH:
        raise ValueError("its box lies outside the image: YOLO gives fractions, not pixels")
    identity = int(extra.pop()) if len(extra) == 2 or (extra and extra[0] >= 2) else None
    confidence = extra[0] if extra else None
    if len(shape) == 4:
        x, y, width, height = shape
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return YoloRow(int(kind), box, (), confidence, identity)
    xs, ys = shape[::2], shape[1::2]
    return YoloRow(int(kind), (min(xs), min(ys), max(xs), max(ys)), shape, confidence, identity)


def read_result(row: Sequence[float]) -> YoloRow:
    """Read a row that has to end with a confidence, and perhaps an id."""
    count = len(row) - 1
    has_id = count > 5 and row[-1] >= 1 and row[-1] % 1 == 0
    if has_id and (count % 2 == 0 or count == POSE + 2):
        found = read_result(row[:-1])._replace(identity=int(row[-1]))
    else:
        found = read_row(row, poses=count == POSE + 1)
    if found.confidence is None:
        raise ValueError("it has no confidence; Ultralytics writes one with save_conf=True")
    return found


def _has_key_points(values: Sequence[float]) -> bool:
    """Labelled key points come as x, y and a visibility of 0, 1 or 2."""
    flags = values[6::3]
    return len(values) % 3 == 1 and set(flags) <= {0, 1, 2} and (len(flags) > 4 or 2 in flags)
