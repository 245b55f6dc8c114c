"""A second pyramid: each image mirrored, and shrunk by a ratio that falls between two octaves."""

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.stages.batch import Size
from gpuped.stages.mirror import cpu, cuda
from gpuped.stages.mirror.layout import RATIO, mirrored_size
from gpuped.stages.pyramid.tiles import SLACK, octave_layout
from gpuped.stages.rows import Rows

__all__ = ["RATIO", "mirror_octaves", "mirrored_size", "unmirror_boxes"]


def mirror_octaves(octaves: Array, sizes: tuple[Size, ...]) -> Array:
    """Return the octaves of images of the `mirrored_size`, each resampled from the same octave.

    Their left edges are the images' right edges.
    """
    device, layout = device_of(octaves), octave_layout(tuple(map(mirrored_size, sizes)))
    out = device.empty(layout.length + SLACK, np.uint8)
    (cuda if device.is_gpu else cpu).mirror_octaves(octaves, octave_layout(sizes), layout, out)
    return out


def unmirror_boxes(boxes: Rows, sizes: tuple[Size, ...], out: Rows) -> None:
    """Append boxes from the mirrored images, as they lie in the images of these sizes."""
    (cuda if out.device.is_gpu else cpu).unmirror_boxes(boxes, octave_layout(sizes), out)
