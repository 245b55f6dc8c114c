"""Launches for close-ups."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array
from gpuped.devices.kernels import Kernels
from gpuped.stages.box_head.head import HEAD_SHIFT, MAX_REACH, BoxHead
from gpuped.stages.close_ups.formulas import (
    FIT_ONE,
    LEAST_MERIT,
    MISFIT,
    NEAR_COLS,
    NEAR_ROWS,
    Framing,
)
from gpuped.stages.network_input.cuda import TONES
from gpuped.stages.network_input.formulas import NO_CHROMA
from gpuped.stages.pyramid.tiles import GEOMETRY
from gpuped.stages.rows import COLUMNS, Rows

THREADS, WARP = 256, 32
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    THREADS=THREADS,
    TONES=TONES,
    NO_CHROMA=NO_CHROMA,
    HEAD_SHIFT=HEAD_SHIFT,
    MAX_REACH=MAX_REACH,
    NEAR_ROWS=NEAR_ROWS,
    NEAR_COLS=NEAR_COLS,
    FIT_ONE=FIT_ONE,
    MISFIT=MISFIT,
    LEAST_MERIT=LEAST_MERIT,
    **COLUMNS,
    **GEOMETRY,
)


def close_up_input(
    octaves: Array, layout: np.ndarray, boxes: Rows, span: range, framing: Framing, out: Array
) -> None:
    KERNELS.launch(
        "close_up_input",
        len(span),
        THREADS,
        *(octaves, boxes.device.upload(layout), boxes.data, boxes.count, span.start),
        *(*framing.numbers, out),
    )


def reconsider(
    features: Array,
    stride: int,
    head: BoxHead,
    layout: np.ndarray,
    boxes: Rows,
    span: range,
    framing: Framing,
    margin: int,
    least: int,
    out: Rows,
) -> None:
    device = out.device
    KERNELS.launch(
        "reconsider",
        -(-len(span) * WARP // THREADS),
        THREADS,
        *(features, len(span), head.features, stride, device.resident(head.weights)),
        *(device.upload(layout), boxes.data, boxes.count, span.start, *framing.numbers),
        *(margin, least, out.data, out.count, out.capacity),
    )
