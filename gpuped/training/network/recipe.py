"""The network's shape, and how long it learns."""

from dataclasses import dataclass
from typing import NamedTuple

from gpuped.stages.convolution.layers import Wiring

NEAR_ROWS, NEAR_COLS, TAKEN = 5, 3, 5  # a person takes so many of the cells about their middle
BOX_WEIGHT = 3.0


class Shape(NamedTuple):
    outputs: int
    side: int = 3
    wiring: Wiring = Wiring()


HALVING = Wiring(stride=2)
# Down to a thirty-second of an octave's size, for context, and up again to an eighth.
SHAPES = (
    Shape(16, 2),
    Shape(32, 3, HALVING),
    Shape(48, 3, HALVING),
    Shape(48, 3, Wiring(adds=2)),
    Shape(96, 3, HALVING),
    Shape(96, 3, Wiring(adds=4)),
    Shape(128, 3, HALVING),
    Shape(128),
    Shape(128, 3, Wiring(adds=6)),
    Shape(96, 1, Wiring(doubles=True, adds=5)),
    Shape(96, 3, Wiring(adds=9)),
    Shape(48, 1, Wiring(doubles=True, adds=3)),
    Shape(32),
)


@dataclass(frozen=True)
class NetworkRecipe:
    """Cutting a crop costs about as much as learning from it, so each is used several times.

    A step adds `fresh` crops to a pool of the latest, and learns from `batch` drawn from that pool,
    each in a new light.
    """

    steps: int = 44_000
    batch: int = 64
    fresh: int = 20
    pool: int = 300  # steps' worth of fresh crops
    mining: int = 3_000  # steps between two searches for hard negatives
    rate: float = 0.011  # of the convolutions
    decay: float = 0.03
    other_rate: float = 0.003  # of the normalisations and the box head
    shapes: tuple[Shape, ...] = SHAPES

    def share_of_rate(self, step: int) -> float:
        """Rise for a hundred steps, stay level, and fall to nothing over the last 70%."""
        return min((step + 1) / 100, 1, (self.steps - step) / (0.7 * self.steps))
