"""Where a fixed camera's people can be, and how tall they are there.

A person's place is where their feet are, so someone who walks in front of an ignored poster or
road is still found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gpuped.detectors.landmarks import Landmarks
from gpuped.errors import InputError
from gpuped.stages.batch import Size

SHAPE_TOLERANCE = 0.02  # of width over height: 854×480 is 1920×1080, and so is 1920×1088
FEET = 0.95  # of the way down a box: inside it, so inside any outline that is drawn round it
SHORTEST_SEARCH = 24  # pixels; however small the frame, a scene leads no search below this


def feet(xyxy: np.ndarray) -> np.ndarray:
    """Return the (N, 2) points at which the people in (N, 4) boxes stand."""
    starts = xyxy[:, :2].astype(np.float64)
    return starts + (xyxy[:, 2:] - starts) * (0.5, FEET)


def same_shape(first: Size, second: Size) -> bool:
    """Tell whether one frame could be a resized copy of the other."""
    return abs(first[1] * second[0] / (first[0] * second[1]) - 1) <= SHAPE_TOLERANCE


@dataclass(frozen=True)
class Polygon:
    """An outline in pixels. If it knows the `size` that it was drawn on, it scales with a frame."""

    points: tuple[float, ...]  # x, y, x, y, ...
    size: tuple[int, int] | None = None  # height, width

    def __post_init__(self) -> None:
        if len(self.points) < 6 or len(self.points) % 2 or not np.isfinite(self.points).all():
            raise ValueError("a polygon needs an x and a y for each of 3 or more corners")
        _check_frame(self.size)

    def corners(self, size: Size) -> np.ndarray:
        """Return its (N, 2) corners on a frame of `size`."""
        return np.reshape(self.points, (-1, 2)) * np.divide(size, self.size or size)[::-1]

    def holds(self, points: np.ndarray, size: Size) -> np.ndarray:
        """Return which (N, 2) points of a frame lie inside, by the even-odd rule."""
        x, y = points.T[:, :, None]
        corners = self.corners(size)
        (x0, y0), (x1, y1) = corners.T, np.roll(corners, 1, axis=0).T
        is_level_with_edge = (y0 > y) != (y1 > y)
        is_left_of_edge = ((x1 - x0) * (y - y0) - (x - x0) * (y1 - y0)) * (y1 - y0) > 0
        return (is_level_with_edge & is_left_of_edge).sum(axis=1) % 2 == 1

    def reaches(self, size: Size) -> bool:
        """Tell whether any of it lies in a frame."""
        corners, far = self.corners(size), size[::-1]
        low, high = corners.min(axis=0).clip(0, far), corners.max(axis=0).clip(0, far)
        grid = np.dstack(np.meshgrid(*np.linspace(low, high, 34)[1:-1].T)).reshape(-1, 2)
        has_corner_inside = ((corners > 0) & (corners < far)).all(axis=1).any()
        return bool((low < high).all() and (has_corner_inside or self.holds(grid, size).any()))


@dataclass(frozen=True)
class HeightMap:
    """For each cell of a grid over the frame, the heights of the boxes whose feet are in it.

    The shortest are those of people who are partly hidden, or cut off by the frame.
    """

    size: tuple[int, int]  # height and width of the frames that it was learned on
    columns: int
    # Pixels of such a frame, row by row. A search is hashed several times for each frame.
    shortest: tuple[float, ...] = field(hash=False)
    tallest: tuple[float, ...] = field(hash=False)
    least: float = 0  # nobody shorter is searched for, anywhere

    def __post_init__(self) -> None:
        _check_frame(self.size)
        cells = len(self.shortest)
        if not 0 < self.columns <= cells == len(self.tallest) or cells % self.columns:
            raise ValueError("its scene's heights do not fill a grid")
        shortest, tallest = self._grids
        if not 0 <= self.least < tallest.max():
            raise ValueError("its scene leaves no height to search")
        if not ((shortest >= 0) & (shortest <= tallest) & (tallest < np.inf)).all():
            raise ValueError("its scene has an impossible range of heights")

    @cached_property
    def _grids(self) -> np.ndarray:
        return np.array([self.shortest, self.tallest], np.float64).reshape(2, -1, self.columns)

    def grids(self, size: Size) -> np.ndarray:
        """Return the shortest and tallest heights on a frame of `size`: (2, rows, columns)."""
        return self._grids * (size[0] / self.size[0])

    def span(self, size: Size) -> tuple[float, float]:
        """Return the least and the greatest height to search for on a frame of `size`."""
        shortest, tallest = self.grids(size)
        return max(self.least * size[0] / self.size[0], shortest.min()), tallest.max()

    def at(self, points: np.ndarray, size: Size) -> np.ndarray:
        """Return those heights, (2, N), at (N, 2) points of the frame."""
        cells = np.array(self._grids.shape[1:])
        places = (points[:, ::-1] * cells // size).astype(int)
        row, column = np.minimum(np.maximum(places, 0), cells - 1).T
        return self._grids[:, row, column] * (size[0] / self.size[0])


@dataclass(frozen=True)
class Scene:
    """What limits a search to part of the frame. It holds no picture."""

    heights: HeightMap | None = None
    ignore: tuple[Polygon, ...] = ()
    landmarks: Landmarks | None = None  # by which its view is known

    def ignoring(self, polygons: Sequence[Polygon]) -> "Scene":
        return replace(self, ignore=(*self.ignore, *polygons))

    def stretched(self, stretch: tuple[float, float]) -> "Scene":
        """Return the scene with its typed polygons so many times wider and taller."""
        ignore = [
            one if one.size else Polygon(tuple((np.reshape(one.points, (-1, 2)) * stretch).flat))
            for one in self.ignore
        ]
        return replace(self, ignore=tuple(ignore))

    def check_size(self, size: Size) -> None:
        """Refuse a frame that cannot be this camera's."""
        frame = f"a {size[1]}×{size[0]} frame has another shape"
        if self.heights and not same_shape(self.heights.size, size):
            height, width = self.heights.size
            raise InputError(
                f"this model learned the scene of a {width}×{height} camera, and {frame}; "
                "for other footage use the default model, or --no-scene"
            )
        for polygon in self.ignore:
            if polygon.size and not same_shape(polygon.size, size):
                height, width = polygon.size
                raise InputError(
                    f"the places to ignore were drawn on {width}×{height}, and {frame}"
                )
            if not (polygon.size or polygon.reaches(size)):
                raise InputError(
                    f"the polygon to ignore that starts at {polygon.points[0]:g},"
                    f"{polygon.points[1]:g} lies outside the {size[1]}×{size[0]} frame"
                )

    def allows(self, xyxy: np.ndarray, size: Size) -> np.ndarray:
        """Return which of a frame's (N, 4) boxes could be people of this scene."""
        points, allowed = feet(xyxy), np.ones(len(xyxy), bool)
        if self.heights:
            shortest, tallest = self.heights.at(points, size)
            height = xyxy[:, 3] - xyxy[:, 1]
            allowed = (shortest <= height) & (height <= tallest)
        for polygon in self.ignore:
            allowed &= ~polygon.holds(points, size)
        return allowed


def _check_frame(size: tuple[int, ...] | None) -> None:
    if size is not None and not (len(size) == 2 and min(size) > 0):
        raise ValueError("a frame's size must be a height and a width")
