"""Launches for the mirrored pyramid."""

from pathlib import Path

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages.mirror.layout import SPACING
from gpuped.stages.pyramid.tiles import GEOMETRY, OCTAVES, OctaveLayout
from gpuped.stages.rows import COLUMNS, Rows

THREADS = 256
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"), THREADS=THREADS, SPACING=SPACING, **COLUMNS, **GEOMETRY
)


def mirror_octaves(octaves: Array, old: OctaveLayout, new: OctaveLayout, out: Array) -> None:
    tables = map(device_of(octaves).upload, (old.table, new.table))
    count, blocks = OCTAVES * len(new.table), -(-new.length // THREADS)
    KERNELS.launch("mirror_octaves", blocks, THREADS, octaves, *tables, count, new.length, out)


def unmirror_boxes(boxes: Rows, layout: OctaveLayout, out: Rows) -> None:
    KERNELS.launch(
        "unmirror_boxes",
        -(-boxes.capacity // THREADS),
        THREADS,
        *(boxes.data, boxes.count, boxes.capacity, out.device.upload(layout.table)),
        *(out.data, out.count, out.capacity),
    )
