"""Boxes from features, on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import cast, cumsum, fill, item, last, load
from gpuped.stages.box_head.head import HEAD_SHIFT, MAX_REACH, BoxHead
from gpuped.stages.convolution.layers import GROUP
from gpuped.stages.network_input import views as column
from gpuped.stages.network_input.views import Views
from gpuped.stages.rows import (
    CANDIDATE_COLUMNS,
    IMAGE,
    PARTS,
    SCORE,
    SUBPIXEL,
    X0,
    X1,
    Y0,
    Y1,
    Rows,
)


def propose_boxes(
    features: np.ndarray, views: Views, stride: int, head: BoxHead, least: int, out: Rows
) -> None:
    rows = np.empty((len(features), CANDIDATE_COLUMNS), np.int32)
    out.extend([rows[: _propose(features, views.table, stride, head.weights, least, rows)]])


@inline
def output_of(features: np.ndarray, cell: int, weights: np.ndarray, output: int) -> int:
    count, sums = features.shape[1], fill(0, np.int32, GROUP)
    for at in range(0, count, GROUP):
        values = cast(load(features, cell * count + at, GROUP), np.int32)
        sums += values * load(weights, output * (count + 1) + at, GROUP)
    return (last(cumsum(sums)) + item(weights, output * (count + 1) + count)) >> HEAD_SHIFT


@inline
def edge_of(features: np.ndarray, cell: int, weights: np.ndarray, edge: int) -> int:
    """Return how far an edge lies from the cell's middle: negative for the left and the top."""
    reach = min(max(output_of(features, cell, weights, 1 + edge), SUBPIXEL), SUBPIXEL * MAX_REACH)
    return reach if edge > 1 else -reach


@inline
def _place_box(
    features: np.ndarray,
    cell: int,
    weights: np.ndarray,
    own: np.ndarray,
    x: int,
    y: int,
    box: np.ndarray,
) -> bool:
    """Write the box of the cell whose middle is at (x, y) in a view; tell whether it is taken."""
    octave = own[column.OCTAVE]
    for edge in range(4):
        middle = own[column.TOP] + y if edge & 1 else own[column.LEFT] + x
        box[X0 + edge] = SUBPIXEL * middle + edge_of(features, cell, weights, edge)
    size = max(box[X1] - box[X0], box[Y1] - box[Y0])
    for edge in range(4):
        place = box[X0 + edge] << max(octave, 0) >> max(-octave, 0)
        box[X0 + edge] = min(max(place, 0), SUBPIXEL * own[column.IMAGE_WIDTH - (edge & 1)])
    is_there = min(box[X1] - box[X0], box[Y1] - box[Y0]) >= SUBPIXEL
    return is_there and own[column.LEAST] <= size <= own[column.GREATEST]


@jit
def _propose(
    features: np.ndarray,
    views: np.ndarray,
    stride: int,
    weights: np.ndarray,
    least: int,
    out: np.ndarray,
) -> int:
    first = count = 0
    for index in range(len(views)):
        own = views[index]
        cols = own[column.WIDTH] // stride
        for row in range(own[column.OWN_TOP] // stride, own[column.OWN_BOTTOM] // stride):
            for col in range(own[column.OWN_LEFT] // stride, own[column.OWN_RIGHT] // stride):
                cell = first + row * cols + col
                score = output_of(features, cell, weights, 0)
                x, y = col * stride + stride // 2, row * stride + stride // 2
                if score >= least and _place_box(features, cell, weights, own, x, y, out[count]):
                    out[count, IMAGE], out[count, SCORE] = own[column.SOURCE], score
                    for part in range(PARTS, CANDIDATE_COLUMNS):
                        out[count, part] = 0
                    count += 1
        first += own[column.HEIGHT] // stride * cols
    return count
