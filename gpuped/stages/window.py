"""The shape of a window, and where a box lies in it."""

from dataclasses import dataclass

WIDTH_ONE = 256


@dataclass(frozen=True)
class Window:
    """`rows` × `cols` cells, with a frame `person` cells tall in the middle.

    A box fills the frame from its top down. The frame is as tall as the box, or else `per_width`
    times its width if that is more. So the head and shoulders of someone whose legs are hidden lie
    about where they would if the legs could be seen.
    """

    rows: int
    cols: int
    person: int
    per_width: float = 0.0

    def __post_init__(self) -> None:
        if not (4 <= self.person <= self.rows <= 48 and 6 <= self.cols <= 31):
            raise ValueError("its window has an unusable size")
        if not 0 <= self.per_width <= 4:
            raise ValueError("its frame must be 0 to 4 times as tall as a box is wide")

    @property
    def fixed_per_width(self) -> int:
        """`per_width` in 1/WIDTH_ONE, as stages take it."""
        return round(self.per_width * WIDTH_ONE)
