"""Candidate boxes from the network's last features: a cell may propose one."""

from gpuped.devices import Array
from gpuped.stages.box_head import cpu, cuda
from gpuped.stages.box_head.head import BoxHead
from gpuped.stages.network_input.views import Views
from gpuped.stages.rows import Rows

__all__ = ["BoxHead", "propose_boxes"]


def propose_boxes(
    features: Array, views: Views, stride: int, head: BoxHead, least: int, out: Rows
) -> None:
    """Append the boxes of the views' own cells that score `least` or more.

    A cell of `features` is `stride` pixels wide. Each edge lies from 1 to MAX_REACH pixels from its
    middle. A box whose size the view does not take is dropped, and the rest are cut to the image.
    """
    (cuda if out.device.is_gpu else cpu).propose_boxes(features, views, stride, head, least, out)
