"""Colour and gradient channels: ten bytes for each 4×4 cell of a tile."""

from gpuped.devices import Array, device_of
from gpuped.stages.channels import cpu, cuda
from gpuped.stages.channels.formulas import CHANNELS
from gpuped.stages.pyramid.tiles import Tiles

__all__ = ["CHANNELS", "gradient_cells"]


def gradient_cells(octaves: Array, tiles: Tiles, cells: Array, first: int) -> None:
    """Write the channels of every tile into `cells`, from channel `first` on.

    They are the means of Y, U and V, the gradient magnitude, and its soft histogram over six
    orientations, both divided by the local contrast. `formulas` gives the arithmetic.
    """
    (cuda if device_of(octaves).is_gpu else cpu).gradient_cells(octaves, tiles, cells, first)
