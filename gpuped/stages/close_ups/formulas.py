"""What a close-up of a box shows, and how it changes that box.

The network's answer at one place varies with the scale, the way a person faces, and where the cells
happen to fall. A close-up is centred on the box, scaled to it and mirrored. Its answer has errors
of its own, so the mean of the two is better than either.

The cells about the close-up's middle each give a box and a score. A cell's *merit* is its score,
less MISFIT times what its box's IoU with the first one lacks of 1. The first cell with the most
merit gives the second answer. If that IoU is over a half, the box moves halfway to it.
"""

from dataclasses import dataclass

NEAR_ROWS, NEAR_COLS = 6, 4  # cells
FIT_ONE = 1024  # an IoU of 1, and log-odds of 1
MISFIT = 3
LEAST_MERIT = -6 * FIT_ONE
STEP = 32  # pixels; a close-up's sides are multiples of it, so that every layer halves evenly


@dataclass(frozen=True)
class Framing:
    """A close-up has `rows` × `cols` pixels, and its box is `height` of them tall.

    A box that would then be wider than `width` is squeezed to that, with all that is about it.
    """

    rows: int
    cols: int
    height: int
    width: int

    def __post_init__(self) -> None:
        if self.rows % STEP or self.cols % STEP:
            raise ValueError(f"the sides of its close-ups must be multiples of {STEP}")
        if not (STEP <= self.height <= self.rows <= 256 and STEP <= self.width <= self.cols <= 256):
            raise ValueError("its close-ups have an unusable size")

    @property
    def numbers(self) -> tuple[int, int, int, int]:
        return self.rows, self.cols, self.height, self.width
