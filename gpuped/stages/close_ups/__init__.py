"""The network's second answer for each box, from a close-up of it, as `formulas` describes.

Both functions take the rows of a list that `span` names. On a GPU they skip those past its end.
"""

from collections.abc import Sequence

import numpy as np

from gpuped.devices import Array
from gpuped.stages.batch import Size
from gpuped.stages.box_head import BoxHead
from gpuped.stages.close_ups import cpu, cuda
from gpuped.stages.close_ups.formulas import Framing
from gpuped.stages.network_input.formulas import BLOCK, CHANNELS
from gpuped.stages.pyramid.tiles import octave_layout
from gpuped.stages.rows import Rows

__all__ = ["Framing", "close_up_input", "reconsider"]


def close_up_input(
    octaves: Array, sizes: Sequence[Size], boxes: Rows, span: range, framing: Framing
) -> Array:
    """Return the network's input, (cells, CHANNELS) uint8: a map for each box.

    A cell has one sample of U and of V, and is black if its middle lies outside the image.
    """
    cells = len(span) * framing.rows * framing.cols // BLOCK**2
    out = boxes.device.empty((cells, CHANNELS), np.uint8)
    twin = cuda if boxes.device.is_gpu else cpu
    twin.close_up_input(octaves, octave_layout(tuple(sizes)).table, boxes, span, framing, out)
    return out


def reconsider(
    features: Array,
    stride: int,
    head: BoxHead,
    sizes: Sequence[Size],
    boxes: Rows,
    span: range,
    framing: Framing,
    *,
    margin: int,
    least: int,
    out: Rows,
) -> None:
    """Append the boxes that still score `least` or more.

    A box's new score is the mean of its own and of the merit less `margin`, or its own if that is
    lower. A cell of `features` is `stride` pixels wide.
    """
    twin, layout = cuda if out.device.is_gpu else cpu, octave_layout(tuple(sizes)).table
    twin.reconsider(features, stride, head, layout, boxes, span, framing, margin, least, out)
