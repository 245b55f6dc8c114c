"""Which windows of a pyramid's level could hold someone in a scene, and rectangles round them.

A window's place is the cell at its top left corner, counted from the first place of the level.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from gpuped.detectors.scene import FEET, Scene
from gpuped.stages.batch import Size
from gpuped.stages.window import Window

REACH = 1.1  # a window finds people this many times taller or shorter than its own
DRIFT = 2  # cells by which the feet in a refined box may lie from those in its window
WORTH_CUTTING = 0.9  # a rectangle is cut in two if that leaves this share of its cells

Rectangle = tuple[slice, slice]  # of places: rows, then columns


def wanted_places(
    scene: Scene, size: Size, window: Window, cell: float, first: Size, places: Size, part: float
) -> np.ndarray:
    """Return a mask, of shape `places`, of the windows that the scene has a use for.

    A cell is `cell` pixels wide, and the first place is the cell `first`. The scene's shortest
    people are partly hidden, and are left to a window that is `part` times as tall as this one.
    """
    feet_y = (window.rows - window.person) / 2 + FEET * window.person
    origin = np.array([first[1] + window.cols / 2, first[0] + feet_y])  # the first feet, in cells
    wanted = np.ones(places, bool)
    if scene.heights:
        shortest, tallest = scene.heights.grids(size)
        height = window.person * cell
        fits = (shortest <= height * part * REACH) & (height / REACH <= tallest)
        rows, columns = (
            np.clip((start + np.arange(count)) * cell * cells // side, 0, cells - 1).astype(int)
            for start, count, cells, side in zip(
                origin[::-1], places, fits.shape, size, strict=True
            )
        )
        wanted = fits[np.ix_(rows, columns)]
    if scene.ignore and wanted.any():
        ignored = Image.new("L", places[::-1])
        for polygon in scene.ignore:
            corners = (polygon.corners(size) / cell - origin).clip(-1e6, 1e6)
            ImageDraw.Draw(ignored).polygon(corners.ravel().tolist(), 1)
        wanted &= np.asarray(ignored.filter(ImageFilter.MinFilter(2 * DRIFT + 1))) == 0
    return wanted


def cover(wanted: np.ndarray, margin: Size) -> Iterator[Rectangle]:
    """Yield rectangles that hold each wanted place once, and need few cells between them.

    A rectangle needs `margin` more rows and columns of cells than it has of places.
    """
    pending = [bounds(wanted)] if wanted.any() else []
    while pending:
        rows, columns = pending.pop()
        inside = wanted[rows, columns]
        (across, at_row), (down, at_column) = _cut(inside, margin), _cut(inside.T, margin[::-1])
        if min(across, down) > WORTH_CUTTING * np.add(inside.shape, margin).prod():
            yield rows, columns
        elif across <= down:
            pending += [bounds(wanted, (half, columns)) for half in _halves(rows, at_row)]
        else:
            pending += [bounds(wanted, (rows, half)) for half in _halves(columns, at_column)]


def bounds(wanted: np.ndarray, within: Rectangle = (slice(0, None), slice(0, None))) -> Rectangle:
    """Return the least rectangle round the wanted places `within` one; empty if there are none."""
    rows, columns = (
        slice(span.start + used[0], span.start + used[-1] + 1) if len(used) else slice(0, 0)
        for span, axis in zip(within, (1, 0), strict=True)
        for used in [np.flatnonzero(wanted[within].any(axis=axis)).tolist()]
    )
    return rows, columns


def _halves(span: slice, at: int) -> tuple[slice, slice]:
    return slice(span.start, span.start + at), slice(span.start + at, span.stop)


def _cut(wanted: np.ndarray, margin: Size) -> tuple[float, int]:
    """Return the fewest cells that a cut between two rows leaves, and the rows above that cut."""
    if len(wanted) < 2:
        return np.inf, 0
    cells = _cells_so_far(wanted, margin)[:-1] + _cells_so_far(wanted[::-1], margin)[-2::-1]
    return float(cells.min()), int(cells.argmin()) + 1


def _cells_so_far(wanted: np.ndarray, margin: Size) -> np.ndarray:
    """Return the cells that the first row needs, then the first two, and so on."""
    is_used, width = wanted.any(axis=1), wanted.shape[1]
    rows = np.maximum.accumulate(np.where(is_used, np.arange(len(wanted)) + 1, 0))
    left, right = (
        np.minimum.accumulate(np.where(is_used, side.argmax(axis=1), width))
        for side in (wanted, wanted[:, ::-1])
    )
    return (rows + margin[0]) * (width - left - right + margin[1])
