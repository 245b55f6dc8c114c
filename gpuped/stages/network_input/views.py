"""Which part of which octave each of the network's maps shows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuped.stages.convolution.maps import Maps
from gpuped.stages.network_input.formulas import BLOCK

# A view's row. Octave 0 is the image itself, and a negative one repeats its pixels. TOP, LEFT,
# HEIGHT and WIDTH are in the octave's pixels; black lies where they pass its edges. Only the cells
# within the OWN_ edges, in pixels of the view, propose boxes: the rest are context. A box's longer
# side must be from LEAST to GREATEST, in 1/SUBPIXEL of the octave's pixels.
VIEW_NAMES = (
    *("SOURCE", "OCTAVE", "TOP", "LEFT", "HEIGHT", "WIDTH"),
    *("OWN_TOP", "OWN_LEFT", "OWN_BOTTOM", "OWN_RIGHT", "LEAST", "GREATEST"),
    *("IMAGE_HEIGHT", "IMAGE_WIDTH", "COLUMNS"),
)
SOURCE, OCTAVE, TOP, LEFT, HEIGHT, WIDTH = range(6)
OWN_TOP, OWN_LEFT, OWN_BOTTOM, OWN_RIGHT, LEAST, GREATEST = range(6, 12)
IMAGE_HEIGHT, IMAGE_WIDTH, COLUMNS = range(12, 15)
VIEW = {f"VIEW_{name}": column for column, name in enumerate(VIEW_NAMES)}  # for kernels


@dataclass(frozen=True, eq=False)
class Views:
    table: np.ndarray  # (views, COLUMNS) int32

    @cached_property
    def maps(self) -> Maps:
        """The maps of the network's input."""
        return Maps(self.table[:, [HEIGHT, WIDTH]] // BLOCK)
