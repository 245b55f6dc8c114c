"""The network's input: parts of the pyramid's octaves, as `formulas` describes."""

from collections.abc import Sequence

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.stages.batch import Size
from gpuped.stages.network_input import cpu, cuda
from gpuped.stages.network_input.formulas import CHANNELS
from gpuped.stages.network_input.views import Views
from gpuped.stages.pyramid.tiles import octave_layout


def network_input(octaves: Array, sizes: Sequence[Size], views: Views) -> Array:
    """Return (cells, CHANNELS) uint8, laid out as `views.maps`. Their widths are multiples of 32.

    Where the pyramid has no plane as fine as a view, the finest one's values are repeated.
    """
    device = device_of(octaves)
    cells = device.empty((views.maps.cells, CHANNELS), np.uint8)
    twin = cuda if device.is_gpu else cpu
    twin.network_input(octaves, octave_layout(tuple(sizes)).table, views, cells)
    return cells
